"""Finds the DICOM series behind a volume, though a scene stores no path.

A folder's name can be the patient's. So a volume holds its series' fingerprint and UID, and the
series is looked up among those that this session has opened, and then in Slicer's DICOM database.
"""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import slicer

from ProstAttentionLib.imaging.exam import DicomSource
from ProstAttentionLib.reading.dicom.files import file_on_disk
from ProstAttentionLib.reading.dicom.identity import source_of
from ProstAttentionLib.reading.dicom.roles import is_adc
from ProstAttentionLib.reading.dicom.series import Listing, Series, list_series
from ProstAttentionSlicer.scene.volumes import VolumeNode, flipped, rough_pose

_FINGERPRINT = "ProstAttention.Series"
_UID = "ProstAttention.SeriesUID"
_NUMBERING = "ProstAttention.Numbering"

_opened: dict[str, Series] = {}
_studies: dict[str, list[Series]] = {}
_earlier: dict[str, list[Listing]] = {}


def link(volume: VolumeNode, series: Series, study: Iterable[Series] = ()) -> None:
    """Record that a volume was read from a series, and which series its study has."""
    _studies[series.fingerprint] = list(study) or _studies.get(series.fingerprint, [])
    _opened[series.fingerprint] = series
    volume.SetAttribute(_FINGERPRINT, series.fingerprint)
    volume.SetAttribute(_UID, series.identity.series_uid)


def fingerprint_of(volume: VolumeNode) -> str | None:
    """Return the fingerprint of the series that a volume is linked to."""
    return volume.GetAttribute(_FINGERPRINT)


def opened_series(volume: VolumeNode | None) -> Series | None:
    """Return a volume's series if it was opened in this session, which needs no look at files."""
    return _opened.get((volume and volume.GetAttribute(_FINGERPRINT)) or "")


def study_series(volume: VolumeNode | None) -> list[Series]:
    """List every series of the study that a volume was opened from in this session."""
    return _studies.get((volume and volume.GetAttribute(_FINGERPRINT)) or "", [])


def link_earlier(volume: VolumeNode, studies: Iterable[Listing]) -> None:
    """Record which earlier studies lay in the folder of a volume's patient."""
    _earlier[fingerprint_of(volume) or ""] = list(studies)


def earlier_studies(volume: VolumeNode | None) -> list[Listing]:
    """List those studies, if the volume was opened in this session."""
    return _earlier.get((volume and fingerprint_of(volume)) or "", [])


def forget_files() -> None:
    """Forget where every series is, as a restart does."""
    _opened.clear()
    _studies.clear()
    _earlier.clear()


def series_of(volume: VolumeNode | None) -> Series | None:
    """Return the DICOM series behind a volume, whether we or Slicer's DICOM browser loaded it."""
    if volume is None:
        return None
    fingerprint, database = fingerprint_of(volume), getattr(slicer, "dicomDatabase", None)
    if fingerprint in _opened:
        return _opened[fingerprint]
    if database is None:
        return None
    if fingerprint is None:
        instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
        return main_series(map(database.fileForInstance, dict.fromkeys(instances)))
    # Anonymisers reuse UIDs, so the database's series may be another patient's.
    found = _series_in(database.filesForSeries(volume.GetAttribute(_UID) or ""))
    return next((series for series in found if series.fingerprint == fingerprint), None)


def main_series(files: Iterable[Path | str]) -> Series | None:
    """Return the ADC, or else the largest stack, in one series' files if they are all there."""
    found = _series_in(files)
    return max(found, key=lambda series: (is_adc(series), len(series.frames)), default=None)


def keep_numbering(volume: VolumeNode) -> None:
    """Store each slice's image number, which must not change when the files are out of reach.

    The volume has to lie where the series does.
    """
    if (series := series_of(volume)) is None:
        return
    source = source_of(series)
    points = [(*flipped(position), 1) for position in source.positions_mm]
    indices = np.linalg.solve(rough_pose(volume), np.transpose(points)).T.round(2)
    stored = {"label": series.label, "numbers": source.image_numbers, "at": indices.tolist()}
    volume.SetAttribute(_NUMBERING, json.dumps(stored))


def source_without_files(volume: VolumeNode) -> DicomSource | None:
    """Return what the scene alone knows of a volume's series, if it came from DICOM."""
    stored, to_world = json.loads(volume.GetAttribute(_NUMBERING) or "{}"), rough_pose(volume)
    if not stored:
        return None
    positions_mm = tuple(tuple(flipped((to_world @ at).tolist())) for at in stored["at"])
    return DicomSource("", "", "", stored["label"], (), tuple(stored["numbers"]), positions_mm)


def _series_in(files: Iterable[Path | str]) -> list[Series]:
    paths = tuple(map(Path, files))
    on_disk = [file for path in paths if (file := file_on_disk(path))]
    if not paths or len(on_disk) < len(paths):
        return []
    return _read_series(paths, max(file.stat().st_mtime_ns for file in on_disk))


@lru_cache(maxsize=6)
def _read_series(paths: tuple[Path, ...], _modified: int) -> list[Series]:
    return list_series(paths).series
