"""Stand-ins for the CTK widgets that the module's forms use."""

import sys

from PyQt5 import uic
from PyQt5.QtCore import Qt, pyqtProperty, pyqtSignal
from PyQt5.QtWidgets import (
    QDoubleSpinBox,
    QGroupBox,
    QHBoxLayout,
    QSizePolicy,
    QSlider,
    QWidget,
)

from slicer_host.pythonqt import Wrapped, unwrap


def _stored(owner_namespace, name, kind, default):
    """Declare a plain property, with the setter that the form loader calls."""

    def write(self, value):
        self.__dict__[f"_{name}"] = value

    owner_namespace[f"set{name[0].upper()}{name[1:]}"] = write
    return pyqtProperty(kind, lambda self: self.__dict__.get(f"_{name}", default), write)


def _fill(widget, *children):
    layout = QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class ctkCollapsibleButton(QGroupBox):
    contentsCollapsed = pyqtSignal(bool)
    _collapsed = False

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setSizePolicy(QSizePolicy.Minimum, QSizePolicy.Preferred)

    def setText(self, text):
        self.setTitle(text)

    def setCollapsed(self, collapsed):
        self.setMaximumHeight(22 if collapsed else 16777215)
        if collapsed != self._collapsed:
            self._collapsed = collapsed
            self.contentsCollapsed.emit(collapsed)

    text = pyqtProperty(str, QGroupBox.title, setText)
    collapsed = pyqtProperty(bool, lambda self: self._collapsed, setCollapsed)


def _of_spin_box(owner_namespace, name, kind):
    setter = f"set{name[0].upper()}{name[1:]}"

    def write(self, value):
        getattr(self._spin, setter)(value)
        self._move_handle()

    owner_namespace[setter] = write
    return pyqtProperty(kind, lambda self: getattr(self._spin, name)(), write)


class ctkSliderWidget(QWidget):
    valueChanged = pyqtSignal(float)
    value = _of_spin_box(locals(), "value", float)
    minimum = _of_spin_box(locals(), "minimum", float)
    maximum = _of_spin_box(locals(), "maximum", float)
    singleStep = _of_spin_box(locals(), "singleStep", float)
    decimals = _of_spin_box(locals(), "decimals", int)
    pageStep = _stored(locals(), "pageStep", float, 10.0)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._spin, self._handle = QDoubleSpinBox(), QSlider(Qt.Horizontal)
        self._spin.valueChanged.connect(self.valueChanged)
        self._handle.valueChanged.connect(lambda step: self._spin.setValue(step * self.singleStep))
        _fill(self, self._handle, self._spin)

    def _move_handle(self):
        self._handle.blockSignals(True)
        self._handle.setMaximum(round(self.maximum / self.singleStep))
        self._handle.setValue(round(self.value / self.singleStep))
        self._handle.blockSignals(False)


class QUiLoader:
    """Backs the real `slicer.util.loadUI`."""

    def load(self, file):
        for widget in (ctkCollapsibleButton, ctkSliderWidget):
            sys.modules[widget.__name__] = sys.modules[__name__]
        return Wrapped(uic.loadUi(unwrap(file).fileName()))
