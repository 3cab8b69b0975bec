"""Finds an image's b-value wherever its vendor keeps it."""

import math
import re
import struct

from ProstAttentionLib.reading.dicom.attributes import (
    Places,
    Private,
    blob,
    number,
    numbers,
    text,
    words,
)
from ProstAttentionLib.reading.dicom.files import FlawError

_HITACHI = (Private("b-value", 0x0029, "MMCPrivate", 0x30, "FD"),)
_UIH = (
    Private("nominal b-value", 0x0065, "Image Private Header", 0x0A, "FD"),
    Private("actual b-value", 0x0065, "Image Private Header", 0x09, "FD"),
)
_PRIVATE_B_VALUES = {
    "SIEMENS": (
        Private("b-value", 0x0019, "SIEMENS MR HEADER", 0x0C, "IS"),
        Private("b-value", 0x0021, "SIEMENS MR SDI 02", 0x05, "IS", 0x11),
    ),
    "GE": (Private("b-value", 0x0043, "GEMS_PARM_01", 0x39, "IS"),),
    "PHILIPS": (Private("b-value", 0x2001, "Philips Imaging DD 001", 0x03, "FL"),),
    "UIH": _UIH,
    "UNITED": _UIH,
    "HITACHI": _HITACHI,
    "FUJI": _HITACHI,
    "CANON": (),
    "TOSHIBA": (),
}
_EVERY_PRIVATE_B_VALUE = tuple(dict.fromkeys(sum(_PRIVATE_B_VALUES.values(), ())))
_CSA_HEADER = Private("CSA header", 0x0029, "SIEMENS CSA HEADER", 0x10, "OB")
_CSA_ENTRY = struct.Struct("<64s12xi4x4xi8x")
"""An entry's name and number of items, and the length of its first item, which follows."""
_PHILIPS_TECHNIQUE = Private("technique", 0x2001, "Philips Imaging DD 001", 0x20, "LO")
_PHILIPS_EPI_FACTOR = Private("EPI factor", 0x2001, "Philips Imaging DD 001", 0x13, "SL")
_GE_BIAS = 1e9
_HIGHEST_B_VALUE = 100_000


def vendor_of(places: Places) -> str:
    """Return the scanner's make, or nothing if it is unknown or was anonymised."""
    maker = text(places, "Manufacturer").upper()
    known = (vendor for vendor in _PRIVATE_B_VALUES if maker.startswith(vendor))
    return next(known, "")


def leaves_b0_untagged(places: Places) -> bool:
    """Tell whether the scanner may state a b-value only where it is above 0."""
    return vendor_of(places) in ("CANON", "TOSHIBA", "GE")


def is_echo_planar(places: Places) -> bool:
    """Tell whether an image is echo-planar. Philips calls its DWI a plain spin echo."""
    return (
        "EP" in words(places, "ScanningSequence")
        or "EPI_GEMS" in words(places, "ScanOptions")
        or text(places, "EchoPlanarPulseSequence") == "YES"
        or re.search("DWI|EPI", text(places, _PHILIPS_TECHNIQUE).upper()) is not None
        or (
            (number(places, _PHILIPS_EPI_FACTOR) or 0) > 1
            and "GRASE" not in text(places, _PHILIPS_TECHNIQUE).upper()
        )
    )


def b_value_of(places: Places, vendor: str) -> float | None:
    """Return the b-value in s/mm², None if none is stated, or NaN if it is unreadable."""
    stated = _attribute(places, "DiffusionBValue")
    # Philips may leave the standard attribute at 0 and state the b-value privately.
    if stated is not None and (stated > 0 or (stated == 0 and vendor != "PHILIPS")):
        return stated
    if vendor in ("SIEMENS", "GE", "") and not _may_be_diffusion(places):
        # Other sequences use GE's attribute for other things, and the search takes time.
        return stated
    for attribute in _PRIVATE_B_VALUES.get(vendor, _EVERY_PRIVATE_B_VALUE):
        if (private := _attribute(places, attribute)) is not None and not math.isnan(private):
            return private
    written = (
        re.fullmatch(r"(\d{1,5}(\.\d*)?)", _csa_b_value(blob(places, _CSA_HEADER)))
        or re.search(r"_b(\d{1,5})(t|#\d+)?$", text(places, "SequenceName"))
        or re.match(r"b=(\d{1,5})(?!\d)", text(places, "ImageComments"))
    )
    return float(written[1]) if written else stated


def _may_be_diffusion(places: Places) -> bool:
    sequence = words(places, "ScanningSequence")
    return (
        not sequence
        or "EP" in sequence
        or "DIFFUSION" in words(places, "ImageType")
        or "EPI_GEMS" in words(places, "ScanOptions")
    )


def _attribute(places: Places, attribute: str | Private) -> float | None:
    try:
        found = numbers(places, attribute)
    except FlawError:
        return math.nan
    if not found:
        return None
    b_value = found[0] - _GE_BIAS if found[0] >= _GE_BIAS else found[0]
    return b_value if 0 <= b_value <= _HIGHEST_B_VALUE else math.nan


def _csa_b_value(header: bytes) -> str:
    start = header.find(b"B_value\0")
    end = start + _CSA_ENTRY.size
    if start < 0 or end > len(header):
        return ""
    _, item_count, length = _CSA_ENTRY.unpack_from(header, start)
    value = header[end : end + length] if item_count else b""
    return value.partition(b"\0")[0].decode("latin-1").strip()
