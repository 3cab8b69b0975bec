"""Stand-ins for the Slicer and CTK widgets that the module's form uses."""

import io
import sys
import types
from xml.etree import ElementTree

from PyQt5 import uic
from PyQt5.QtCore import QObject, Qt, pyqtProperty, pyqtSignal
from PyQt5.QtWidgets import (
    QComboBox,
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


class qMRMLWidget(QWidget):
    _scene_receivers = ()

    def setMRMLScene(self, scene):
        for name in self._scene_receivers:
            self.findChild(QWidget, name).setMRMLScene(scene)


class qMRMLSortFilterProxyModel(QObject):
    _hidden = ()

    def _hide(self, node_ids):
        self._hidden = node_ids
        self.parent()._follow_scene()

    hiddenNodeIDs = pyqtProperty("QStringList", lambda self: list(self._hidden), _hide)


class qMRMLNodeComboBox(QWidget):
    _changed, _activated = pyqtSignal(object), pyqtSignal(object)
    VTK_SIGNALS = types.MappingProxyType(
        {
            "currentNodeChanged(vtkMRMLNode*)": "_changed",
            "nodeActivated(vtkMRMLNode*)": "_activated",
        }
    )
    nodeTypes = _stored(locals(), "nodeTypes", "QStringList", ())
    showChildNodeTypes = _stored(locals(), "showChildNodeTypes", bool, True)
    noneEnabled = _stored(locals(), "noneEnabled", bool, False)
    addEnabled = _stored(locals(), "addEnabled", bool, True)
    removeEnabled = _stored(locals(), "removeEnabled", bool, True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene = self._announced = None
        self._box = QComboBox()
        self._box.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._box.currentIndexChanged.connect(self._announce)
        self._box.activated.connect(lambda: self._activated.emit(self.currentNode()))
        self._filter = qMRMLSortFilterProxyModel(self)
        _fill(self, self._box)

    def sortFilterProxyModel(self):
        return self._filter

    def setMRMLScene(self, scene):
        self._scene = scene
        if self.noneEnabled:
            self._box.addItem("None", "")
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            scene.AddObserver(event, self._follow_scene)
        scene.AddObserver(scene.EndBatchProcessEvent, self._rebuild)
        self._follow_scene()

    def currentNode(self):
        node_id = self._box.currentData()
        return self._scene.GetNodeByID(node_id) if node_id else None

    def setCurrentNode(self, node):
        self._box.setCurrentIndex(max(0, self._box.findData(node.GetID() if node else "")))

    def _rebuild(self, *_):
        """Drop every row, and with them the selection, once batch processing is over."""
        self._box.setCurrentIndex(0)
        while self._box.count() > self.noneEnabled:
            self._box.removeItem(self._box.count() - 1)
        self._follow_scene()

    def _follow_scene(self, *_):
        if self._scene.IsBatchProcessing():
            return
        listed = {
            node.GetID(): node.GetName() for node in self._scene.GetNodes() if self._lists(node)
        }
        # As in Slicer, removing the current node moves the selection to its neighbour.
        for row in reversed(range(self._box.count())):
            if self._box.itemData(row) and self._box.itemData(row) not in listed:
                self._box.removeItem(row)
        for node_id, name in listed.items():
            if self._box.findData(node_id) < 0:
                self._box.addItem(name, node_id)

    def _lists(self, node):
        fits = (
            any(map(node.IsA, self.nodeTypes))
            if self.showChildNodeTypes
            else (node.GetClassName() in self.nodeTypes)
        )
        return fits and not node.GetHideFromEditors() and node.GetID() not in self._filter._hidden

    def _announce(self):
        if self.currentNode() is not self._announced:
            self._announced = self.currentNode()
            self._changed.emit(self._announced)


class ctkCollapsibleButton(QGroupBox):
    _collapsed = False

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setSizePolicy(QSizePolicy.Minimum, QSizePolicy.Preferred)

    def setText(self, text):
        self.setTitle(text)

    def setCollapsed(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(22 if collapsed else 16777215)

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
    """Backs the real `slicer.util.loadUI`. Only widgets that the form wires up get the scene."""

    def load(self, file):
        for widget in (qMRMLWidget, qMRMLNodeComboBox, ctkCollapsibleButton, ctkSliderWidget):
            sys.modules[widget.__name__] = sys.modules[__name__]
        form = ElementTree.parse(unwrap(file).fileName()).getroot()
        connections = form.find("connections")
        assert {one.findtext("slot") for one in connections} == {"setMRMLScene(vtkMRMLScene*)"}
        receivers = [one.findtext("receiver") for one in connections]
        connections.clear()
        widget = uic.loadUi(io.BytesIO(ElementTree.tostring(form)), qMRMLWidget())
        widget._scene_receivers = receivers
        return Wrapped(widget)
