"""The evaluation page's plots."""

import io
from collections.abc import Mapping

from matplotlib.figure import Figure

from ProstAttentionLib.evaluation.detector.metrics import Metrics
from ProstAttentionLib.output.report.html import Markup, picture

_PANELS = {
    "What the product shows": ("product",),
    "CS lesion map, and by zone": ("significant", "PZ", "TZ"),
    "GS lesion map, by group": ("3+3", "3+4", "4+3", ">=8"),
}
_WIDEST_RATE = 3.0


def froc_plots(curves: Mapping[str, Metrics]) -> Markup:
    """Plot each curve that has lesions."""
    figure = Figure(figsize=(10, 3.4), dpi=130, layout="constrained")
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    panels[0].set_ylabel("Share of lesions found")
    for axes, (title, names) in zip(panels, _PANELS.items(), strict=True):
        axes.set(title=title, xlabel="False positives per exam")
        axes.set(xlim=(-0.03, _WIDEST_RATE), ylim=(-0.02, 1.02))
        axes.grid(alpha=0.3)
        for name in names:
            curve = curves.get(name)
            if not curve or not curve["lesions"]:
                continue
            points = [*curve["points"], curve["points"][-1]]
            rates = [point["false_positives"] / max(curve["exams"], 1) for point in points]
            rates[-1] = max(rates[-1], _WIDEST_RATE)
            found = [point["found"] / curve["lesions"] for point in points]
            axes.step(rates, found, where="post", label=f"{name} (n = {curve['lesions']})")
            if name == "product":
                low, high = ([p[f"sensitivity_{end}"] for p in points] for end in ("low", "high"))
                axes.fill_between(rates, low, high, step="post", alpha=0.15, label="95% interval")
        if axes.lines:
            axes.legend(loc="lower right", fontsize=8)
    return as_picture(figure, "FROC curves")


def reliability_plots(panels: Mapping[str, Metrics]) -> Markup:
    """Plot the share that was cancer against the mean score, in each band of scores."""
    figure = Figure(figsize=(10, 3.8), dpi=130, layout="constrained")
    for place, (title, measured) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, 2, place)
        axes.set(title=title, xlabel="Mean score", ylabel="Share with significant cancer")
        axes.set(xlim=(-0.03, 1.06), ylim=(-0.03, 1.08))
        axes.plot((0, 1), (0, 1), ":", color="grey")
        for band in measured["reliability"]:
            at = (band["score"], band["true"] / band["count"])
            axes.vlines(at[0], band["low"], band["high"], alpha=0.4)
            axes.plot(*at, "o", color="C0")
            label = f"{band['true']}/{band['count']}"
            axes.annotate(label, at, xytext=(5, 4), textcoords="offset points", fontsize=8)
    return as_picture(figure, "Reliability plots")


def as_picture(figure: Figure, description: str) -> Markup:
    """Embed a figure in a page."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return picture(buffer.getvalue(), "png", description)
