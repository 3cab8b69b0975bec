"""The Segment Editor module: its selection is a stand-in, and its painting is Slicer's own."""

import types

import numpy as np
import slicer
from vtk.util.numpy_support import vtk_to_numpy


class SegmentEditor:
    def __init__(self, leave_module):
        self._leave_module = leave_module
        self._logic = self._node = None
        self.autoShowSourceVolumeNode = True
        widget = types.SimpleNamespace(editor=self)
        slicer.util.selectModule = self._enter
        slicer.util.getModuleWidget = {"SegmentEditor": widget}.__getitem__

    def _enter(self, module_name):
        assert module_name == "SegmentEditor"
        self._leave_module()
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self._node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
        self._logic.SetSegmentEditorNode(self._node)

    def _change_layout_while_painting(self, number):
        slicer.app.layoutManager().setLayout(number)
        self._show_source_volume()

    def _show_source_volume(self):
        if self.autoShowSourceVolumeNode:
            slicer.util.setSliceViewerLayers(background=self._node.GetSourceVolumeNode())

    def setSegmentationNode(self, node):
        self._logic.SetSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self._logic.SetSourceVolumeNode(node)
        self._show_source_volume()

    def setCurrentSegmentID(self, segment_id):
        self._logic.SetCurrentSegmentID(segment_id)

    def _paint(self, where, *, erase=False):
        """Paint the T2w's voxels at an index, with the default of overwriting other segments."""
        logic = self._logic
        logic.UpdateReferenceGeometryImage()
        logic.ResetModifierLabelmapToDefault()
        brush = logic.GetModifierLabelmap()
        voxels = vtk_to_numpy(brush.GetPointData().GetScalars())
        np.reshape(voxels, brush.GetDimensions()[::-1])[where] = 1
        brush.Modified()
        mode = logic.ModificationModeRemove if erase else logic.ModificationModeAdd
        node, segment_id = self._node.GetSegmentationNode(), self._node.GetSelectedSegmentID()
        logic.ModifySegmentByLabelmap(node, segment_id, brush, mode, False, False)
