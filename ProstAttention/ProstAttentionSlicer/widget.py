"""Builds the panel, and keeps it in step with the scene."""

import qt
import slicer
import vtk
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from ProstAttentionSlicer.logic import ProstAttentionLogic
from ProstAttentionSlicer.panel.batch_section import BatchSection
from ProstAttentionSlicer.panel.exam_section import ExamSection
from ProstAttentionSlicer.panel.export_section import ExportSection
from ProstAttentionSlicer.panel.findings_section import FindingsSection
from ProstAttentionSlicer.panel.review_section import ReviewSection
from ProstAttentionSlicer.panel.run_section import RunSection
from ProstAttentionSlicer.panel.section import Panel, explain, show_text
from ProstAttentionSlicer.scene.record import Role
from ProstAttentionSlicer.startup import load_terminology

_SETTLE_MS = 60
_SEGMENT_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved")
_POINT_EVENTS = ("PointPositionDefinedEvent", "PointModifiedEvent", "PointRemovedEvent")


class ProstAttentionWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """The panel shows the scene and holds no result of its own."""

    def __init__(self, parent: qt.QWidget = None) -> None:
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        """Build the panel. Slicer calls this once."""
        ScriptedLoadableModuleWidget.setup(self)
        # A module that is added to a running Slicer has missed the start-up signal.
        load_terminology()
        form = slicer.util.loadUI(self.resourcePath("UI/ProstAttention.ui"))
        self.layout.addWidget(form)
        form.setMRMLScene(slicer.mrmlScene)
        self.ui = slicer.util.childWidgetVariables(form)
        self.logic = ProstAttentionLogic()
        self._is_entered = True
        self._watched: list[tuple[vtk.vtkObject, int]] = []

        self._panel = panel = Panel(self.ui, self.logic)
        panel.request_refresh = self.refresh
        self._exam, self._run, findings = (
            ExamSection(panel),
            RunSection(panel),
            FindingsSection(panel),
        )
        self._review, self._batch = ReviewSection(panel, findings), BatchSection(panel)
        self._sections = (
            self._exam,
            self._run,
            findings,
            self._review,
            ExportSection(panel),
            self._batch,
        )
        # Scene events arrive in bursts, and while nodes are still half built.
        self._settle = qt.QTimer()
        self._settle.setSingleShot(True)
        self._settle.interval = _SETTLE_MS
        self._settle.connect("timeout()", self.refresh)

        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._on_close)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self._on_change)
        show_text(self.ui.errorLabel, "")
        self.refresh()

    def enter(self) -> None:
        """Catch up with what happened in other modules, such as the Segment Editor."""
        self._is_entered = True
        self._review.release_editor()
        self.refresh()

    def exit(self) -> None:
        """Stop following the scene, so that painting elsewhere is not slowed by measuring."""
        self._is_entered = False
        self._review.hold_editor()

    def cleanup(self) -> None:
        """Stop everything before the module is unloaded."""
        self._run.watch.cancel()
        self._batch.watch.cancel()
        self._review.release_editor()
        self._settle.stop()
        self._watch([])
        self.removeObservers()

    def refresh(self) -> None:
        """Make every section show the scene as it now is."""
        panel = self._panel
        if panel.is_refreshing or not self._is_entered or slicer.mrmlScene.IsBatchProcessing():
            return
        panel.is_refreshing = True
        try:
            self._exam.preselect()
            if result := panel.result:
                result.follow_edits()
            self._watch(self._things_to_watch())
            for section in self._sections:
                section.refresh()
        except Exception as error:  # noqa: BLE001
            show_text(self.ui.errorLabel, explain(error))
            for stale in (self.ui.findingsSection, self.ui.reviewSection, self.ui.exportSection):
                stale.visible = False
        finally:
            panel.is_refreshing = False
            self._settle.stop()

    def _things_to_watch(self) -> list[tuple[vtk.vtkObject, int]]:
        selection, result = self.logic.getParameterNode(), self._panel.result
        things = [(selection, vtk.vtkCommand.ModifiedEvent)]
        if result is not None:
            things.append((result.record.node, vtk.vtkCommand.ModifiedEvent))
            for node in filter(None, (result.gland_node, result.lesions_node)):
                things += [(node, getattr(slicer.vtkSegmentation, one)) for one in _SEGMENT_EVENTS]
            if points := result.record[Role.POINTS]:
                things += [(points, getattr(points, one)) for one in _POINT_EVENTS]
        return things

    def _watch(self, things: list[tuple[vtk.vtkObject, int]]) -> None:
        if things != self._watched:
            for thing, event in self._watched:
                self.removeObserver(thing, event, self._on_change)
            for thing, event in things:
                self.addObserver(thing, event, self._on_change)
            self._watched = things

    def _on_change(self, _caller: object, _event: object) -> None:
        self._settle.start()

    def _on_close(self, _caller: object, _event: object) -> None:
        self._run.watch.cancel()
        self._exam.forget()
        self._review.release_editor()
        self._watch([])
        show_text(self.ui.errorLabel, "")
        self.ui.examSection.collapsed = False
