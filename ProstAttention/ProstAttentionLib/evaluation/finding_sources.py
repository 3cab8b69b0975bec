"""Gathers labelled findings from a findings folder, or from a cohort through the analysis."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ProstAttentionLib.analysis import analyze
from ProstAttentionLib.anatomy import Anatomy
from ProstAttentionLib.classifier import Question, Scale
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.cohort.finding import Finding, Labels
from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.cohort.patches import is_findings_folder, read_patches
from ProstAttentionLib.cohort.points import MarkedPoint
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.comparison import Truth, compare
from ProstAttentionLib.evaluation.outcomes import TrueLesion
from ProstAttentionLib.evaluation.stress import SHIFTS_MM
from ProstAttentionLib.exam import NO_SHIFT, Exam
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.model import Model
from ProstAttentionLib.network.backends import check_runnable
from ProstAttentionLib.preprocessing import adc_on
from ProstAttentionLib.radiomics.on_exam import lesion_radiomics
from ProstAttentionLib.regions import Voxels, regions
from ProstAttentionLib.result import Result
from ProstAttentionLib.second_opinion.cutout import disc_at, lesion_cutout


@dataclass(frozen=True)
class Source:
    """Where findings come from. In a cohort they are, by default, the model's candidates."""

    path: Path
    model: Model
    points: Mapping[str, Sequence[MarkedPoint]] = field(default_factory=dict)
    outlined: bool = False
    """Take the cohort's own lesion outlines, of which grade group 1 is the negative class."""
    device: str = "auto"

    @property
    def is_patches(self) -> bool:
        """Whether the findings are ranks without outlines."""
        return is_findings_folder(self.path)

    def findings(self, scale: Scale, report: Callable[[str], None]) -> list[Finding]:
        """Return every finding of which something is known."""
        if self.is_patches:
            if scale is Scale.PHYSICAL:
                raise InputError(
                    "A findings folder holds ranks, and this classifier needs physical values; "
                    "give a cohort of exams, or choose a scale of ranks."
                )
            return read_patches(self.path)
        members = [one for one in read_cohort(self.path) if self._has_labels(one)]
        check_runnable(self.model, "onnx", self.device)
        findings: list[Finding] = []
        for place, member in enumerate(members, start=1):
            report(f"Analysing exam {place} of {len(members)}")
            try:
                findings += self._of_exam(member, scale)
            except InputError as error:
                report(f"{member.id} is left out. {error}")
        return findings

    def _has_labels(self, member: Member) -> bool:
        return member.id in self.points if self.points else member.lesions is not None

    def _of_exam(self, member: Member, scale: Scale) -> Iterator[Finding]:
        result = analyze(member.read_images(), model=self.model, device=self.device)
        if result.exam is None or result.exam.simulated:
            raise InputError("It is simulated, and simulated exams never count as accuracy.")
        exam, grid = result.exam, Grid.of(result.exam.t2w)
        if self.points or self.outlined:
            exam = replace(exam, adc_shift_mm=NO_SHIFT)
        anatomy = Anatomy(grid, grid.labels(result.gland) > 0, None, adc_on(exam, grid))
        for voxels, labels in self._spots(member, result, grid):
            radiomics = lesion_radiomics(voxels, exam, anatomy) if len(voxels) else None
            if labels and radiomics is not None:
                cutout = lesion_cutout(voxels, exam, anatomy, scale, radiomics)
                shifted = tuple(lesion_radiomics(voxels, one, anatomy) for one in _shifted(exam))
                yield Finding(member.patient, cutout, labels, exam.fingerprint, shifted)

    def _spots(self, member: Member, result: Result, grid: Grid) -> list[tuple[Voxels, Labels]]:
        if self.points:
            return [(disc_at(p.position_lps_mm, grid), p.labels) for p in self.points[member.id]]
        truth = Truth(member.read_reference(), grid)
        if self.outlined:
            return [(voxels, _labels(truth.lesions[n - 1])) for n, voxels in regions(truth.index)]
        rest_is_benign = compare(member, truth, None).lesions is not None
        spots = []
        for _, voxels in regions(grid.labels(result.candidates)):
            found = truth.detection(voxels, 0.0, None)
            if found.hits:
                spots.append(
                    (
                        voxels,
                        _labels(truth.lesions[max(found.hits, key=found.overlaps.__getitem__)]),
                    )
                )
            elif rest_is_benign and not found.unscored:
                spots.append((voxels, {Question.SIGNIFICANCE: 0}))
        return spots


def _labels(lesion: TrueLesion) -> Labels:
    graded = {} if lesion.gleason is None else {Question.GLEASON: lesion.gleason.rank}
    return {Question.SIGNIFICANCE: int(lesion.significant), **graded}


def _shifted(exam: Exam) -> Iterator[Exam]:
    for step in SHIFTS_MM:
        moved = Grid.of(exam.adc).axes[:, :2] @ step + exam.adc_shift_mm
        yield replace(exam, adc_shift_mm=tuple(moved.tolist()))
