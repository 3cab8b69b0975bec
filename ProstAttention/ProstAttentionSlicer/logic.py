"""Everything that the panel does, for Slicer's console and for headless scripts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ProstAttentionLib.batch.reviewing import find_exam
from ProstAttentionLib.batch.status import ExamStatus
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.exam import SIMULATED_KEY
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.network import Device
from ProstAttentionLib.output.result_folder import load_result
from ProstAttentionLib.reading.dicom.identity import check_one_study
from ProstAttentionLib.reading.dicom.series import Listing
from ProstAttentionLib.reading.dicom.study import list_study
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.reading.standardise import to_exam
from ProstAttentionLib.simulation.simulated_exam import simulate_exam
from ProstAttentionSlicer.display import appearance as display
from ProstAttentionSlicer.display import reading_layout, views
from ProstAttentionSlicer.display.aligned_volumes import show_aligned
from ProstAttentionSlicer.running import packages
from ProstAttentionSlicer.running.job import AnalysisJob, BatchJob
from ProstAttentionSlicer.running.process import Launch, PythonSlicer
from ProstAttentionSlicer.scene.dicom_links import keep_numbering, series_of
from ProstAttentionSlicer.scene.earlier_scenes import without_descriptions
from ProstAttentionSlicer.scene.exam import check_against_file, image_pair
from ProstAttentionSlicer.scene.record import Record, Role
from ProstAttentionSlicer.scene.result import SceneResult
from ProstAttentionSlicer.scene.result_nodes import build_surfaces
from ProstAttentionSlicer.scene.studies import OpenedStudy, link_case, load_case, load_study
from ProstAttentionSlicer.scene.volumes import VolumeNode, add_volume, world_image


@dataclass(frozen=True)
class Run:
    """An analysis under way."""

    job: AnalysisJob
    t2w: VolumeNode
    adc: VolumeNode
    pair: ImagePair
    model: Path | str | None


class ProstAttentionLogic(ScriptedLoadableModuleLogic):
    """Raises `InputError` for anything that a user can put right."""

    def __init__(self, launch: Launch = PythonSlicer) -> None:
        super().__init__()
        self.launch = launch
        self._latest: SceneResult | None = None

    def run(
        self,
        t2w: VolumeNode,
        adc: VolumeNode,
        *,
        fp_per_patient: float | None = None,
        model: Path | str | None = None,
        device: Device | str = Device.AUTO,
    ) -> SceneResult:
        """Analyse two volumes, show the result, and return it. This waits until it is done."""
        result = self.finish(self.start(t2w, adc, model=model, device=device))
        if fp_per_patient is not None:
            result.set_operating_point(fp_per_patient)
        return result

    def start(
        self,
        t2w: VolumeNode,
        adc: VolumeNode,
        *,
        model: Path | str | None = None,
        device: Device | str = Device.AUTO,
    ) -> Run:
        """Start an analysis and return at once. Poll or cancel it through its `job`."""
        pair = image_pair(t2w, adc)
        _ensure_packages(device)
        check_against_file(t2w, "T2w")
        check_against_file(adc, "ADC")
        job = AnalysisJob(self.launch, pair, model=model and _absolute(model), device=device)
        return Run(job, t2w, adc, pair, model)

    def finish(self, run: Run, *, with_surfaces: bool = True) -> SceneResult:
        """Wait for an analysis, put its result into the scene, and show it."""
        fresh = run.job.result()
        if not all(slicer.mrmlScene.IsNodePresent(volume) for volume in (run.t2w, run.adc)):
            raise InputError("A volume was removed during the analysis; choose both and run again.")
        if Grid.of(world_image(run.t2w)) != Grid.of(run.pair.t2w):
            raise InputError("The T2w was moved during the analysis; run again.")
        findings = fresh.findings
        earlier = self.result_for(run.t2w)
        if earlier is not None:
            before = earlier.record.findings
            findings = findings.at(before.operating_point.fp_per_patient)
            if before.calibration == findings.calibration:
                findings = replace(findings, operating_point=before.operating_point)
        result = self._latest = SceneResult(Record.of(run.t2w) or Record.add(run.t2w))
        result.record.set_model(run.model)
        result.take(replace(fresh, findings=findings), run.adc)
        if run.pair.source is not None:
            keep_numbering(run.t2w)
        if with_surfaces:
            build_surfaces(result.record)
        self.select(run.t2w, run.adc)
        self.show_t2w()
        _centre_on_first_lesion(result)
        return result

    def batch(
        self,
        cohort: Path | str,
        output: Path | str,
        **options: Any,  # noqa: ANN401
    ) -> tuple[ExamStatus, ...]:
        """Analyse a cohort, wait, and return what became of each exam. The scene is not touched."""
        return self.start_batch(cohort, output, **options).result()

    def start_batch(
        self,
        cohort: Path | str,
        output: Path | str,
        *,
        fp_per_patient: float | None = None,
        exports: Collection[str] = (),
        model: Path | str | None = None,
        device: Device | str = Device.AUTO,
    ) -> BatchJob:
        """Start a batch and return at once."""
        _ensure_packages(device, exports)
        rate = [] if fp_per_patient is None else [f"--fp-per-patient={fp_per_patient:.6f}"]
        folder = [f"--model={_absolute(model)}"] if model else []
        options = [*rate, *folder, f"--device={device}"]
        return BatchJob(self.launch, _absolute(cohort), _absolute(output), exports, options)

    def open_batch_exam(
        self,
        cohort: Path | str,
        output: Path | str,
        exam_id: str,
        *,
        model: Path | str | None = None,
    ) -> SceneResult:
        """Show a batch's finished exam for review, as it is in the scene if it is there."""
        packages.ensure()
        case, origin = find_exam(_absolute(cohort), _absolute(output), exam_id)
        for record in Record.all():
            # A scene of an earlier session knows its batch's result by the digest alone.
            is_it = record.batch_digest == origin.digest and record.origin in (origin, None)
            if is_it and (result := self.result_for(record[Role.T2W])):
                if record.origin is None:
                    link_case(case, record[Role.T2W])
                    record.origin = origin
                self.select(record[Role.T2W], record[Role.ADC], record[Role.DWI])
                break
        else:
            stored = load_result(origin.folder, lambda: to_exam(case.read_images()))
            stored = replace(stored, findings=without_descriptions(stored.findings))
            opened = load_case(case)
            if stored.findings.simulated:
                opened.t2w.SetAttribute(SIMULATED_KEY, "true")
            result = self._latest = SceneResult(Record.add(opened.t2w))
            result.record.origin = origin
            result.record.set_model(model)
            result.take(stored, opened.adc)
            build_surfaces(result.record)
            self.select(opened.t2w, opened.adc, opened.dwi)
        self.show_reading_layout()
        _centre_on_first_lesion(result)
        return result

    def result_for(self, t2w: VolumeNode | None) -> SceneResult | None:
        """Return the result that the scene holds for a T2w, if any."""
        record = Record.of(t2w)
        if record is None or not record.is_filled:
            return None
        if self._latest is None or self._latest.record.node is not record.node:
            self._latest = SceneResult(record)
        return self._latest

    def open_study(
        self,
        study: Path | str | Listing,
        *,
        t2w_series: int | None = None,
        adc_series: int | None = None,
    ) -> OpenedStudy:
        """Load and select the T2w, ADC and highest-b DWI of a study's folder, zip or DICOMDIR."""
        listing = study if isinstance(study, Listing) else list_study(Path(study).expanduser())
        opened = load_study(listing, t2w_series, adc_series)
        self.select(opened.t2w, opened.adc, opened.dwi)
        return opened

    def load_simulated_exam(self) -> tuple[VolumeNode, VolumeNode]:
        """Add and select the T2w and ADC of a phantom."""
        exam = simulate_exam()
        t2w, adc = add_volume(exam.t2w, "Simulated T2w"), add_volume(exam.adc, "Simulated ADC")
        t2w.SetAttribute(SIMULATED_KEY, "true")
        self.select(t2w, adc)
        return t2w, adc

    def select(
        self, t2w: VolumeNode | None, adc: VolumeNode | None, dwi: VolumeNode | None = None
    ) -> None:
        """Make an exam the one that the panel shows. A new T2w drops the earlier exam's DWI."""
        selection = self.getParameterNode()
        dwi = dwi or (self.selected("DWI") if t2w is self.selected("T2w") else None)
        with slicer.util.NodeModify(selection):
            for role, volume in (("T2w", t2w), ("ADC", adc), ("DWI", dwi)):
                selection.SetNodeReferenceID(role, volume.GetID() if volume else None)
        display.show_only(Record.of(t2w))

    def selected(self, role: str) -> VolumeNode | None:
        """Return the selected `T2w`, `ADC` or `DWI`."""
        return self.getParameterNode().GetNodeReference(role)

    def show_reading_layout(self) -> None:
        """Show the selected exam in the reading layout."""
        t2w, adc, dwi = map(self.selected, ("T2w", "ADC", "DWI"))
        if t2w is None or adc is None:
            raise InputError("The reading layout needs a T2w and an ADC; choose both.")
        series = [one for one in map(series_of, (t2w, adc, dwi)) if one]
        check_one_study(series, "The selected volumes", "choose volumes of one exam")
        centre = self._centre_mm(t2w)
        reading_layout.show(t2w, adc, dwi, centre)
        views.frame_in_3d(centre)
        if (result := self.result_for(t2w)) and result.record[Role.ADC] is adc:
            result.record[Role.DWI] = dwi
            result.follow_edits()
            show_aligned(result.record)
        display.show_only(Record.of(t2w))

    def show_t2w(self) -> None:
        """Put the selected exam in the views as they are."""
        t2w = self.selected("T2w")
        if reading_layout.is_active() and t2w and self.selected("ADC"):
            self.show_reading_layout()
        elif t2w:
            centre = self._centre_mm(t2w)
            for logic in views.slice_logics():
                views.show_in_view(logic, t2w, t2w)
            views.centre_on(centre)
            views.frame_in_3d(centre)

    def _centre_mm(self, t2w: VolumeNode) -> tuple[float, ...]:
        result = self.result_for(t2w)
        centre = result.gland_centre_mm() if result else None
        return centre or tuple(Grid.of(world_image(t2w)).middle_voxel_mm)


def _ensure_packages(device: Device | str, exports: Collection[str] = ()) -> None:
    if Device(device) is Device.CUDA:
        packages.offer_gpu()
    packages.ensure(exports)


def _centre_on_first_lesion(result: SceneResult) -> None:
    if listed := display.listed_lesions(result.record):
        result.centre_on(listed[0].id)


def _absolute(path: Path | str) -> Path:
    return Path(path).expanduser().absolute()
