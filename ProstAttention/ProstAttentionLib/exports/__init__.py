"""The optional files of a result folder. Each writer is imported only when it is asked for."""

from collections.abc import Collection
from pathlib import Path

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.exam import Exam
from ProstAttentionLib.result import Result

EXPORT_FILES = {
    "report": "report.html",
    "seg": "seg.dcm",
    "rtstruct": "rtstruct.dcm",
    "sr": "sr.dcm",
    "targets": "targets.mrk.json",
    "features": "features.csv",
}
DICOM_EXPORTS = frozenset({"seg", "rtstruct", "sr"})


def check_export_names(exports: Collection[str]) -> None:
    """Refuse an export that does not exist."""
    if unknown := sorted(set(exports) - set(EXPORT_FILES)):
        raise InputError(
            f"There is no export {unknown[0]!r}; choose from {','.join(EXPORT_FILES)}."
        )


def check_exports(exports: Collection[str], exam: Exam | None) -> None:
    """Refuse an export that cannot be made from this exam, saying why."""
    check_export_names(exports)
    needs_dicom = sorted(DICOM_EXPORTS.intersection(exports))
    if exam is None and (needs_dicom or "report" in exports):
        raise InputError("This export needs the exam's images; analyse the exam again.")
    if needs_dicom and exam is not None and exam.source is None:
        raise InputError(
            f"The {needs_dicom[0]} export must reference the T2w's DICOM images, and this T2w did "
            "not come from DICOM or has been moved; start from the DICOM study, or leave it out."
        )


def write_exports(
    result: Result, exports: Collection[str], folder: Path, *, name_patient: bool
) -> None:
    """Write checked exports into a folder."""
    paths = {name: folder / file_name for name, file_name in EXPORT_FILES.items()}
    if "targets" in exports:
        from ProstAttentionLib.exports.targets import write_targets

        write_targets(result.findings, paths["targets"])
    if "features" in exports:
        from ProstAttentionLib.exports.lesion_table import write_lesion_table

        write_lesion_table(result.findings, paths["features"])
    if "report" in exports:
        from ProstAttentionLib.exports.report import render_report

        paths["report"].write_text(render_report(result, name_patient=name_patient), "utf-8")
    if DICOM_EXPORTS.intersection(exports):
        from ProstAttentionLib.exports.dicom_objects import write_dicom_objects

        write_dicom_objects(result, {name: paths[name] for name in DICOM_EXPORTS}, exports)
