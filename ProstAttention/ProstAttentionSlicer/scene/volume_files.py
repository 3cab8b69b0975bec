"""Checks a volume that Slicer loaded from a file against the core's reading of that file.

Without a word, Slicer guesses a missing orientation, fills in a cut NIfTI file, and may
prefer its qform to its sform.
"""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.image_files import image_suffix, read_image_file
from ProstAttentionSlicer.scene.volumes import VolumeNode, world_image

_MOST_SHARE_UNLIKE = 0.1


def check_against_file(volume: VolumeNode, role: str) -> None:
    """Refuse a volume whose file the core refuses, or places elsewhere."""
    storage = volume.GetStorageNode()
    path = Path(storage.GetFullNameFromFileName() if storage else "")
    if image_suffix(path) is None or not path.is_file():
        return
    stated = read_image_file(path, role)
    if volume.GetModifiedSinceRead() or stated.GetNumberOfComponentsPerPixel() > 1:
        return
    untransformed = VolumeNode()
    untransformed.CopyOrientation(volume)
    untransformed.SetAndObserveImageData(volume.GetImageData())
    loaded = Grid.of(stated).labels(world_image(untransformed))
    voxels = sitk.GetArrayViewFromImage(stated)
    unlike = ~np.isclose(loaded, voxels, rtol=1e-3, equal_nan=True)
    if unlike.sum() > _MOST_SHARE_UNLIKE * np.count_nonzero(voxels):
        raise InputError(
            f"Slicer loaded the {role} otherwise than its file states, so left and right may "
            "be wrong; run its folder as a batch, which reads the file itself."
        )
