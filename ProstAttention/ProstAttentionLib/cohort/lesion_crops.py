"""A folder of lesion crops: one slice of each finding, in the scanner's own values."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout, lesion_crop
from ProstAttentionLib.cohort.labelled_lesion import LabelledLesion
from ProstAttentionLib.cohort.patches import CROPS, finding_rows, labelled, read_arrays
from ProstAttentionLib.cohort.tables import Row
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.files.typed_numbers import parse_number
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid

_ZONES = {"PZ": "PZ", "TZ": "TZ", "CZ": "TZ", "AS": "AS", "AFS": "AS", "AFMS": "AS", "SV": None}
_PIXEL_RANGE_MM = (0.05, 10.0)
_GLAND_RANGE_ML = (1.0, 2000.0)


def read_crops(folder: Path) -> list[LabelledLesion]:
    """Return the findings. Row i of the table has the arrays `t2_i` and `adc_i`."""
    if not (folder / CROPS).is_file():
        raise InputError(f"The findings folder has no {CROPS}; give a folder of lesion crops.")
    rows = finding_rows(folder, CROPS, ("t2_mm", "adc_mm"))
    names = [f"{image}_{index}" for index in range(len(rows)) for image in ("t2", "adc")]
    arrays = read_arrays(folder / CROPS, names, "t2_i and adc_i for a row i of the table")
    with np.load(folder / CROPS) as archive:
        if f"adc_{len(rows)}" in archive:
            raise InputError(
                f"{CROPS} has more crops than the table has rows, so they cannot be paired; "
                "make them match."
            )
    pairs = list(zip(arrays[::2], arrays[1::2], strict=True))
    cutouts = [_cutout(row, *pair) for row, pair in zip(rows, pairs, strict=True)]
    return labelled(rows, cutouts, arrays[::2])


def _cutout(row: Row, t2w: Volume, adc: Volume) -> Cutout:
    if not all(one.ndim == 2 and one.size and np.isfinite(one).all() for one in (t2w, adc)):
        raise row.error("has a crop that is not one slice of finite numbers; save it again")
    zone = row.cells.get("zone", "").upper()
    if zone and zone not in _ZONES:
        raise row.error("has an invalid zone; write PZ, TZ, AS or SV, or nothing")
    t2w_mm, adc_mm = (_number(row, name, *_PIXEL_RANGE_MM) for name in ("t2_mm", "adc_mm"))
    t2w_image = _centred(t2w, t2w_mm)
    exam = Exam(t2w_image, _centred(np.maximum(adc, 0), adc_mm), Grid.of(t2w_image))
    return replace(
        lesion_crop(exam, (0, 0, 0), max(adc.shape) * adc_mm),
        zone=_ZONES.get(zone),
        gland_ml=_number(row, "gland_ml", *_GLAND_RANGE_ML) if "gland_ml" in row.cells else None,
    )


def _centred(pixels: Volume, pixel_mm: float) -> sitk.Image:
    image = sitk.GetImageFromArray(pixels[None])
    grid = Grid.of(image).recentred((0, 0, 0), image.GetSize(), (pixel_mm, pixel_mm, 3.0))
    return grid.image(pixels[None])


def _number(row: Row, column: str, lowest: float, highest: float) -> float:
    with suppress(InputError):
        if lowest <= (number := parse_number(row.cells.get(column, ""))) <= highest:
            return number
    raise row.error(f"has an invalid {column}; write a number from {lowest:g} to {highest:g}")
