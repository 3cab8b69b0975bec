"""The small plot of the curve beside the slider."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import qt
from slicer.i18n import tr as _

from ProstAttentionLib.model.operating_point import FrocCurve, OperatingPoint

_WIDTH, _HEIGHT = 132, 62
_LEFT, _TOP, _RIGHT, _BOTTOM = 28, 4, 127, 49
_SHARPNESS = 2


def froc_pixmap(curve: FrocCurve, point: OperatingPoint, widest_rate: float) -> qt.QPixmap:
    """Draw the share of lesions found against false positives, with its interval and the point."""
    pixmap = qt.QPixmap.fromImage(_background(curve, widest_rate))
    found = curve.measured(point.threshold).found / max(curve.lesions, 1)
    with _painting(pixmap) as painter:
        painter.setBrush(qt.QBrush(qt.QColor("#d55e00")))
        painter.drawEllipse(_x(point.fp_per_patient / widest_rate) - 3, _y(found) - 3, 6, 6)
    pixmap.setDevicePixelRatio(_SHARPNESS)
    return pixmap


@lru_cache(maxsize=1)
def _background(curve: FrocCurve, widest_rate: float) -> qt.QImage:
    pixmap = qt.QPixmap(_SHARPNESS * _WIDTH, _SHARPNESS * _HEIGHT)
    pixmap.fill(qt.QColor("white"))
    # Of the points in one column of pixels, only the last can be seen.
    steps = list({_x(curve.rate(step) / widest_rate): step for step in curve.points}.items())
    lesions, previous = max(curve.lesions, 1), _y(0)
    with _painting(pixmap) as painter:
        painter.setPen(qt.QColor("#0060a8"))
        for (start, step), (end, _next) in zip(steps, [*steps[1:], (_RIGHT, None)], strict=True):
            top, bottom = _y(step.sensitivity_high), _y(step.sensitivity_low)
            level = _y(step.found / lesions)
            painter.fillRect(start, top, end - start, bottom - top, qt.QColor("#d5e6f5"))
            painter.drawLine(start, previous, start, level)
            painter.drawLine(start, level, end, level)
            previous = level
        _draw_axes(painter, widest_rate)
    # A pixmap that outlives the application can crash its exit; an image cannot.
    return pixmap.toImage()


@contextmanager
def _painting(pixmap: qt.QPixmap) -> Iterator[qt.QPainter]:
    painter = qt.QPainter()
    painter.begin(pixmap)
    painter.scale(_SHARPNESS, _SHARPNESS)
    yield painter
    painter.end()


def _x(share: float) -> int:
    return round(_LEFT + min(share, 1) * (_RIGHT - _LEFT))


def _y(share: float) -> int:
    return round(_BOTTOM - share * (_BOTTOM - _TOP))


def _draw_axes(painter: qt.QPainter, widest_rate: float) -> None:
    font = qt.QFont()
    font.setPixelSize(9)
    painter.setFont(font)
    painter.setPen(qt.QColor("#333333"))
    painter.drawLine(_LEFT, _TOP, _LEFT, _BOTTOM)
    painter.drawLine(_LEFT, _BOTTOM, _RIGHT, _BOTTOM)
    for left, baseline, text in (
        (1, _TOP + 6, "100%"),
        (1, (_TOP + _BOTTOM) // 2 + 5, _("found")),
        (_LEFT - 2, _BOTTOM + 10, "0"),
        (_LEFT + 14, _BOTTOM + 10, _("false positives")),
        (_RIGHT - 7, _BOTTOM + 10, f"{widest_rate:g}"),
    ):
        painter.drawText(left, baseline, text)
