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
from ProstAttentionLib.reading.dicom.series import Listing, Series
from ProstAttentionLib.reading.dicom.study import choose_series, list_study, read_chosen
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
    adc: VolumeNode
    dwi: VolumeNode | None
    """The highest b-value, for the reader. The model does not use it."""


def load_study(listing: Listing, t2w_series: int | None, adc_series: int | None) -> OpenedStudy:
    """Load the chosen series, reusing any that are in the scene already."""
    chosen = choose_series(listing, t2w_series, adc_series)
    pair = read_chosen(chosen)
    t2w = _volume(pair.t2w, chosen.t2w, "T2w")
    adc = _volume(pair.adc, chosen.adc[0], "ADC")
    _add_remarks(t2w, adc, pair)
    return OpenedStudy(t2w, adc, _dwi(listing))


def load_case(case: Case) -> OpenedStudy:
    """Load a cohort's exam as volumes of its own, which no other result refers to."""
    pair, series, listing = _read_case(case)
    t2w, adc = add_volume(pair.t2w, f"{BATCH_EXAM} T2w"), add_volume(pair.adc, f"{BATCH_EXAM} ADC")
    _add_remarks(t2w, adc, pair)
    for role, volume, one in zip(("T2w", "ADC"), (t2w, adc), series, strict=False):
        volume.SetAttribute(CONTENT, role)
        link(volume, one)
        keep_numbering(volume)
    return OpenedStudy(t2w, adc, _dwi(listing) if listing else None)


def link_case(case: Case, t2w: VolumeNode) -> None:
    """Give a cohort's exam in a reopened scene its DICOM series again."""
    for series in _read_case(case)[1][:1]:
        link(t2w, series)


def _read_case(case: Case) -> tuple[ImagePair, list[Series], Listing | None]:
    """Return the images, the T2w's and the ADC's series as far as known, and the study's."""
    if case.adc is None and image_suffix(case.t2w) is None and not case.problem:
        listing = list_study(case.t2w)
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
