"""Reads the T2w and the ADC from a DICOM study, or from one folder for each series."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from ProstAttentionLib.errors import InputError, NotAnAdcError, said_of
from ProstAttentionLib.reading.dicom.attributes import invalid
from ProstAttentionLib.reading.dicom.choice import Choice, choose_adc, choose_t2w
from ProstAttentionLib.reading.dicom.diffusion import (
    compute_adc,
    dwi_for_adc,
    read_high_b,
    spans_b_values,
)
from ProstAttentionLib.reading.dicom.files import Flaw, study_files
from ProstAttentionLib.reading.dicom.history import split_studies, visit_of
from ProstAttentionLib.reading.dicom.identity import check_one_study, check_pair, source_of
from ProstAttentionLib.reading.dicom.roles import (
    is_adc,
    is_dwi,
    why_not_a_stack,
    why_not_adc,
    why_not_t2w,
)
from ProstAttentionLib.reading.dicom.series import Listing, Series, list_series
from ProstAttentionLib.reading.dicom.volumes import flawed, read_volume
from ProstAttentionLib.reading.pair import ImagePair

_SERIES_NAMED_IN_A_MESSAGE = 12


@dataclass(frozen=True, repr=False)
class ChosenSeries:
    """What will be read from a study."""

    t2w: Series
    adc: list[Series]
    """The ADC map, or the DWI to compute it from."""
    reasons: tuple[str, str]
    notes: tuple[str, ...]


def list_studies(folder: Path) -> list[Listing]:
    """List each study of one patient, the earliest first."""
    return split_studies(_list(folder, "study"))


def list_study(folder: Path, key: str | None = None) -> Listing:
    """List the series of the one study in a folder, in a zip archive or of a DICOMDIR file.

    With the `key` of a study's `Visit`, the folder may hold the patient's other studies too.
    """
    if key is not None:
        for listing in list_studies(folder):
            if visit_of(listing.series[0]).key == key:
                return listing
        raise InputError("The study is no longer in the patient's folder; run the batch again.")
    listing = _list(folder, "study")
    check_one_study(listing.series, "The images in this folder", "give one study's folder")
    return listing


def read_study(
    folder: Path, t2w_series: int | None = None, adc_series: int | None = None
) -> ImagePair:
    """Read the T2w and the ADC from a study, or from the latest of a patient's."""
    return _latest(folder, read_listed, t2w_series, adc_series)


def read_study_t2w(folder: Path, t2w_series: int | None = None) -> ImagePair:
    """Read the T2w alone from a study, or from the latest of a patient's."""
    return _latest(folder, read_t2w_alone, t2w_series)


def read_listed(
    listing: Listing, t2w_series: int | None = None, adc_series: int | None = None
) -> ImagePair:
    """Read the T2w and the ADC from one study's series."""
    pair = read_chosen(choose_series(listing, t2w_series, adc_series))
    return replace(pair, read_dwi=partial(read_high_b, listing.series))


def choose_series(listing: Listing, t2w_series: int | None, adc_series: int | None) -> ChosenSeries:
    """Pick the T2w and the ADC, unless their series numbers are given."""
    found, t2w = listing.series, _chosen_t2w(listing, t2w_series)
    if adc_series is None:
        adc = choose_adc(found, t2w.series)
    else:
        adc = _numbered(listing, adc_series, adc=True)
    sources = [adc.series] if adc else dwi_for_adc(found, t2w.series)
    if not sources:
        raise _unread(listing, "No ADC") or InputError(
            f"The study has no ADC and no DWI with two b-values to compute one from "
            f"({_passed_over(listing, adc=True)}); "
            "add either to the folder, name the ADC's series number, or outline the gland only."
        )
    check_roles(t2w.series, sources[0])
    reason = adc.reason if adc else "no ADC map was found"
    reasons = (
        _t2w_reason(t2w),
        f"ADC: {' and '.join(series.label for series in sources)}: {reason}.",
    )
    return ChosenSeries(t2w.series, sources, reasons, _notes(listing))


def read_t2w_alone(listing: Listing, number: int | None = None) -> ImagePair:
    """Read the T2w of a study or of a series' folder, which need have no ADC."""
    t2w = _chosen_t2w(listing, number)
    check_roles(t2w.series, None)
    pair = ImagePair.of_t2w(read_volume(t2w.series))
    source, reasons = source_of(t2w.series), (_t2w_reason(t2w),)
    return replace(pair, notes=_notes(listing), source=source, choices=reasons)


def read_chosen(chosen: ChosenSeries) -> ImagePair:
    """Read the pixels of the chosen series, and of no others."""
    t2w, (adc, notes) = read_volume(chosen.t2w), _read_adc(chosen.adc)
    return ImagePair(t2w, adc, notes + chosen.notes, source_of(chosen.t2w), chosen.reasons)


def read_series_pair(t2w: sitk.Image | Path, adc: sitk.Image | Path) -> ImagePair:
    """Read a T2w and an ADC of which one or both are DICOM series."""
    t2w_series = _only_series(t2w, "T2w") if isinstance(t2w, Path) else None
    adc_series = _only_series(adc, "ADC") if isinstance(adc, Path) else None
    check_roles(t2w_series, adc_series)
    adc, notes = _read_adc([adc_series]) if adc_series else (adc, ())
    if t2w_series is None:
        return ImagePair(t2w, adc, notes)
    return ImagePair(read_volume(t2w_series), adc, notes, source_of(t2w_series))


