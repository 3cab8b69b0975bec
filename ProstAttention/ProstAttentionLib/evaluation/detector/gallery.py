"""Pictures of an exam's misses and false positives."""

from dataclasses import dataclass

import SimpleITK as sitk

from ProstAttentionLib.evaluation.detector.outcomes import ExamOutcome
from ProstAttentionLib.imaging.gleason import GLAND_COLOUR
from ProstAttentionLib.imaging.reference import UNCERTAIN
from ProstAttentionLib.model.operating_point import OperatingPoint
from ProstAttentionLib.output.report.html import Markup, tag
from ProstAttentionLib.output.report.key_images import Outline, key_images
from ProstAttentionLib.results.result import Result
from ProstAttentionLib.results.wording import location

_TRUTH_COLOUR = (255, 70, 70)
_CANDIDATE_COLOUR = (255, 220, 0)
_FIELD_MM = 70.0
_PIXELS = 240


@dataclass(frozen=True)
class Mistake:
    """A significant lesion that is not shown, or a shown candidate that hits nothing."""

    missed: bool
    figure: Markup


def mistakes(
    outcome: ExamOutcome, result: Result, true_lesions: sitk.Image, point: OperatingPoint
) -> list[Mistake]:
    """Draw each mistake that the product makes at an operating point."""
    exam = result.exam
    if exam is None or outcome.lesions is None:
        return []
    truth: Outline = ((true_lesions > 0) & (true_lesions < UNCERTAIN), 1, _TRUTH_COLOUR)

    def figure(at_mm: tuple[float, ...], ids: list[int], caption: str) -> Markup:
        drawn = [(result.candidates, lesion_id, _CANDIDATE_COLOUR) for lesion_id in ids]
        outlines = [(result.gland, 1, GLAND_COLOUR), truth, *drawn]
        pair = tag(
            "div", *key_images(exam, at_mm, at_mm, _FIELD_MM, outlines, _PIXELS), class_="pair"
        )
        return tag("figure", pair, tag("figcaption", f"{outcome.id}: {caption}"))

    candidates = list(zip(result.findings.lesions, outcome.candidates, strict=True))
    found = []
    for index, lesion in enumerate(outcome.lesions):
        hits = [(one.id, hit.score) for one, hit in candidates if index in hit.hits]
        if lesion.significant and not any(point.shows(score) for _, score in hits):
            best = f"best score {hits[0][1]:.2f}" if hits else "no candidate"
            caption = f"{lesion.volume_ml:.2f} mL, {best}"
            found.append(Mistake(True, figure(lesion.centre_mm, [i for i, _ in hits], caption)))
    for one, hit in candidates:
        if point.shows(hit.score) and not hit.hits and not hit.unscored:
            caption = f"score {hit.score:.2f}, {one.volume_ml:.2f} mL, {location(one)}"
            found.append(Mistake(False, figure(one.target_lps_mm, [one.id], caption)))
    return found
