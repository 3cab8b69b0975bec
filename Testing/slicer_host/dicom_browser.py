"""Stands in for Slicer's DICOM database, and for what its browser does to a volume."""

import numpy as np
import pydicom
import slicer
import vtk


class Database:
    isOpen = True

    def __init__(self):
        self._headers = {}

    def _import(self, folder):
        """Add a folder's files, and return their instance UIDs."""
        added = {str(path): pydicom.dcmread(path) for path in folder.rglob("*") if path.is_file()}
        self._headers |= added
        return [header.SOPInstanceUID for header in added.values()]

    def fileForInstance(self, uid):
        return next((path for path, one in self._headers.items() if one.SOPInstanceUID == uid), "")

    def filesForSeries(self, uid):
        return tuple(path for path, one in self._headers.items() if one.SeriesInstanceUID == uid)


def add_acquisition_transform(volume, offsets_mm):
    """Move each slice by its own offset in RAS, as the browser does from 0.001 mm on."""
    columns, rows, slices = volume.GetImageData().GetDimensions()
    field, axes = vtk.vtkImageData(), vtk.vtkMatrix4x4()
    field.SetDimensions(2, 2, slices)
    field.SetOrigin(volume.GetOrigin())
    field.SetSpacing(np.multiply(volume.GetSpacing(), (columns, rows, 1)))
    field.AllocateScalars(vtk.VTK_DOUBLE, 3)
    volume.GetIJKToRASDirectionMatrix(axes)
    warp = slicer.vtkOrientedGridTransform()
    warp.SetGridDirectionMatrix(axes)
    warp.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(warp)
    slicer.util.arrayFromGridTransform(node)[:] = np.asarray(offsets_mm)[:, None, None]
    volume.SetAndObserveTransformNodeID(node.GetID())
