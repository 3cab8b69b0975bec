"""Brings one exam's result folder up to date, without ever overwriting a reader's work."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from ProstAttentionLib import __version__
from ProstAttentionLib.analysis import analyze
from ProstAttentionLib.batch.receipt import Receipt, folder_digests, images_digest, read_receipt
from ProstAttentionLib.batch.status import State, Status
from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.errors import InputError, file_problem
from ProstAttentionLib.exports import check_exports
from ProstAttentionLib.model import Model
from ProstAttentionLib.storage.result_folder import (
    RESULT_NAME,
    load_result,
    read_findings,
    staged_result,
    write_result,
)
from ProstAttentionLib.typed_numbers import parse_number


@dataclass(frozen=True)
class Settings:
    """How every exam is analysed and saved."""

    model: Model
    fp_per_patient: float | None = None
    threshold: float | None = None
    exports: tuple[str, ...] = ()
    name_patient: bool = True
    backend: str = "onnx"
    device: str = "auto"

    def digest(self, psa: float | None) -> str:
        """Identify all that decides a result's content. Where the networks run does not."""
        manifest = self.model.manifest
        point = manifest.calibration.choose(self.fp_per_patient, self.threshold)
        facts = (__version__, manifest, point, sorted(set(self.exports)), self.name_patient, psa)
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def process(member: Member, waiting: Status, output: Path, settings: Settings) -> Status:
    """Analyse an exam if it needs it. Any failure is the exam's alone."""
    try:
        return _process(member, waiting, output / waiting.folder, settings)
    except InputError as error:
        cause = str(error)
    except OSError as error:
        cause = file_problem(error)
    except Exception as error:  # noqa: BLE001
        # Another library's message may quote a path or a DICOM attribute.
        cause = f"The analysis stopped with {type(error).__name__}; run this exam alone to see why."
    return replace(waiting, state=State.FAILED, message=cause)


def _process(member: Member, waiting: Status, folder: Path, settings: Settings) -> Status:
    if member.problem:
        raise InputError(member.problem)
    psa = None if member.psa is None else parse_number(member.psa)
    wanted = Receipt(images_digest(member), settings.digest(psa), {}, settings.name_patient)
    receipt = read_receipt(folder)
    if _has_readers_work(folder, receipt):
        return _as_reviewed(waiting, folder, receipt, wanted)
    if receipt is not None and replace(receipt, files={}) == wanted and not receipt.missing(folder):
        return replace(waiting, state=State.DONE)

    result = analyze(
        member.read_images(),
        fp_per_patient=settings.fp_per_patient,
        threshold=settings.threshold,
        psa=psa,
        model=settings.model,
        backend=settings.backend,
        device=settings.device,
    )
    check_exports(settings.exports, result.exam)
    with staged_result(folder) as draft:
        write_result(result, draft, settings.exports, name_patient=settings.name_patient)
        replace(wanted, files=folder_digests(draft)).write(draft)
        if _has_readers_work(folder, read_receipt(folder)):
            raise InputError("A reader saved this result meanwhile, so it is kept; run again.")
    return replace(waiting, state=State.DONE, analysed=True)


def _has_readers_work(folder: Path, receipt: Receipt | None) -> bool:
    """Look for a review, and for a file that was edited in another program."""
    index = folder / RESULT_NAME
    if not index.is_file() or not index.stat().st_size:
        return False
    if receipt is None:
        return read_findings(folder).has_readers_work
    return receipt.reviewed or bool(receipt.edited(folder))


def _as_reviewed(waiting: Status, folder: Path, receipt: Receipt | None, wanted: Receipt) -> Status:
    try:
        load_result(folder)
    except InputError as error:
        raise InputError(
            "The stored result was changed and is now damaged; delete its folder to redo it."
        ) from error
    if receipt is not None and receipt.images != wanted.images:
        raise InputError(
            "The images changed after a reader edited this result, which is kept; "
            "move its folder away to analyse the new images."
        )
    cautions = []
    if receipt is not None and (edited := receipt.edited(folder)):
        cautions.append(f"Edited elsewhere: {', '.join(edited)}.")
    if receipt is not None and receipt.settings != wanted.settings:
        cautions.append("It was made with another model or other settings, and is kept.")
    return replace(waiting, state=State.REVIEWED, message=" ".join(cautions))
