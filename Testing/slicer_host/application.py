"""Assembles what desktop Slicer has ready before it loads a module."""

import os
import site
import sys
import types
from pathlib import Path

import slicer
import vtk
from PyQt5.QtCore import QObject, QSettings, pyqtSignal

from slicer_host import dicomlib, main_window, packaging, pythonqt, scripted_module, widgets
from slicer_host.views import LayoutManager

_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
}


class Application(QObject):
    startupCompleted = pyqtSignal()

    def __init__(self, logic):
        super().__init__()
        self._logic, self._layout_manager = logic, None

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layout_manager

    def processEvents(self):
        pythonqt.application.processEvents()

    def topLevelWidgets(self):
        return pythonqt.application.topLevelWidgets()

    def testingEnabled(self):
        return True

    def _create_main_window(self):
        """Slicer does this after it has created the modules, and before start-up is completed."""
        self._layout_manager = LayoutManager(self._logic)
        return main_window.MainWindow(self._layout_manager)


def start(folder: Path):
    """Start the application once for each process, keeping its files in `folder`."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    logic = slicer.vtkSlicerApplicationLogic()
    logic.SetTemporaryPath(str(folder))
    logic.SetMRMLScene(scene)
    logic.SetSliceLogics(vtk.vtkCollection())
    logic.SetViewLogics(vtk.vtkCollection())
    _enable_scene_bundles(scene, folder)
    scene.AddNode(slicer.vtkMRMLCrosshairNode())
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_hierarchy_item)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)

    slicer.modules = types.SimpleNamespace(sampledata=None, sampleDataSources={})
    for name, class_name in _LOGICS.items():
        module_logic = getattr(slicer, class_name)()
        module_logic.SetMRMLApplicationLogic(logic)
        module_logic.SetMRMLScene(scene)
        logic.SetModuleLogic(name, module_logic)
        setattr(
            slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda it=module_logic: it)
        )

    pythonqt.application.setOrganizationName("host")
    QSettings.setDefaultFormat(QSettings.IniFormat)
    QSettings.setPath(QSettings.IniFormat, QSettings.UserScope, str(folder))
    application = Application(logic)
    slicer.app = pythonqt.Wrapped(application)
    _provide_python_modules()
    _provide_python_slicer(folder)
    return application


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_hierarchy_item(scene, _event, node):
    """Do what qSlicerSubjectHierarchyPluginLogic does."""
    if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
        tree = scene.GetSubjectHierarchyNode()
        if item := tree.GetItemByDataNode(node):
            tree.RemoveItem(item, False, False)


def _enable_scene_bundles(scene, folder):
    cache, transfers = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(folder / "cache"))
    transfers.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(transfers)


def _provide_python_modules():
    qt = sys.modules["qt"] = pythonqt.build_qt_module()
    qt.QUiLoader = widgets.QUiLoader
    sys.modules["SampleData"] = main_window
    sys.modules["DICOMLib"] = dicomlib
    i18n = types.ModuleType("slicer.i18n")
    i18n.tr, i18n.translate = (lambda text: text), (lambda _context, text: text)
    modules = {"i18n": i18n, "packaging": packaging, "ScriptedLoadableModule": scripted_module}
    for name, module in modules.items():
        sys.modules[f"slicer.{name}"] = module
        setattr(slicer, name, module)


def _provide_python_slicer(folder):
    """Add a launcher like Slicer's.

    Its child cannot see this project, and one that is killed gives status 1 and no traceback.
    """
    launcher = folder / "PythonSlicer"
    packages = os.pathsep.join(site.getsitepackages())
    # -S skips the .pth file through which an editable install would be found.
    launcher.write_text(
        f'#!/bin/sh\nPYTHONPATH="{packages}" "{sys.executable}" -S "$@"\n'
        'status=$?\n[ "$status" -gt 128 ] && exit 1\nexit "$status"\n'
    )
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
