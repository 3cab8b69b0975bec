"""Saves and opens a result folder."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

import SimpleITK as sitk

from ProstAttentionLib.atomic import check_replaceable, staged_files
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.exports import EXPORT_FILES, check_exports, write_exports
from ProstAttentionLib.reading.image_files import read_image_file
from ProstAttentionLib.result import Findings, Result
from ProstAttentionLib.storage.findings_json import findings_from_json, findings_to_json
from ProstAttentionLib.storage.image_writer import write_image
from ProstAttentionLib.storage.segmentation_file import segmentation_image

RESULT_NAME = "result.json"

_SEGMENTATION_NAME = "segmentation.seg.nrrd"
_IMAGES = ("gland", "zones", "candidates", "not_assessed", "probability", "gleason_map")
_OWNED = (*(f"{name}.nii.gz" for name in _IMAGES), _SEGMENTATION_NAME, *EXPORT_FILES.values())


def read_findings(folder: Path) -> Findings:
    """Read a result folder's findings alone."""
    if not (folder / RESULT_NAME).is_file():
        raise InputError(f"The folder has no {RESULT_NAME}; choose a finished result folder.")
    return findings_from_json((folder / RESULT_NAME).read_bytes())


def check_output_folder(folder: Path) -> None:
    """Refuse a folder in which saving would destroy a reader's work or a user's own files."""
    check_replaceable(folder, RESULT_NAME, _OWNED)
    if not (folder / RESULT_NAME).exists():
        return
    try:
        earlier = read_findings(folder)
    except InputError as error:
        raise InputError(
            f"The output folder has a {RESULT_NAME} that this version cannot read; "
            "choose another folder."
        ) from error
    if earlier.has_readers_work:
        raise InputError("The output folder holds a reviewed result; choose another folder.")


def save_result(
    result: Result,
    folder: Path | str,
    exports: Collection[str] = (),
    *,
    name_patient: bool = True,
) -> None:
    """Write the result files and any exports: all of them, or none.

    They replace an earlier result in the folder, with its exports. `name_patient=False` leaves
    the patient and study out of the report.
    """
    folder = Path(folder).expanduser()
    check_exports(exports, result.exam)
    check_output_folder(folder)
    with staged_result(folder) as draft:
        write_result(result, draft, exports, name_patient=name_patient)


def staged_result(folder: Path) -> AbstractContextManager[Path]:
    """Yield a folder to write to, whose files replace the result in `folder` on success."""
    return staged_files(folder, RESULT_NAME, _OWNED)


def write_result(
    result: Result, draft: Path, exports: Collection[str], *, name_patient: bool
) -> None:
    """Write the result files, and exports that have been checked, into an empty folder."""
    write_exports(result, exports, draft, name_patient=name_patient)
    text = findings_to_json(result.findings, indent=1)
    (draft / RESULT_NAME).write_text(text + "\n", encoding="utf-8")
    images = {draft / _SEGMENTATION_NAME: segmentation_image(result)}
    for name in _IMAGES:
        if (image := getattr(result, name)) is not None:
            images[draft / f"{name}.nii.gz"] = image
    # SimpleITK releases the interpreter while it compresses. Nothing else may touch the images
    # meanwhile: taking a view of one that is being written moves its voxels under other views.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_image, images.values(), images))


def load_result(folder: Path | str) -> Result:
    """Open a result that `save_result` or the command line wrote."""
    folder = Path(folder).expanduser()
    findings = read_findings(folder)

    def read(name: str) -> sitk.Image:
        return read_image_file(folder / f"{name}.nii.gz", name)

    def read_if_present(name: str) -> sitk.Image | None:
        return read(name) if (folder / f"{name}.nii.gz").exists() else None

    return Result(
        findings,
        gland=read("gland"),
        zones=read_if_present("zones"),
        candidates=read("candidates"),
        not_assessed=read("not_assessed"),
        probability=read("probability"),
        gleason_map=read_if_present("gleason_map"),
    )
