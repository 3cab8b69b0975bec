"""Writes whichever DICOM objects were asked for."""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path

from ProstAttentionLib.exports.dicom_source import source_stack
from ProstAttentionLib.result import Result


def write_dicom_objects(result: Result, paths: Mapping[str, Path], wanted: Collection[str]) -> None:
    """Write SEG, SR and RTSTRUCT. The SR refers to the SEG, so it brings the SEG with it."""
    with warnings.catch_warnings():
        # The libraries' warnings quote the source's attributes, the patient's name among them.
        warnings.simplefilter("ignore")
        stack = source_stack(result)
        objects = {}
        if "rtstruct" in wanted:
            from ProstAttentionLib.exports.dicom_rtstruct import build_rtstruct

            objects["rtstruct"] = build_rtstruct(result.findings, stack)
        if "seg" in wanted or "sr" in wanted:
            from ProstAttentionLib.exports.dicom_seg import build_seg

            objects["seg"] = segmentation = build_seg(result.findings, stack)
        if "sr" in wanted:
            from ProstAttentionLib.exports.dicom_sr import build_sr

            objects["sr"] = build_sr(result.findings, stack, segmentation)
        for name, dataset in objects.items():
            dataset.SpecificCharacterSet = "ISO_IR 192"
            dataset.save_as(paths[name], enforce_file_format=True)
