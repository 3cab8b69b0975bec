"""The boundary between Slicer's images (RAS, under transforms) and SimpleITK's (LPS, world)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util import numpy_support

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.geometry import Grid

Matrix = NDArray[np.float64]
VolumeNode: TypeAlias = slicer.vtkMRMLScalarVolumeNode

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def flipped(point_mm: Sequence[float]) -> list[float]:
    """Convert a point from LPS to RAS, or back."""
    return [-point_mm[0], -point_mm[1], point_mm[2]]


def world_image(volume: VolumeNode) -> sitk.Image:
    """Return a volume as it lies in the world, under all its parent transforms."""
    data = volume.GetImageData()
    if data is None or data.GetPointData().GetScalars() is None:
        raise InputError("A selected volume is empty; choose the T2w and the ADC.")
    oriented = slicer.vtkOrientedImageData()
    oriented.ShallowCopy(data)
    to_ras = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(to_ras)
    oriented.SetGeometryFromImageToWorldMatrix(to_ras)
    return to_world(oriented, volume, interpolate=True)


def to_world(
    oriented: slicer.vtkOrientedImageData, node: slicer.vtkMRMLNode, *, interpolate: bool = False
) -> sitk.Image:
    """Convert an image that lies in a node's own space. Only a warp or a shear resamples it."""
    parent = linear_parent(node)
    if parent is None or _is_sheared(parent @ _matrix_of(oriented)):
        warp = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
            node.GetParentTransformNode(), None, warp
        )
        copy = slicer.vtkOrientedImageData()
        copy.DeepCopy(oriented)
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(
            copy, warp, False, True, interpolate
        )
        oriented, parent = copy, np.eye(4)
    to_lps = _FLIP @ parent @ _matrix_of(oriented)
    spacing = np.linalg.norm(to_lps[:3, :3], axis=0)
    origin = to_lps @ (*oriented.GetExtent()[::2], 1)
    grid = Grid(
        oriented.GetDimensions(),
        tuple(spacing.tolist()),
        tuple(origin[:3].tolist()),
        tuple((to_lps[:3, :3] / spacing).ravel().tolist()),
    )
    return grid.image(voxels_of(oriented))


def from_world(image: sitk.Image, node: slicer.vtkMRMLNode) -> slicer.vtkOrientedImageData:
    """Convert an image into the space of a node that is under a linear transform at most."""
    grid = Grid.of(image)
    to_lps = np.eye(4)
    to_lps[:3, :3], to_lps[:3, 3] = grid.axes * grid.spacing_mm, grid.origin_mm
    parent = linear_parent(node)
    to_local = np.linalg.inv(np.eye(4) if parent is None else parent) @ _FLIP @ to_lps
    oriented = slicer.vtkOrientedImageData()
    oriented.SetDimensions(grid.size)
    voxels = sitk.GetArrayViewFromImage(image).ravel()
    oriented.GetPointData().SetScalars(numpy_support.numpy_to_vtk(voxels, deep=True))
    oriented.SetGeometryFromImageToWorldMatrix(slicer.util.vtkMatrixFromArray(to_local))
    return oriented


def voxels_of(oriented: slicer.vtkOrientedImageData) -> NDArray[np.generic]:
    """Return a view of an image's voxels as (slice, row, column)."""
    scalars = oriented.GetPointData().GetScalars()
    if scalars.GetNumberOfComponents() != 1:
        raise InputError("A selected volume has several components; choose a scalar volume.")
    return numpy_support.vtk_to_numpy(scalars).reshape(oriented.GetDimensions()[::-1])


def fill_volume(volume: VolumeNode, image: sitk.Image) -> None:
    """Give a volume node an image's voxels and its place in the world."""
    to_ras = _matrix_of(from_world(image, volume))
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(to_ras))
    slicer.util.updateVolumeFromArray(volume, sitk.GetArrayViewFromImage(image))
    volume.CreateDefaultDisplayNodes()


def add_volume(image: sitk.Image, name: str) -> VolumeNode:
    """Add an image to the scene."""
    unique = slicer.mrmlScene.GenerateUniqueName(name)
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", unique)
    fill_volume(volume, image)
    return volume


def linear_parent(node: slicer.vtkMRMLNode) -> Matrix | None:
    """Return the matrix from a node's space to the world, or None if a parent warps it."""
    parent = node.GetParentTransformNode()
    if parent is None:
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        return None
    return slicer.util.arrayFromTransformMatrix(parent, toWorld=True)


def follow(node: slicer.vtkMRMLNode, volume: VolumeNode) -> None:
    """Let a node move with a volume's linear transform. Under a warp it stays in the world."""
    linear = linear_parent(volume) is not None
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID() if linear else None)


def _matrix_of(oriented: slicer.vtkOrientedImageData) -> Matrix:
    matrix = vtk.vtkMatrix4x4()
    oriented.GetImageToWorldMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def _is_sheared(matrix: Matrix) -> bool:
    axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3)
