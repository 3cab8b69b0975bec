"""Measures the checks that an ADC belongs to its T2w.

    python Testing/benchmarks/adc_match.py DATA

DATA holds the cohort `exams/`, and DICOM studies in `dicom/`.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import SimpleITK as sitk

sys.path.insert(0, str(Path(__file__).parents[1]))

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.dicom.roles import is_dwi
from ProstAttentionLib.reading.dicom.study import list_study, read_study
from ProstAttentionLib.reading.dicom.volumes import read_b_value
from support.images import centred_on, mirrored, moved, same_lesions

OTHERS_EACH = 3


def attempt(t2w, adc):
    try:
        return analyze(t2w, adc)
    except InputError:
        return None


def trials(data):
    """Yield the name of each trial, and whether it came out right."""
    results = [attempt(one.t2w, one.adc) for one in read_cohort(data / "exams")]
    yield from (("True pairs accepted", result is not None) for result in results)
    results, rng = list(filter(None, results)), np.random.default_rng(0)
    for place, result in enumerate(results):
        t2w, adc = result.exam.t2w, result.exam.adc
        for step in rng.choice(np.arange(1, len(results)), OTHERS_EACH, replace=False):
            other = centred_on(results[(place + step) % len(results)], result)
            yield "Another patient's ADC refused", attempt(t2w, other) is None
        yield "A mirrored ADC refused", attempt(t2w, mirrored(adc)) is None
        direction, grid = rng.normal(size=3), Grid.of(adc)
        direction /= np.linalg.norm(direction)
        for name, offset_mm in (
            ("12 mm", 12 * direction),
            ("20 mm", -20 * direction),
            ("two slices", rng.choice((-2, 2)) * grid.spacing_mm[2] * grid.axes[:, 2]),
        ):
            other = attempt(t2w, moved(adc, offset_mm=offset_mm))
            yield f"The same lesions after {name}", bool(other) and same_lesions(result, other)
    for study in sorted((data / "dicom").glob("ProstateX-*")):
        t2w = read_study(study).t2w
        for series in filter(is_dwi, list_study(study).series):
            for b_value in series.b_values:
                dwi = read_b_value(series, b_value)
                bright = np.percentile(sitk.GetArrayViewFromImage(dwi), 95)
                for level in (700, 1200, 2000):
                    yield "DWI refused", attempt(t2w, dwi * (level / bright)) is None


if __name__ == "__main__":
    counts = Counter(trials(Path(sys.argv[1])))
    for trial in dict.fromkeys(name for name, _ in counts):
        print(f"{trial}: {counts[trial, True]} of {counts[trial, True] + counts[trial, False]}")
