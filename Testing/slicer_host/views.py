"""Slicer's real slice and 3D views, rendered off screen, and a layout manager for them."""

from xml.etree import ElementTree

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

SIZE = (480, 480)
_FOUR_UP = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
_MANAGERS = {
    slicer.vtkMRMLSliceViewDisplayableManagerFactory: (
        "vtkMRMLSegmentationsDisplayableManager2D",
        "vtkMRMLMarkupsDisplayableManager",
        "vtkMRMLColorLegendDisplayableManager",
    ),
    slicer.vtkMRMLThreeDViewDisplayableManagerFactory: (
        "vtkMRMLCameraDisplayableManager",
        "vtkMRMLViewDisplayableManager",
        "vtkMRMLSegmentationsDisplayableManager3D",
    ),
}


class View:
    def __init__(self, node, application_logic):
        self.node, self.is_slice = node, node.IsA("vtkMRMLSliceNode")
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*SIZE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        if self.is_slice:
            self._add_slice_pipeline(application_logic)
        node.SetMappedInLayout(1)
        factory = list(_MANAGERS)[0 if self.is_slice else 1].GetInstance()
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)
        # Without a widget around it, a view would draw no segmentation that has been imported.
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, self._redraw, -1)

    def _redraw(self, *_):
        self.node.Modified()

    def _add_slice_pipeline(self, application_logic):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.logic.SetSliceNode(self.node)
        self.logic.ResizeSliceNode(*SIZE)
        application_logic.GetSliceLogics().AddItem(self.logic)
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self.picture = vtk.vtkActor2D()
        self.picture.SetMapper(vtk.vtkImageMapper())
        self.picture.GetMapper().SetColorWindow(255)
        self.picture.GetMapper().SetColorLevel(127.5)
        self.picture.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self.picture)

    def pixels(self):
        """Render, and return RGB with the top row first."""
        if self.is_slice:
            source = self.logic.GetImageDataConnection()
            self.picture.GetMapper().SetInputConnection(source)
            self.picture.SetVisibility(source is not None)
        self.window.Render()
        capture = vtk.vtkWindowToImageFilter()
        capture.SetInput(self.window)
        capture.ReadFrontBufferOff()
        capture.Update()
        flat = vtk_to_numpy(capture.GetOutput().GetPointData().GetScalars())
        return np.ascontiguousarray(flat.reshape(SIZE[1], SIZE[0], 3)[::-1])


class LayoutManager:
    """qSlicerLayoutManager. Slicer's own layout logic creates the view nodes."""

    def __init__(self, application_logic):
        self._application_logic, self._views = application_logic, {}
        self._on_change = lambda _number: None
        for factory, names in _MANAGERS.items():
            factory.GetInstance().SetMRMLApplicationLogic(application_logic)
            for name in names:
                factory.GetInstance().RegisterDisplayableManager(name)
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self.setLayout(_FOUR_UP)

    @property
    def layout(self):
        return self._logic.GetLayoutNode().GetViewArrangement()

    def layoutLogic(self):
        return self._logic

    def setLayout(self, number):
        node = self._logic.GetLayoutNode()
        before, is_known = self.layout, node.IsLayoutDescription(number)
        node.SetViewArrangement(number if is_known else node.SlicerLayoutConventionalView)
        self._visible_views()
        if self.layout != before:
            self._on_change(self.layout)

    def _visible_views(self):
        description = self._logic.GetLayoutNode().GetLayoutDescription(self.layout)
        shown = {}
        for entry in ElementTree.fromstring(description).iter("view"):
            name = entry.get("singletontag")
            if name not in self._views:
                node = slicer.mrmlScene.GetSingletonNode(name, entry.get("class"))
                self._views[name] = View(node, self._application_logic)
            shown[name] = self._views[name]
        return shown
