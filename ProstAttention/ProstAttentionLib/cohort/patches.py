"""A findings folder: `findings.csv`, and `patches.npz` with a T2w and an ADC patch for each row."""

import hashlib
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.cohort.labelled_lesion import LABEL_ALIASES, LabelledLesion, labels_of
from ProstAttentionLib.cohort.names import loose_form
from ProstAttentionLib.cohort.tables import read_table
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.arrays import Volume

T2W_FIELD_MM = 11.5
"""The most of a patch's 16 mm of T2w that leaves room for a shift of 2 mm."""

_PATCHES, _TABLE = "patches.npz", "findings.csv"
_LARGEST_BYTES = 500_000_000
_CENTRED = np.s_[:, :31, 1:]
"""The finding lies at row 15 and column 16 of 32."""


def is_findings_folder(path: Path) -> bool:
    """Tell a findings folder from a cohort of exams."""
    return (path / _PATCHES).is_file()


def read_patches(folder: Path) -> list[LabelledLesion]:
    """Return the findings, whose values are ranks within their whole volumes."""
    if not (folder / _TABLE).is_file():
        raise InputError(f"The folder has {_PATCHES} but no {_TABLE}; add the table.")
    aliases = {"patient_id": "patient", **LABEL_ALIASES}
    rows = read_table(folder / _TABLE, ["patient"], aliases, name=_TABLE)
    t2w, adc = _read_arrays(folder / _PATCHES)
    if not t2w.shape == adc.shape == (len(rows), 32, 32):
        raise InputError(
            f"{_PATCHES} must hold a 32 x 32 t2 and adc for each of the {len(rows)} rows of "
            f"{_TABLE}, in their order; make them match."
        )
    findings = []
    spellings: dict[str, str] = {}
    for row, first, second in zip(rows, t2w[_CENTRED], adc[_CENTRED], strict=True):
        if "patient" not in row.cells:
            raise row.error("has no patient; give each finding one")
        mark = hashlib.sha256(second.tobytes()).hexdigest()[:20]
        cutout = Cutout({"t2w": first, "adc": second})
        patient = spellings.setdefault(loose_form(row.cells["patient"]), row.cells["patient"])
        findings.append(LabelledLesion(patient, cutout, labels_of(row), mark))
    return findings


def _read_arrays(path: Path) -> tuple[Volume, Volume]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > _LARGEST_BYTES:
            raise MemoryError
        with np.load(path) as arrays:
            t2w, adc = (arrays[name].astype(np.float32) for name in ("t2", "adc"))
    except MemoryError as error:
        raise InputError(f"{_PATCHES} holds more than 500 MB; split the findings.") from error
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{_PATCHES} is damaged, or lacks the arrays t2 and adc; save it again."
        ) from error
    if not all(((part >= 0) & (part <= 1.001)).all() for part in (t2w, adc)):
        raise InputError(f"{_PATCHES} must hold ranks from 0 to 1; equalise each volume first.")
    return t2w, adc
