"""The evaluation as a page for people."""

from collections import defaultdict
from collections.abc import Sequence

from ProstAttentionLib.evaluation.detector.gallery import Mistake
from ProstAttentionLib.evaluation.detector.metrics import FP_RATES, Metrics
from ProstAttentionLib.evaluation.plots import froc_plots, reliability_plots
from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.model.operating_point import counted, refusals_text
from ProstAttentionLib.output.report.html import Markup, page, table, tag
from ProstAttentionLib.results.wording import RESEARCH_USE

HEADLINES = {
    "gland_dice": "Gland Dice, mean",
    "peripheral_zone_dice": "Peripheral zone Dice, mean",
    "transition_zone_dice": "Transition zone Dice, mean",
    "gland_volume_error": "Gland volume error, median share",
    "lesion_dice": "Lesion Dice, mean of the significant lesions hit",
    "patient_auroc": "Patient AUROC (PI-CAI)",
    "average_precision": "Average precision (PI-CAI)",
}
_PROBABILITIES = {"lesion_probability": "Candidates", "patient_probability": "Patients"}
_KAPPAS = {
    "grade_kappa": "The product's candidates",
    "paper_kappa": "GS lesion map",
    "paper_kappa_with_missed": "GS lesion map, with misses as 3+3",
    "point_kappa": "Annotated points (PROSTATEx-2)",
}


def figure_text(figure: Metrics, digits: int = 3) -> str:
    """Format a figure with its interval."""
    if figure["value"] is None:
        return "not measurable"
    value, low, high = (figure[key] for key in ("value", "low", "high"))
    interval = "" if low is None else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{interval}"


def shown_text(shown: Metrics) -> str:
    """State the counts at the operating point."""
    if not shown["exams"] + shown["refused"]:
        return "Detection was not measured, since no exam has usable lesion labels."
    found = "no significant lesion is outlined, so sensitivity was not measured"
    if shown["lesions"]:
        found = (
            f"{shown['found']} of {counted(len(shown['lesions']), 'significant lesion')} found, "
            f"sensitivity {figure_text(shown['sensitivity'], 2)}"
        )
    text = f"At scores from {shown['operating_point']['threshold']:.3f}: {found}"
    if not shown["exams"]:
        return f"{text}. No exam with lesion labels gave a result."
    text += (
        f"; {counted(shown['false_positives'], 'false positive')} in "
        f"{counted(shown['exams'], 'exam')} of {counted(shown['patients'], 'patient')}, "
        f"or {figure_text(shown['fp_per_patient'], 2)} per exam."
    )
    return f"{text} {refusals_text(shown['refused'])}" if shown["refused"] else text


def probability_texts(metrics: Metrics) -> list[str]:
    """State how well the scores serve as probabilities, for candidates and for patients."""
    texts = [
        f"{label}: Brier score {figure_text(one['brier'])}, where a constant has "
        f"{one['constant_brier']:.3f}; of {one['brier']['count']}, {one['expected']:.1f} were "
        f"expected to have significant cancer, and {one['true']} had it."
        for label, one in _probabilities(metrics).items()
    ]
    if compared := metrics["rescoring"]:
        alone, both = (compared[key]["brier"] for key in ("network", "with_lesion_model"))
        texts.append(
            f"The candidates' Brier score is {figure_text(alone)} from the network alone, and "
            f"{figure_text(both)} with the lesion model. This model's scores "
            f"{'use' if compared['uses_lesion_model'] else 'do not use'} the lesion model."
        )
    return texts


def _probabilities(metrics: Metrics) -> dict[str, Metrics]:
    return {label: metrics[name] for name, label in _PROBABILITIES.items() if metrics[name]}


def _reliability(metrics: Metrics) -> list[Markup]:
    if not (panels := _probabilities(metrics)):
        return []
    title = "Probabilities" if metrics["calibrated"] else "Uncalibrated scores as probabilities"
    texts = (tag("p", text) for text in probability_texts(metrics))
    return [tag("h2", title), *texts, reliability_plots(panels)]


