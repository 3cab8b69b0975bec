"""Numbers as people type them. No message quotes the text, which may be a patient's name."""

import re
import unicodedata

from ProstAttentionLib.errors import InputError

PSA_IS_A_BOUND = "The PSA is only a bound, so no PSA density is given."

_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[ ',.])\d{3}(?:(?<=[ ']\d{3})|(?!(?P=mark))[.,]\d+)")
"""Thousands whose mark cannot be a decimal one: 1 200 and 1.200,5, but not 1.200."""
_PSA = re.compile(
    r"(?P<bound>[<>≤≥⩽⩾]=?|(?:less|greater|more) than|below|under|above|over)?\s*"
    r"(?P<number>[-+]?(?:[\d.,][\d.,' ]*)?\d[.,]?(?:e[-+]?\d+)?)\s*(?P<unit>.*)"
)
_UNIT = re.compile(
    r"(?P<amount>(?:micro|nano|mc|[mμunp])?(?:gram|g|mol|iu|u)|нг|мкг)s?(?:per)?"
    r"(?P<volume>(?:milli|[mdμu])?(?:litre|liter|l)|cc|cm3|м?л)1?"
)
_NG_PER_ML = re.compile(
    r"(ng|nanog|nanogram|нг)/(ml|cc|cm3|millilit\w+|мл)|((μ|u|mc|micro)g(ram)?|мкг)/(l|lit\w+|л)"
)


def parse_number(text: str) -> float:
    """Read a number with a decimal point or comma."""
    if grouped := _GROUPED.fullmatch(text.strip()):
        text = text.replace(grouped["mark"], "")
    whole, comma, fraction = text.strip().partition(",")
    if comma and len(fraction) == 3 and whole.strip("0"):
        raise InputError(
            "The value could have a decimal or a thousands comma; leave the comma out."
        )
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError("The value is not a number; write one such as 4.5.") from None


def parse_psa(text: str) -> float | None:
    """Read a PSA in ng/mL, with or without its unit. A bound such as <0.1 has no value."""
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    if text == "undetectable":
        return None
    match = _PSA.fullmatch(text)
    unit = concentration_unit(match["unit"]) if match else None
    if match is None or (match["unit"] and unit is None):
        raise InputError("The PSA is not a number in ng/mL; write one such as 4.5.")
    if unit is not None and not _NG_PER_ML.fullmatch(unit):
        name = re.sub(r"l$", "L", unit)
        raise InputError(f"The PSA is in {name}; convert it to ng/mL.")
    try:
        value = parse_number(match["number"])
    except InputError as error:
        raise InputError(str(error).replace("The value", "The PSA")) from None
    return None if match["bound"] else value


def concentration_unit(text: str) -> str | None:
    """Return a unit such as "ng/ml", however it is punctuated, or None if the text is no unit."""
    match = _UNIT.fullmatch(re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).lower()))
    return match and f"{match['amount']}/{match['volume']}"
