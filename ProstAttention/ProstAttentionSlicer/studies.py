"""Loads a DICOM study's volumes into the scene, and finds the DICOM files behind a volume."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import SimpleITK as sitk
import slicer

from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.dicom.diffusion import highest_b
from ProstAttentionLib.dicom.roles import is_adc
from ProstAttentionLib.dicom.series import Listing, Series, list_series
from ProstAttentionLib.dicom.volumes import read_b_value
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.reading.dicom_inputs import choose_series, list_study, read_chosen
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionSlicer.images import VolumeNode, add_volume

_FILES = "ProstAttention.Files"
_REMARKS = "ProstAttention.Remarks"
_CONTENT = "ProstAttention.Content"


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


def load_member(member: Member) -> OpenedStudy:
    """Load a cohort's exam as volumes of its own, which no other result refers to."""
    dwi = None
    if member.adc is None and member.t2w.is_dir():
        listing = list_study(member.t2w)
        pair, dwi = read_chosen(choose_series(listing, None, None)), _dwi(listing)
    else:
        pair = member.read_images()
    t2w, adc = add_volume(pair.t2w, f"{member.id} T2w"), add_volume(pair.adc, f"{member.id} ADC")
    _add_remarks(t2w, adc, pair)
    if pair.source is not None:
        t2w.SetAttribute(_FILES, json.dumps([str(path.absolute()) for path in pair.source.files]))
    return OpenedStudy(t2w, adc, dwi)


def _add_remarks(t2w: VolumeNode, adc: VolumeNode, pair: ImagePair) -> None:
    t2w.SetAttribute(_REMARKS, json.dumps({"series": pair.choices[:1], "notes": ()}))
    adc.SetAttribute(_REMARKS, json.dumps({"series": pair.choices[1:], "notes": pair.notes}))


def remarks(kind: str, *volumes: VolumeNode | None) -> tuple[str, ...]:
    """Return the `series` choices or the `notes` that were made when the volumes were loaded."""
    stored = (json.loads(volume.GetAttribute(_REMARKS) or "{}") for volume in volumes if volume)
    return tuple(remark for one in stored for remark in one.get(kind, ()))


def was_read_as_adc(volume: VolumeNode) -> bool:
    """Tell whether a volume was loaded as a study's ADC, which may have been computed from DWI."""
    return (volume.GetAttribute(_CONTENT) or "").startswith("ADC")


def series_of(volume: VolumeNode | None) -> Series | None:
    """Return the DICOM series behind a volume, whether we or Slicer's DICOM browser loaded it."""
    if volume is None:
        return None
    files = json.loads(volume.GetAttribute(_FILES) or "[]")
    database = getattr(slicer, "dicomDatabase", None)
    if not files and database is not None:
        instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
        files = [database.fileForInstance(instance) for instance in dict.fromkeys(instances)]
    paths = tuple(map(Path, files))
    if not paths or not all(path.is_file() for path in paths):
        return None
    return _read_series(paths, max(path.stat().st_mtime_ns for path in paths))


@lru_cache(maxsize=6)
def _read_series(paths: tuple[Path, ...], _modified: int) -> Series | None:
    found = list_series(paths).series
    return max(found, key=lambda series: (is_adc(series), len(series.frames)), default=None)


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
    content = f"{role} {series.value('SeriesInstanceUID')} {len(series.frames)}"
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if volume.GetAttribute(_CONTENT) == content:
            break
    else:
        volume = add_volume(image, f"{role}, {series.label}")
        volume.SetAttribute(_CONTENT, content)
    files = dict.fromkeys(str(frame.path.absolute()) for frame in series.frames)
    volume.SetAttribute(_FILES, json.dumps(list(files)))
    return volume