def check_roles(t2w: Series | None, adc: Series | None) -> None:
    """Raise an error if the headers show that the series are not a T2w and its ADC."""
    if t2w and adc:
        check_pair(t2w, adc)
        first, second = ({(f.path, f.index) for f in one.frames} for one in (t2w, adc))
        if first & second:
            raise InputError("The same series was given twice; give the T2w and then the ADC.")
        if is_adc(t2w) and not is_adc(adc):
            raise NotAnAdcError("The T2w and the ADC are swapped; give the T2w first.")
    if t2w and (is_adc(t2w) or is_dwi(t2w)):
        raise InputError(f"The T2w given, {t2w.label}, is a diffusion series; give the axial T2w.")


def dwi_given_as_adc(series: Series) -> NotAnAdcError:
    """Describe the mistake of giving DWI in place of the ADC."""
    return NotAnAdcError(
        f"The ADC given, {series.label}, is high-b DWI and not an ADC map; give the ADC series."
    )


def _latest(folder: Path, read: Callable[..., ImagePair], *numbers: int | None) -> ImagePair:
    *earlier, latest = list_studies(folder)
    if not earlier:
        return read(latest, *numbers)
    # An older study must never stand in for it unasked, or the reader would report the past.
    with said_of(f"The latest of the folder's {len(earlier) + 1} studies cannot be read"):
        pair = read(latest, *numbers)
    choices = (*pair.choices, f"Study: the latest of the {len(earlier) + 1} in the folder.")
    readers = tuple(partial(read, one) for one in reversed(earlier))
    return replace(pair, choices=choices, earlier=readers)


def _chosen_t2w(listing: Listing, number: int | None) -> Choice:
    t2w = choose_t2w(listing.series) if number is None else _numbered(listing, number, adc=False)
    if t2w is None:
        raise _unread(listing, "No axial T2w") or InputError(
            f"The study has no axial T2w ({_passed_over(listing)}); "
            "add it to the folder, or name its series number."
        )
    return t2w


def _t2w_reason(t2w: Choice) -> str:
    return f"T2w: {t2w.series.label}: {t2w.reason}."


def _notes(listing: Listing) -> tuple[str, ...]:
    return tuple(
        f"A {flaw.subject} that {flaw.cause} was passed over ({count} in all)."
        for flaw, count in Counter(listing.flaws).items()
    )


def _read_adc(sources: Sequence[Series]) -> tuple[sitk.Image, tuple[str, ...]]:
    for series in sources:
        # Half a rescale is what is left when the slope was lost.
        if series.value("RescaleIntercept") and not series.frames[0].scale.is_stated:
            raise flawed(series, invalid("RescaleSlope").flaw)
    if not is_dwi(sources[0]):
        return read_volume(sources[0]), ()
    if not spans_b_values(sources):
        raise dwi_given_as_adc(sources[0])
    b_values = ", ".join(f"{b:g}" for b in sorted(b for one in sources for b in one.b_values))
    return compute_adc(sources), (f"The ADC was computed from DWI with b = {b_values} s/mm2.",)


def _list(path: Path, role: str) -> Listing:
    files = study_files(path)
    listing = list_series(files.paths)
    listing = replace(listing, flaws=files.flaws + listing.flaws)
    if listing.series:
        return listing
    if listing.flaws:
        raise _refusal(listing.flaws[0], role)
    if listing.unplaced_images:
        raise InputError(
            f"The {role}'s DICOM images have no position or orientation, as screenshots have "
            "none; export the original series."
        )
    raise InputError(
        f"The {role} path holds no DICOM MR images; give a DICOM folder or zip archive, or NIfTI, "
        "NRRD or MHA files."
    )


def _only_series(path: Path, role: str) -> Series:
    listing = _list(path, role)
    check_one_study(listing.series, f"The {role} folder's images", "give one series' folder")
    if listing.flaws:
        raise _refusal(listing.flaws[0], role)
    found = [series for series in listing.series if not why_not_a_stack(series)] or listing.series
    if (count := len({series.identity for series in found})) > 1:
        raise InputError(
            f"The {role} folder holds {count} series; give one series' folder, "
            "or give the study folder alone."
        )
    return _stack_for(found, adc=role == "ADC")


def _numbered(listing: Listing, number: int, *, adc: bool) -> Choice:
    stacks = [series for series in listing.series if series.number == number]
    if not stacks:
        numbers = ", ".join(map(str, sorted({series.number for series in listing.series})))
        raise _unread(listing, f"No series {number}") or InputError(
            f"The study has no series {number}; choose from {numbers}."
        )
    return Choice(_stack_for(stacks, adc=adc), "chosen by the user")


def _stack_for(stacks: Sequence[Series], *, adc: bool) -> Series:
    if choice := choose_adc(stacks) if adc else choose_t2w(stacks):
        return choice.series
    return max(stacks, key=lambda series: (is_adc(series) == adc, len(series.frames)))


def _refusal(flaw: Flaw, role: str) -> InputError:
    return InputError(f"A {flaw.subject} of the {role} {flaw.cause}; {flaw.remedy}.")


def _unread(listing: Listing, wanted: str) -> InputError | None:
    """Name a file that could not be read, since it may hold what is wanted."""
    if not listing.flaws:
        return None
    flaw = listing.flaws[0]
    return InputError(f"{wanted} was found, and a {flaw.subject} {flaw.cause}; {flaw.remedy}.")


def _passed_over(listing: Listing, *, adc: bool = False) -> str:
    named = listing.series[:_SERIES_NAMED_IN_A_MESSAGE]
    why_not = why_not_adc if adc else why_not_t2w
    reasons = [f"series {series.number}: {why_not(series)}" for series in named]
    if len(listing.series) > len(named):
        reasons.append("...")
    if listing.unplaced_images:
        reasons.append(f"images without a position: {listing.unplaced_images}")
    return ", ".join(dict.fromkeys(reasons))
