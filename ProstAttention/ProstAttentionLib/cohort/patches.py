"""A findings folder: `findings.csv`, with `patches.npz` or `crops.npz` for its rows' images."""

import hashlib
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.cohort.labelled_lesion import LABEL_ALIASES, LabelledLesion, labels_of
from ProstAttentionLib.cohort.names import loose_form
from ProstAttentionLib.cohort.tables import Row, read_table
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.arrays import Volume

T2W_FIELD_MM = 11.5
"""The most of a patch's 16 mm of T2w that leaves room for a shift of 2 mm."""

PATCHES, CROPS, TABLE = "patches.npz", "crops.npz", "findings.csv"
_LARGEST_BYTES = 500_000_000
_CENTRED = np.s_[:, :31, 1:]
"""The finding lies at row 15 and column 16 of 32."""


def is_findings_folder(path: Path) -> bool:
    """Tell a findings folder from a cohort of exams."""
    return (path / PATCHES).is_file() or (path / CROPS).is_file()


def read_patches(folder: Path) -> list[LabelledLesion]:
    """Return the findings, whose values are ranks within their whole volumes."""
    rows = finding_rows(folder, PATCHES)
    t2w, adc = read_arrays(folder / PATCHES, ("t2", "adc"), "the arrays t2 and adc")
    if not all(((part >= 0) & (part <= 1.001)).all() for part in (t2w, adc)):
        raise InputError(f"{PATCHES} must hold ranks from 0 to 1; equalise each volume first.")
    if not t2w.shape == adc.shape == (len(rows), 32, 32):
        raise InputError(
            f"{PATCHES} must hold a 32 x 32 t2 and adc for each of the {len(rows)} rows of "
            f"{TABLE}, in their order; make them match."
        )
    pairs = zip(t2w[_CENTRED], adc[_CENTRED], strict=True)
    cutouts = [Cutout({"t2w": first, "adc": second}) for first, second in pairs]
    return labelled(rows, cutouts, list(adc[_CENTRED]))


def finding_rows(folder: Path, images: str, required: Sequence[str] = ()) -> list[Row]:
    """Read the table that goes with a file of images."""
    if not (folder / TABLE).is_file():
        raise InputError(f"The folder has {images} but no {TABLE}; add the table.")
    aliases = {"patient_id": "patient", **LABEL_ALIASES}
    return read_table(folder / TABLE, ["patient", *required], aliases, name=TABLE)


def labelled(
    rows: Sequence[Row], cutouts: Sequence[Cutout], identifying: Sequence[Volume]
) -> list[LabelledLesion]:
    """Give each row's cutout its patient, its labels, and a fingerprint from some of its pixels."""
    findings = []
    spellings: dict[str, str] = {}
    for row, cutout, pixels in zip(rows, cutouts, identifying, strict=True):
        if "patient" not in row.cells:
            raise row.error("has no patient; give each finding one")
        mark = hashlib.sha256(pixels.tobytes()).hexdigest()[:20]
        patient = spellings.setdefault(loose_form(row.cells["patient"]), row.cells["patient"])
        # PI-CAI names each exam by its patient and its study.
        picai = row.cells.get("picai_id", "").partition("_")[0] or None
        findings.append(LabelledLesion(patient, cutout, labels_of(row), mark, picai_patient=picai))
    return findings


def read_arrays(path: Path, names: Sequence[str], wanted: str) -> list[Volume]:
    """Read arrays from an archive. `wanted` describes them, for when one is missing."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > _LARGEST_BYTES:
            raise MemoryError
        with np.load(path) as arrays:
            return [arrays[name].astype(np.float32) for name in names]
    except MemoryError as error:
        raise InputError(f"{path.name} holds more than 500 MB; split the findings.") from error
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} is damaged, or lacks {wanted}; save it again.") from error
