"""The evaluation of classifiers as a page, with ROC, box and waterfall plots."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ProstAttentionLib.evaluation.detector.metrics import Metrics
from ProstAttentionLib.evaluation.page import confusion_table, evaluation_page, figure_text
from ProstAttentionLib.evaluation.plots import as_picture
from ProstAttentionLib.model.classifier import Question
from ProstAttentionLib.output.report.html import Markup, table, tag

_COLOURS = ("#0072b2", "#d55e00")


def render_classifier_page(metrics: Metrics) -> str:
    """Return the page."""
    parts = [part for item in metrics["classifiers"].items() for part in _section(*item)]
    return evaluation_page(metrics, "Second opinions.", *parts)


def summary_rows(measured: Metrics) -> list[tuple[str, str]]:
    """Name and format one classifier's figures."""
    figure, metric = measured["figure"], Question(measured["question"]).metric
    single = {
        f"{metric} after the worst 2 mm shift": measured["shifted"],
        f"{metric} after the worst crop": measured["cropped"],
        **{
            name.replace("_", " ").capitalize(): share
            for name, share in measured.get("at_cutoff", {}).items()
        },
    }
    return [
        (
            metric,
            f"{figure_text(figure)}, {figure['count']} findings in {figure['patients']} patients",
        ),
        (f"{metric} of one ADC number, as {measured['scale']}", figure_text(measured["baseline"])),
        *(
            (name, figure_text({"value": one, "low": None, "high": None}))
            for name, one in single.items()
        ),
    ]


def _section(name: str, measured: Metrics) -> list[Markup]:
    question = Question(measured["question"])
    parts = [tag("h2", name), table(("Figure", "Value"), summary_rows(measured))]
    if question is Question.SIGNIFICANCE and measured["figure"]["value"] is not None:
        parts.append(_plots(measured["findings"]))
    if measured["repeats"] > 1:
        note = (
            f"Figures and counts are means of {measured['repeats']} repeats; plots show the first."
        )
        parts.append(tag("p", note, class_="small"))
    return [*parts, confusion_table(question.classes, measured["confusion"])]


def _plots(findings: list[Metrics]) -> Markup:
    classes = Question.SIGNIFICANCE.classes
    scores = np.array([finding["score"] for finding in findings])
    truth = np.array([classes.index(finding["true"]) for finding in findings])
    figure = Figure(figsize=(10, 3.4), dpi=130, layout="constrained")
    roc, box, waterfall = figure.subplots(1, 3, width_ratios=(1, 1, 1.5))
    roc.plot(*roc_curve(truth, scores)[:2], color=_COLOURS[0])
    roc.plot((0, 1), (0, 1), ":", color="grey")
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity")
    box.boxplot([scores[truth == index] for index in (0, 1)])
    box.set(title="By outcome", xticklabels=classes, ylabel="Posterior probability")
    places, middle = scores.argsort().argsort(), float(np.median(scores))
    for index, (label, colour) in enumerate(zip(classes, _COLOURS, strict=True)):
        chosen = truth == index
        waterfall.bar(places[chosen], scores[chosen] - middle, 1, middle, color=colour, label=label)
    waterfall.set(title="Waterfall, from the median", xlabel="Findings", xticks=[])
    waterfall.legend(loc="upper left", fontsize=8)
    return as_picture(figure, "ROC, box and waterfall plots")
