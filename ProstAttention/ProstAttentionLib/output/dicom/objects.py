"""Writes whichever DICOM objects were asked for."""

import io
from collections.abc import Collection, Mapping
from pathlib import Path

from pydicom import Dataset

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.output.dicom.source import SourceStack, source_stack
from ProstAttentionLib.reading.dicom.attributes import quiet
from ProstAttentionLib.results.result import Findings, Result


def write_dicom_objects(result: Result, paths: Mapping[str, Path], wanted: Collection[str]) -> None:
    """Write SEG, SR and RTSTRUCT. The SR refers to the SEG, so it brings the SEG with it."""
    try:
        with quiet():
            stack = source_stack(result)
            objects = _build(result.findings, stack, wanted)
            contents = {name: _encode(dataset, stack) for name, dataset in objects.items()}
    except (InputError, OSError):
        raise
    except Exception as error:  # noqa: BLE001
        # The libraries' messages quote the source's attributes, the patient's among them.
        raise InputError(
            f"A DICOM export could not be built for this T2w ({type(error).__name__}); "
            "use the NIfTI and NRRD files instead."
        ) from None
    for name, content in contents.items():
        paths[name].write_bytes(content)


def _build(findings: Findings, stack: SourceStack, wanted: Collection[str]) -> dict[str, Dataset]:
    objects = {}
    if "rtstruct" in wanted:
        from ProstAttentionLib.output.dicom.rtstruct import build_rtstruct

        objects["rtstruct"] = build_rtstruct(findings, stack)
    if "seg" in wanted or "sr" in wanted:
        from ProstAttentionLib.output.dicom.seg import build_seg

        objects["seg"] = segmentation = build_seg(findings, stack)
    if "sr" in wanted:
        from ProstAttentionLib.output.dicom.sr import build_sr

        objects["sr"] = build_sr(findings, stack, segmentation)
    return objects


def _encode(dataset: Dataset, stack: SourceStack) -> bytes:
    stack.resolve_references(dataset)
    # highdicom before 0.28 does not take this from the source.
    dataset.SpecificCharacterSet = stack.context.SpecificCharacterSet
    stream = io.BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()
