"""Numbers as people type them."""

from ProstAttentionLib.errors import InputError


def parse_number(text: str) -> float:
    """Read a number with a decimal point or comma."""
    whole, comma, fraction = text.strip().partition(",")
    if comma and len(fraction) == 3 and whole.strip("0"):
        raise InputError(f"{text} could have a decimal or a thousands comma; leave the comma out.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{text!r} is not a number; write one such as 4.5.") from None