def render_page(metrics: Metrics, mistakes: Sequence[Mistake]) -> str:
    """Return the page."""
    figures = {label: metrics[name] for name, label in HEADLINES.items()}
    for author, figure in metrics["gland_dice_by_reference"].items():
        figures[f"Gland Dice against {author} outlines"] = figure
    missed, false = ([one for one in mistakes if one.missed is kind] for kind in (True, False))
    return evaluation_page(
        metrics,
        f"{counted(len(metrics['exams']), 'exam')}.",
        table(
            ("Figure", "Value", "Patients"),
            ((label, figure_text(one), one["patients"]) for label, one in figures.items()),
        ),
        *_detection(metrics),
        *_reliability(metrics),
        *_grading(metrics),
        *_without_result(metrics),
        *(_gallery("Misses", missed) if metrics["shown"]["lesions"] else ()),
        *(_gallery("False positives", false) if metrics["shown"]["exams"] else ()),
    )


def evaluation_page(metrics: Metrics, subject: str, *body: Markup) -> str:
    """Put a body under the heading and the notes that every evaluation has."""
    title = f"Evaluation of {metrics['model']}"
    return page(
        title,
        tag("header", tag("h1", title), tag("span", RESEARCH_USE, class_="notice")),
        tag("p", f"{subject} Intervals are 95%."),
        *(tag("p", note, class_="warning") for note in metrics["notes"]),
        *body,
    )


def confusion_table(classes: Sequence[str], counts: Sequence[Sequence[float]]) -> Markup:
    """Show counts with the true class as the row."""
    rows = ((name, *row) for name, row in zip(classes, counts, strict=True))
    return table(("True \\ estimated", *classes), rows)


def _detection(metrics: Metrics) -> list[Markup]:
    shown = metrics["shown"]
    if not any(curve["lesions"] for curve in metrics["froc"].values()):
        return [tag("h2", "Detection"), tag("p", shown_text(shown))]
    sensitivities = (
        (
            name,
            curve["lesions"],
            *(figure_text(one, 2) for one in curve["sensitivity_at_fp"].values()),
        )
        for name, curve in metrics["froc"].items()
        if curve["lesions"]
    )
    lesions = (
        (
            one["exam"],
            f"{one['volume_ml']:.2f}",
            one["gleason"] or "ungraded",
            "no candidate" if one["score"] is None else f"{one['score']:.2f}",
            "yes" if one["found"] else "no",
        )
        for one in shown["lesions"]
    )
    return [
        tag("h2", "Detection"),
        tag("p", shown_text(shown), " A detection hits when 10% of it lies in a true lesion."),
        froc_plots(metrics["froc"]),
        table(("Curve", "Lesions", *(f"At {rate:g} FP" for rate in FP_RATES)), sensitivities),
        table(("Exam", "Volume (mL)", "True group", "Score", "Shown"), lesions),
    ]


def _grading(metrics: Metrics) -> list[Markup]:
    groups = [group.label for group in GleasonGroup]
    blocks = [
        tag(
            "figure",
            tag("h3", label),
            tag("p", f"Kappa {figure_text(metrics[name])}, {metrics[name]['count']} lesions"),
            confusion_table(groups, metrics[name]["confusion"]),
        )
        for name, label in _KAPPAS.items()
        if metrics.get(name, {}).get("count")
    ]
    heading = tag("h2", "Gleason group (an unvalidated estimate unless kappa excludes 0)")
    return [heading, tag("div", *blocks, class_="gallery")] if blocks else []


def _without_result(metrics: Metrics) -> list[Markup]:
    exams = defaultdict(list)
    for key, handling in (("left_out", "Left out"), ("refused", "Counted as a failure")):
        for name, cause in metrics[key].items():
            exams[handling, cause].append(name)
    rows = [(*why, ", ".join(names)) for why, names in exams.items()]
    heading = tag("h2", "Exams without a result")
    return [heading, table(("Handling", "Cause", "Exams"), rows)] if rows else []


def _gallery(title: str, mistakes: Sequence[Mistake]) -> list[Markup]:
    legend = "True lesions are red, candidates yellow and the model's gland green."
    return [
        tag("h2", f"{title} ({len(mistakes)})"),
        tag("p", legend if mistakes else "None.", class_="small"),
        tag("div", *(one.figure for one in mistakes), class_="gallery"),
    ]
