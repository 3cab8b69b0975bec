"""The optional files of a result folder. Each writer is imported only when it is asked for."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from ProstAttentionLib.errors import InputError, continued, describe
from ProstAttentionLib.results.result import Result

_CAPTURES = "capture"
_CAPTURE_FILE = _CAPTURES + "/{:03}.dcm"
EXPORT_FILES = {
    "report": "report.html",
    "text": "report.txt",
    "seg": "seg.dcm",
    "rtstruct": "rtstruct.dcm",
    "sr": "sr.dcm",
    "capture": _CAPTURE_FILE.format(1),
    "targets": "targets.mrk.json",
    "features": "features.csv",
}
"""Each export's file. The capture series has more, numbered on from its first."""
DICOM_EXPORTS = frozenset({"seg", "rtstruct", "sr", "capture"})


def check_export_names(exports: Collection[str]) -> None:
    """Refuse an export that does not exist."""
    if unknown := sorted(set(exports) - set(EXPORT_FILES)):
        raise InputError(
            f"There is no export {unknown[0]!r}; choose from {','.join(EXPORT_FILES)}."
        )


def export_files(exports: Collection[str]) -> list[str]:
    """Name the files that exports write. The SR refers to the SEG, and brings it along."""
    names = {*exports, "seg"} if "sr" in exports else exports
    return [file_name for name, file_name in EXPORT_FILES.items() if name in names]


def capture_files(folder: Path) -> list[str]:
    """Name, in order, the files in a result folder that have a capture's name."""
    paths = sorted((folder / _CAPTURES).glob("[0-9][0-9][0-9].dcm"))
    return [path.relative_to(folder).as_posix() for path in paths]


def write_exports(
    result: Result, exports: Collection[str], folder: Path, *, name_patient: bool
) -> dict[str, str]:
    """Write each export that can be made into an empty folder, and return why the rest cannot."""

    def failure_of(*names: str) -> str:
        try:
            _write(result, names, folder, name_patient=name_patient)
        except Exception as error:  # noqa: BLE001
            for file_name in export_files(names):
                (folder / file_name).unlink(missing_ok=True)
            if "capture" in names:
                shutil.rmtree(folder / _CAPTURES, ignore_errors=True)
            return describe(error)
        return ""

    waiting = set(exports)
    # Together, the DICOM objects read the T2w's headers once.
    if len(together := waiting & DICOM_EXPORTS) > 1 and not failure_of(*together):
        waiting -= together
    failures = {}
    # The SR goes first, since it writes the SEG that it refers to.
    for name in sorted(waiting, key=lambda name: (name != "sr", name)):
        if not (folder / EXPORT_FILES[name]).exists() and (failure := failure_of(name)):
            failures[name] = failure
    return failures


def failure_text(failures: Mapping[str, str]) -> str:
    """Say in one sentence which exports are missing, and why the first is."""
    if not failures:
        return ""
    names = sorted(failures)
    missing = (
        f"{', '.join(names[:-1])} and {names[-1]} exports" if names[1:] else f"{names[0]} export"
    )
    return continued(f"The result was saved without its {missing}", failures[names[0]])


def _write(result: Result, names: Collection[str], folder: Path, *, name_patient: bool) -> None:
    paths = {name: folder / file_name for name, file_name in EXPORT_FILES.items()}
    if "targets" in names:
        from ProstAttentionLib.output.targets import write_targets

        write_targets(result.findings, paths["targets"])
    elif "features" in names:
        from ProstAttentionLib.output.lesion_table import write_lesion_table

        write_lesion_table(result.findings, paths["features"])
    elif "text" in names:
        from ProstAttentionLib.output.report.text import report_text

        source = result.exam.source if result.exam else None
        text = report_text(result.findings, source, name_patient=name_patient)
        paths["text"].write_text(text, "utf-8", errors="replace")
    elif result.exam is None:
        raise InputError("This needs the exam's images; analyse the exam again.")
    elif "report" in names:
        from ProstAttentionLib.output.report.page import render_report

        report = render_report(result, name_patient=name_patient)
        paths["report"].write_text(report, "utf-8", errors="replace")
    elif result.exam.source is None:
        raise InputError(
            "DICOM exports must reference the T2w's DICOM images, and this T2w did not come from "
            "DICOM or has been moved; start from the DICOM study, or leave them out."
        )
    else:
        from ProstAttentionLib.output.dicom.objects import dicom_files

        for name, files in dicom_files(result, names, name_patient=name_patient).items():
            paths[name].parent.mkdir(exist_ok=True)
            for number, content in enumerate(files, start=1):
                path = folder / _CAPTURE_FILE.format(number) if number > 1 else paths[name]
                path.write_bytes(content)
