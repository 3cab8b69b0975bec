"""How an image's stored values become real ones, and what those measure."""

import math
import re
from dataclasses import dataclass

from pydicom import Dataset

from ProstAttentionLib.reading.dicom.attributes import (
    Places,
    Private,
    invalid,
    items,
    numbers,
    required_numbers,
    text,
)
from ProstAttentionLib.reading.dicom.files import Flaw, FlawError

_PHILIPS_INTERCEPT = Private(
    "intercept (2005,1409)", 0x2005, "Philips MR Imaging DD 005", 9, "DS", 20
)
_PHILIPS_SLOPE = Private("slope (2005,140A)", 0x2005, "Philips MR Imaging DD 005", 10, "DS", 20)
_PHILIPS_GAIN = Private("scale slope (2005,100E)", 0x2005, "Philips MR Imaging DD 001", 14, "FL")

_QUANTITY_CODES = {"246205007", "G-C1C6"}
_ADC_CODE = "113041"
_DIFFUSIVITY = re.compile(r"(?:(?:10[*^]?|1e)(-\d\d?)[.x*]?)?([uµμmc]?)m(?:\^?2|²)(?:/|\.)(m?)s")
_PREFIX_EXPONENTS = {"": 0, "c": -2, "m": -3}


@dataclass(frozen=True)
class Rescaling:
    """A real value is the stored one times the slope, plus the intercept."""

    slope: float = 1.0
    intercept: float = 0.0
    is_stated: bool = True


def scale_of(places: Places, vendor: str) -> Rescaling:
    """Return the scale that gives an image's real values. Raises if it is unreadable."""
    rescale = _linear(places, "RescaleSlope", "RescaleIntercept")
    mappings = items(places, "RealWorldValueMappingSequence")
    for mapping in mappings:
        if (factor := _unit_factor(mapping)) is not None:
            scale = _mapped(mapping)
            return Rescaling(scale.slope * factor, scale.intercept * factor)
    if mappings and rescale in (None, Rescaling()):
        return _mapped(mappings[0])
    if rescale is None and items(places, "ModalityLUTSequence"):
        raise _by_table()
    if rescale is None and vendor in ("PHILIPS", ""):
        rescale = _linear(places, _PHILIPS_SLOPE, _PHILIPS_INTERCEPT)
    return rescale or Rescaling(is_stated=False)


def philips_gain(places: Places) -> float | None:
    """Return what Philips multiplied the signal by to store it, or NaN if that is unreadable."""
    try:
        found = numbers(places, _PHILIPS_GAIN)
    except FlawError:
        return math.nan
    if not found:
        return None
    return found[0] if found[0] > 0 else math.nan


def mapped_quantity(places: Places) -> frozenset[str]:
    """Return `ADC` or `OTHER_MAP` as an image type, if the value mapping says what is measured."""
    mappings = items(places, "RealWorldValueMappingSequence")
    codes = {
        text(items([definition], "ConceptCodeSequence"), "CodeValue")
        for mapping in mappings
        for definition in items([mapping], "QuantityDefinitionSequence")
        if text(items([definition], "ConceptNameCodeSequence"), "CodeValue") in _QUANTITY_CODES
    }
    labels = {text([mapping], "LUTLabel").upper() for mapping in mappings}
    if _ADC_CODE in codes or (not codes and "ADC" in labels):
        return frozenset({"ADC"})
    # The specific models of diffusion have codes of their own, and are known by name.
    is_diffusivity = any(_unit_factor(mapping) for mapping in mappings)
    return frozenset({"OTHER_MAP"} if codes and not is_diffusivity else ())


def _linear(places: Places, slope: str | Private, intercept: str | Private) -> Rescaling | None:
    if not numbers(places, slope):
        return None
    (factor,) = required_numbers(places, slope, 1)
    if factor <= 0:
        raise invalid(slope)
    (offset,) = required_numbers(places, intercept, 1) if numbers(places, intercept) else (0.0,)
    return Rescaling(factor, offset)


def _mapped(mapping: Dataset) -> Rescaling:
    if scale := _linear([mapping], "RealWorldValueSlope", "RealWorldValueIntercept"):
        return scale
    raise _by_table() if "RealWorldValueLUTData" in mapping else invalid("RealWorldValueSlope")


def _by_table() -> FlawError:
    return FlawError(Flaw("is scaled by a lookup table", "export it with a slope and an intercept"))


def _unit_factor(mapping: Dataset) -> float | None:
    """Return what brings a diffusivity to m²/s times a power of 1000, or None for other units.

    Which power it is gets recognised from the values, as it does for every other input.
    """
    unit = text(items([mapping], "MeasurementUnitsCodeSequence"), "CodeValue")
    if not (match := _DIFFUSIVITY.match(unit.replace(" ", "").lower())):
        return None
    exponent = int(match[1] or 0) + 2 * _PREFIX_EXPONENTS.get(match[2], -6)
    return float(10 ** (exponent % 3))
