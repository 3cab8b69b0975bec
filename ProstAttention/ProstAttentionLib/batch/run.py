"""One batch, from a cohort to its result folders and tables."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from ProstAttentionLib.batch.folder_names import folder_names
from ProstAttentionLib.batch.one_exam import Settings
from ProstAttentionLib.batch.status import Status
from ProstAttentionLib.batch.tables import INDEX_NAME, write_index, write_tables
from ProstAttentionLib.batch.workers import process_all
from ProstAttentionLib.cohort.case import Member
from ProstAttentionLib.cohort.discovery import list_members
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.files.atomic.locks import locked
from ProstAttentionLib.model.network.backends import check_runnable
from ProstAttentionLib.output.exports import check_export_names
from ProstAttentionLib.processes import usable_cores

_LOCK_NAME = ".batch.lock"
_BUSY = "Another batch is running into this output folder; wait for it, or choose another folder."
_MOST_JOBS_UNASKED = 4
_SECONDS_BETWEEN_INDEXES = 2


@dataclass(frozen=True)
class Progress:
    """How far a batch has come, when an exam has just ended."""

    latest: Status
    ended: int
    total: int
    seconds_left: float | None
    """None until an exam has needed analysing."""


@dataclass(frozen=True)
class Outcome:
    """What became of a batch."""

    exams: tuple[Status, ...]
    """In the cohort's order."""
    table_problem: str
    """Why a table is out of date, if one is."""


def run_batch(
    cohort: Path,
    output: Path,
    settings: Settings,
    jobs: int | None = None,
    report: Callable[[Progress], None] = lambda _progress: None,
) -> Outcome:
    """Bring every exam's result up to date."""
    members = batch_members(cohort, output)
    if jobs is not None and jobs < 1:
        raise InputError("The number of jobs must be 1 or more.")
    check_export_names(settings.exports)
    settings.model.manifest.calibration.choose(settings.fp_per_patient, settings.threshold)
    check_runnable(settings.model, settings.backend, settings.device)
    output.mkdir(parents=True, exist_ok=True)
    with locked(output / _LOCK_NAME, _BUSY):
        return _run(members, output, settings, jobs, report)


def _run(
    members: Sequence[Member],
    output: Path,
    settings: Settings,
    jobs: int | None,
    report: Callable[[Progress], None],
) -> Outcome:
    names = folder_names([member.id for member in members])
    statuses = {one.id: Status(one.id, names[one.id]) for one in members}
    # At once, so that after a kill no earlier table speaks for results that are being replaced.
    write_tables(output, statuses.values())

    tasks = [(member, statuses[member.id]) for member in members]
    jobs = min(jobs or min(usable_cores(), _MOST_JOBS_UNASKED), len(tasks))
    previous, indexed, spent, analysed = time.monotonic(), 0.0, 0.0, 0
    try:
        with closing(process_all(tasks, output, settings, jobs)) as results:
            for ended, status in enumerate(results, start=1):
                statuses[status.id], now = status, time.monotonic()
                # Exams that were done already end at once, and say nothing of the time left.
                spent += now - previous if status.analysed else 0
                previous, analysed = now, analysed + status.analysed
                left = spent / analysed * (len(tasks) - ended) if analysed else None
                if now - indexed > _SECONDS_BETWEEN_INDEXES:
                    # Windows cannot replace it while the panel reads it; the next write will do.
                    with suppress(PermissionError):
                        write_index(output, statuses.values())
                    indexed = now
                report(Progress(status, ended, len(tasks), left))
    finally:
        problem = write_tables(output, statuses.values(), members)
    return Outcome(tuple(statuses.values()), problem)


def batch_members(cohort: Path, output: Path) -> list[Member]:
    """List a cohort's exams, without any batch's output folder that lies among them."""
    if output.is_file():
        raise InputError("The output path is a file; choose a folder.")
    place = output.resolve()
    members = [
        member
        for member in list_members(cohort)
        if member.t2w.resolve() != place and not (member.t2w / INDEX_NAME).exists()
    ]
    if not members:
        raise InputError("The cohort holds no exams beside the output folder; give another.")
    images = (member.t2w.resolve() for member in members if not member.problem)
    if any(place in image.parents or image in place.parents for image in images):
        raise InputError(
            "The output folder holds the exams, or lies inside one; choose another folder."
        )
    return members
