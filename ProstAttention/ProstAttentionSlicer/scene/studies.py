"""Loads a DICOM study's volumes into the scene.

Neither a folder's name nor a series' description goes into it, since either can name the patient.
"""

import json
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import slicer

from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.dicom.diffusion import highest_b
from ProstAttentionLib.reading.dicom.identity import source_of
from ProstAttentionLib.reading.dicom.series import Listing, Series
from ProstAttentionLib.reading.dicom.study import (
    choose_series,
    list_study,
    read_chosen,
    read_t2w_alone,
)
from ProstAttentionLib.reading.dicom.volumes import read_b_value
from ProstAttentionLib.reading.image_files import image_suffix
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionSlicer.scene.dicom_links import fingerprint_of, keep_numbering, link, main_series
from ProstAttentionSlicer.scene.volumes import VolumeNode, add_volume, world_image

REMARKS = "ProstAttention.Remarks"
CONTENT = "ProstAttention.Content"
BATCH_EXAM = "Batch exam"


@dataclass(frozen=True)
class OpenedStudy:
    """A study's volumes in the scene."""

    t2w: VolumeNode
    adc: VolumeNode | None
    """None for a study that was opened for its gland only."""
    dwi: VolumeNode | None
    """The highest b-value, for the reader. The model does not use it."""


def load_study(listing: Listing, t2w_series: int | None, adc_series: int | None) -> OpenedStudy:
    """Load the chosen series, reusing any that are in the scene already."""
    chosen = choose_series(listing, t2w_series, adc_series)
    pair = read_chosen(chosen)
    t2w = _volume(pair.t2w, chosen.t2w, "T2w")
    link(t2w, chosen.t2w, listing.series)
    adc = _volume(pair.adc, chosen.adc[0], "ADC")
    _add_remarks(t2w, adc, pair)
    return OpenedStudy(t2w, adc, _dwi(listing))


def load_t2w(listing: Listing, t2w_series: int | None) -> OpenedStudy:
    """Load a study without its ADC."""
    pair = read_t2w_alone(listing, t2w_series)
    series = next(one for one in listing.series if source_of(one) == pair.source)
    t2w = _volume(pair.t2w, series, "T2w")
    link(t2w, series, listing.series)
    t2w.SetAttribute(REMARKS, json.dumps({"series": pair.choices, "notes": pair.notes}))
    return OpenedStudy(t2w, None, _dwi(listing))


def load_case(case: Case) -> OpenedStudy:
    """Load a cohort's exam as volumes of its own, which no other result refers to."""
    pair, series, listing = _read_case(case)
    t2w, adc = add_volume(pair.t2w, f"{BATCH_EXAM} T2w"), add_volume(pair.adc, f"{BATCH_EXAM} ADC")
    _add_remarks(t2w, adc, pair)
    for role, volume, one in zip(("T2w", "ADC"), (t2w, adc), series, strict=False):
        volume.SetAttribute(CONTENT, role)
        link(volume, one, listing.series if listing else ())
        keep_numbering(volume)
    return OpenedStudy(t2w, adc, _dwi(listing) if listing else _dwi_beside(pair))


def link_case(case: Case, t2w: VolumeNode) -> None:
    """Give a cohort's exam in a reopened scene its DICOM series again."""
    _pair, series, listing = _read_case(case)
    if series:
        link(t2w, series[0], listing.series if listing else ())


def _read_case(case: Case) -> tuple[ImagePair, list[Series], Listing | None]:
    """Return the images, the T2w's and the ADC's series as far as known, and the study's."""
    if case.adc is None and image_suffix(case.t2w) is None and not case.problem:
        listing = list_study(case.t2w, case.study)
        chosen = choose_series(listing, None, None)
        return read_chosen(chosen), [chosen.t2w, chosen.adc[0]], listing
    pair = case.read_images()
    series = main_series(pair.source.files) if pair.source else None
    return pair, [series] if series else [], None


def _add_remarks(t2w: VolumeNode, adc: VolumeNode, pair: ImagePair) -> None:
    t2w.SetAttribute(REMARKS, json.dumps({"series": pair.choices[:1], "notes": ()}))
    adc.SetAttribute(REMARKS, json.dumps({"series": pair.choices[1:], "notes": pair.notes}))


def remarks(kind: str, *volumes: VolumeNode | None) -> tuple[str, ...]:
    """Return the `series` choices or the `notes` that were made when the volumes were loaded."""
    stored = (json.loads(volume.GetAttribute(REMARKS) or "{}") for volume in volumes if volume)
    return tuple(remark for one in stored for remark in one.get(kind, ()))


def was_loaded_by_us(volume: VolumeNode) -> bool:
    """Tell whether a volume came with a study or a cohort's exam that this module opened."""
    return bool(volume.GetAttribute(CONTENT) or fingerprint_of(volume))


def was_read_as_adc(volume: VolumeNode) -> bool:
    """Tell whether a volume was loaded as a study's ADC, which may have been computed from DWI."""
    return volume.GetAttribute(CONTENT) == "ADC"


def _dwi(listing: Listing) -> VolumeNode | None:
    if (highest := highest_b(listing.series)) is None:
        return None
    series, b_value = highest
    try:
        return _volume(read_b_value(series, b_value), series, f"DWI b={b_value:g}")
    except InputError:
        # The DWI is only there to be looked at, so a flaw in it need not stop the read.
        return None


def _dwi_beside(pair: ImagePair) -> VolumeNode | None:
    if (dwi := pair.read_dwi() if pair.read_dwi else None) is None:
        return None
    volume = add_volume(dwi.image, f"{BATCH_EXAM} DWI")
    volume.SetAttribute(CONTENT, dwi.name)
    return volume


def _volume(image: sitk.Image, series: Series, role: str) -> VolumeNode:
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if volume.GetAttribute(CONTENT) != role:
            continue
        known = fingerprint_of(volume)
        # A scene of version 0.2.0 has no fingerprints.
        if known == series.fingerprint or (known is None and _holds(volume, image)):
            break
    else:
        volume = add_volume(image, f"{role}, {series.label}")
        volume.SetAttribute(CONTENT, role)
    link(volume, series)
    return volume


def _holds(volume: VolumeNode, image: sitk.Image) -> bool:
    held = world_image(volume)
    return np.array_equal(*map(sitk.GetArrayViewFromImage, (held, image))) and np.allclose(
        Grid.of(held).corners_of(), Grid.of(image).corners_of(), atol=0.1
    )
