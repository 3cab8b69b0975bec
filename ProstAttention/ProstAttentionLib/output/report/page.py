"""The report: one HTML file that prints on A4."""

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib import __version__
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.gleason import GLAND_COLOUR
from ProstAttentionLib.output.report.html import Markup, page, table, tag
from ProstAttentionLib.output.report.key_images import Outline, key_images
from ProstAttentionLib.output.report.sector_diagram import sector_diagram
from ProstAttentionLib.results import wording
from ProstAttentionLib.results.result import Findings, Lesion, Result
from ProstAttentionLib.results.review import BIOPSY_RESULTS, Verdict

_TITLE = "ProstAttention report"


def render_report(result: Result, *, name_patient: bool = True) -> str:
    """Return the report of a result that still has its exam."""
    findings, exam = result.findings, result.exam
    if exam is None:
        raise ValueError("A report needs the exam's images.")
    lesions = sorted(findings.reported, key=_index_lesion_first)
    pictures = _pictures(result, exam, lesions)
    return page(
        _TITLE,
        tag("header", tag("h1", _TITLE), tag("span", wording.RESEARCH_USE, class_="notice")),
        tag("p", _patient(exam) if name_patient else "The patient and study are left out."),
        *(tag("p", warning, class_="warning") for warning in wording.warnings(findings)),
        tag("h2", "Findings"),
        _lesion_table(lesions, findings) if lesions else tag("p", tag("b", _nothing(findings))),
        *_rejected(findings),
        _gland(findings),
        tag(
            "figure",
            sector_diagram(lesions),
            tag("figcaption", "Lesion centres on a schematic gland. Sectors are approximate."),
        )
        if lesions
        else None,
        tag("h2", "Key images"),
        *pictures,
        _method(findings, name_series=name_patient),
    )


def _index_lesion_first(lesion: Lesion) -> tuple[int, bool, float]:
    review = lesion.review
    return -(review.pirads or 0), review.verdict is not Verdict.ACCEPTED, -(lesion.score or 0)


def _nothing(findings: Findings) -> str:
    if findings.shown:
        return "The reader rejected every candidate at this setting; this does not exclude cancer."
    return f"{wording.nothing_shown(findings)}."


def _patient(exam: Exam) -> str:
    if exam.source is None:
        return "These images carry no patient or study details."
    return f"{wording.patient_text(exam.source)}. T2w: {exam.source.series}."


def _lesion_table(lesions: list[Lesion], findings: Findings) -> Markup:
    headings = (
        "Lesion",
        "Reader",
        "Location",
        "Size (mm)",
        "Volume (mL)",
        "ADC mean / 10th pct.",
        "T2w image",
        "Model's score",
        f"Gleason group ({wording.grade_status(findings)})",
    )
    rows = (
        (
            tag("span", _swatch(lesion), lesion.id),
            lesion.review.verdict
            + (f", PI-RADS {lesion.review.pirads}" * bool(lesion.review.pirads)),
            wording.location(lesion),
            *(cells[name] for name in ("diameter", "volume", "adc")),
            lesion.image_number,
            cells["score"],
            cells["gleason"],
        )
        for lesion, cells in zip(
            lesions, (wording.lesion_cells(one, findings) for one in lesions), strict=True
        )
    )
    units = "ADC in 10⁻⁶ mm²/s. Size is the longest axial diameter, marked on the key images."
    return tag("div", table(headings, rows), tag("p", units, class_="small"))


def _swatch(lesion: Lesion) -> Markup:
    return tag("span", class_="swatch", style=f"background: rgb{lesion.colour}")


def _rejected(findings: Findings) -> list[Markup]:
    return [
        tag(
            "p",
            f"The reader rejected candidate {one.id} ({wording.location(one)}). ",
            one.review.note,
        )
        for one in findings.shown
        if one not in findings.reported
    ]


def _gland(findings: Findings) -> Markup:
    facts = " ".join(wording.gland_details(findings))
    return tag("p", tag("b", f"Gland {wording.gland_volume_text(findings)}. "), facts)


def _pictures(result: Result, exam: Exam, lesions: list[Lesion]) -> list[Markup]:
    findings = result.findings
    corners_mm = Grid.of(result.gland).corners_of(sitk.GetArrayViewFromImage(result.gland))
    centre_mm = np.mean(corners_mm, axis=0)
    field_mm = max(findings.gland.width_mm, findings.gland.depth_mm, 50) + 26
    gland: Outline = (result.gland, 1, GLAND_COLOUR)
    if not lesions:
        images = key_images(exam, centre_mm, centre_mm, field_mm, [gland])
        caption = tag("p", f"Mid-gland, T2w image {exam.image_number(centre_mm)}.")
        return [tag("div", *images, tag("div", caption), class_="pair block")]
    blocks = []
    for lesion in lesions:
        outlines = [gland, (result.candidates, lesion.id, lesion.colour)]
        images = key_images(
            exam,
            centre_mm,
            lesion.key_point_lps_mm,
            field_mm,
            outlines,
            caliper_mm=lesion.caliper_lps_mm,
        )
        details = tag("div", *_details(lesion, findings))
        blocks.append(
            tag("div", tag("div", *images, details, class_="pair"), tag("p"), class_="block")
        )
    return blocks


def _details(lesion: Lesion, findings: Findings) -> list[Markup]:
    review = lesion.review
    reader = [str(review.verdict)]
    if review.pirads:
        reader.append(f"PI-RADS {review.pirads}")
    if review.biopsy_isup is not None:
        reader.append(f"biopsy {BIOPSY_RESULTS[review.biopsy_isup]}")
    return [
        tag("h3", _swatch(lesion), f"Lesion {lesion.id}: {wording.location(lesion)}"),
        tag(
            "p",
            f"T2w image {lesion.image_number}. Outlined {wording.outlined_by(lesion, findings)}.",
        ),
        tag("p", tag("b", "Model: "), wording.model_opinion(lesion, findings)),
        *(
            tag("p", tag("b", "Second opinion, "), wording.opinion_text(one))
            for one in lesion.second_opinions
        ),
        tag("p", tag("b", "Reader: "), ", ".join(reader), "."),
        tag("p", review.note, class_="note"),
    ]


def _method(findings: Findings, *, name_series: bool) -> Markup:
    # Results of version 0.2.0 quote the series' descriptions, which can hold a name.
    series = findings.series if name_series else ()
    point, model = findings.operating_point, findings.model
    hidden = len(findings.lesions) - len(findings.shown)
    paragraphs = (
        (
            f"Setting: at most {point.fp_per_patient:.2f} false positives per patient (scores from "
            f"{point.threshold:.2f}). Candidates below it and not shown: {hidden}. "
            f"{findings.calibration.describe(point.threshold)}"
        ),
        (
            f"The gland was outlined {wording.outlined_by(None, findings)}. Scores and Gleason "
            "groups come from the model; verdicts, PI-RADS, biopsy results, notes and the PSA come "
            "from the reader. A score ranks candidates and is neither a probability of cancer nor "
            f"PI-RADS. A Gleason group is an {wording.grade_status(findings)}, not histology."
        ),
        wording.opinion_key(one for lesion in findings.reported for one in lesion.second_opinions),
        " ".join((*series, wording.alignment_text(findings))).strip(),
        (
            f"Model {model.name}, version {model.version}; ProstAttention {__version__}. "
            f"{wording.RESEARCH_USE}; not a medical device."
        ),
    )
    return tag(
        "div",
        tag("h2", "How this was made"),
        *(tag("p", text, class_="small") for text in paragraphs if text),
        class_="block",
    )
