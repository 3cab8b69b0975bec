"""Saves a reviewed exam into a cohort folder, without anything that identifies the patient."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ProstAttentionLib.atomic import draft_folder
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.reference import UNCERTAIN
from ProstAttentionLib.result import Result
from ProstAttentionLib.review import Verdict
from ProstAttentionLib.storage.image_writer import write_image


def add_to_cohort(
    result: Result, cohort: Path | str, *, gland_checked: bool = False, rest_negative: bool = False
) -> Path:
    """Write the exam's folder, replacing an earlier review of the same exam, and return it.

    Only what the reader vouches for becomes a label: the gland if they corrected or checked it,
    a grade if they typed a biopsy result, and "no cancer" if they confirm `rest_negative`.
    """
    exam, findings = result.exam, result.findings
    if exam is None:
        raise InputError("Adding to a cohort needs the exam's images; analyse the exam again.")
    if findings.simulated:
        raise InputError("A simulated exam would count as a patient; add real exams only.")
    images = {"t2w": exam.t2w, "adc": exam.adc}
    if gland_checked or findings.gland_edited:
        images["gland"] = result.gland
    labels = _lesion_labels(result, rest_negative=rest_negative)
    if (labels != UNCERTAIN).any():
        images["lesions"] = Grid.of(result.candidates).image(labels)

    cohort = Path(cohort).expanduser()
    target = cohort / f"exam-{exam.fingerprint}"
    with draft_folder(cohort) as draft:
        for name, image in images.items():
            # Rebuilding the image from its voxels drops all metadata.
            bare = Grid.of(image).image(sitk.GetArrayViewFromImage(image))
            write_image(bare, draft / f"{name}.nii.gz")
        target.mkdir(exist_ok=True)
        for name in ("t2w", "adc", "gland", "lesions"):
            path = draft / f"{name}.nii.gz"
            if path.exists():
                path.replace(target / path.name)
            elif name == "lesions":
                (target / path.name).unlink(missing_ok=True)
    return target


def _lesion_labels(result: Result, *, rest_negative: bool) -> NDArray[np.uint8]:
    candidates = sitk.GetArrayViewFromImage(result.candidates)
    rest = 0 if rest_negative else UNCERTAIN
    label_by_id = np.full(int(candidates.max()) + 1, rest, np.uint8)
    for lesion in result.findings.shown:
        if lesion.id < len(label_by_id):
            review = lesion.review
            unbiopsied = rest if review.verdict is Verdict.REJECTED else UNCERTAIN
            label_by_id[lesion.id] = (
                unbiopsied if review.biopsy_isup is None else review.biopsy_isup
            )
    return np.asarray(label_by_id[candidates])
