"""A schematic of the gland at three levels, with each lesion's centre marked."""

import math
from collections.abc import Sequence

from ProstAttentionLib.imaging.anatomy import Level
from ProstAttentionLib.imaging.sectors import (
    CENTRAL_ZONE_BACKWARD,
    MEDIAL_SHARE,
    STROMA_BACKWARD,
    TRANSITION_SPLIT,
)
from ProstAttentionLib.output.report.html import Markup, tag
from ProstAttentionLib.results.result import Lesion

_LEVELS = {Level.BASE: (120, 1.0), Level.MID: (360, 1.0), Level.APEX: (600, 0.86)}
_HALF_WIDTH, _HALF_DEPTH, _MIDDLE = 98, 76, 102
_TRANSITION = (0.66, 0.69, -0.3)
"""The inner zone's half-width, half-depth and centre, as shares of the gland's."""
_LINE = {"stroke": "#66707a", "stroke_width": 0.012}
_LABELS = {
    "AS": (0.17, -0.78),
    "TZa": (0.32, -0.38),
    "TZp": (0.28, 0.06),
    "PZa": (0.81, -0.14),
    "PZpl": (0.67, 0.42),
    "PZpm": (0.21, 0.84),
}


def sector_diagram(lesions: Sequence[Lesion]) -> Markup:
    """Draw base, mid-gland and apex as seen from the feet."""
    parts = []
    for level, (centre, size) in _LEVELS.items():
        width, depth = size * _HALF_WIDTH, size * _HALF_DEPTH
        placing = f"translate({centre} {_MIDDLE}) scale({width} {depth})"
        parts.append(tag("g", *_sectors(level), transform=placing))
        labels = _LABELS | ({"CZ": (0.21, 0.52)} if level is Level.BASE else {})
        parts += [
            _text(name, centre + side * x * width, _MIDDLE + y * depth, 9)
            for name, (x, y) in labels.items()
            for side in (-1, 1)
        ]
        parts += [
            _text(level.capitalize(), centre, 12, 13, font_weight="bold"),
            _text("R", centre - width - 9, _MIDDLE, 12),
            _text("L", centre + width + 9, _MIDDLE, 12),
        ]
        for lesion in lesions:
            if lesion.level == level:
                x, y = _marker_position(lesion)
                parts += _marker(lesion, centre + x * width, _MIDDLE + y * depth)
    return tag("svg", *parts, viewBox="0 0 720 186", role="img", aria_label="Sector diagram")


def _sectors(level: Level) -> list[Markup]:
    half_width, half_depth, centre = _TRANSITION
    rim = math.sqrt(1 - MEDIAL_SHARE**2)
    inner = centre + half_depth * math.sqrt(1 - (MEDIAL_SHARE / half_width) ** 2)
    lines = f"M0 -1V1M{-half_width * 0.97} {TRANSITION_SPLIT}H{half_width * 0.97}"
    for side in (-1, 1):
        lines += f"M{side * 0.6} 0H{side}M{side * MEDIAL_SHARE} {inner}V{rim}"
    medial = MEDIAL_SHARE
    stroma = f"M{-medial} {STROMA_BACKWARD}V{-rim}A1 1 0 0 1 {medial} {-rim}V{STROMA_BACKWARD}Z"
    central = f"M{-medial} {inner}H{medial}V{CENTRAL_ZONE_BACKWARD[1]}H{-medial}Z"
    return [
        tag("circle", r=1, fill="#f7f1e8", **_LINE),
        *([tag("path", d=central, fill="#e4ecdf", **_LINE)] if level is Level.BASE else []),
        tag("ellipse", cy=centre, rx=half_width, ry=half_depth, fill="#e3ebf2", **_LINE),
        tag("path", d=stroma, fill="#e2e2e2", **_LINE),
        tag("path", d=lines, fill="none", **_LINE),
    ]


def _marker_position(lesion: Lesion) -> tuple[float, float]:
    """Zones differ from gland to gland, so slide the mark into its own zone of the drawing."""
    x, y = lesion.position_in_slice
    half_width, half_depth, centre = _TRANSITION
    reach = max(math.hypot(x / half_width, (y - centre) / half_depth), 1e-6)
    if lesion.sector in ("TZa", "TZp") and reach > 0.85:
        x, y = x * 0.85 / reach, centre + (y - centre) * 0.85 / reach
    elif (lesion.sector or "").startswith("PZ") and reach < 1.15:
        x, y = x * 1.15 / reach, centre + (y - centre) * 1.15 / reach
    outside = max(math.hypot(x, y) / 0.93, 1)
    return x / outside, y / outside


def _marker(lesion: Lesion, x: float, y: float) -> list[Markup]:
    red, green, blue = lesion.colour
    ink = "#000" if 0.3 * red + 0.59 * green + 0.11 * blue > 130 else "#fff"
    fill = f"rgb({red},{green},{blue})"
    return [
        tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=10, fill=fill, stroke="#000"),
        _text(lesion.id, x, y, 12, font_weight="bold", fill=ink),
    ]


def _text(text: object, x: float, y: float, size: int, **style: str) -> Markup:
    placing = {"text_anchor": "middle", "dominant_baseline": "central", "fill": "#444b52"}
    return tag("text", text, x=f"{x:.1f}", y=f"{y:.1f}", font_size=size, **placing | style)
