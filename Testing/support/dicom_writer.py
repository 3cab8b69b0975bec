"""Writes images as the DICOM that scanners of several makes produce."""

import copy
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid

from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.dicom.identity import source_of
from ProstAttentionLib.reading.dicom.study import list_study
from support.images import array, with_voxels

PATIENT = {"PatientName": "Müller^Jörg", "PatientID": "0042-PRIVATE"}
T2W = {
    "ImageType": ["ORIGINAL", "PRIMARY", "M"],
    "ScanningSequence": "SE",
    "EchoTime": 104,
    "RepetitionTime": 5000,
    "SeriesDescription": "Sequence A",
}
_ECHO_PLANAR = {"ScanningSequence": "EP", "EchoTime": 63, "RepetitionTime": 2700}
ADC = _ECHO_PLANAR | {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}
DWI = _ECHO_PLANAR | {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW"]}
_STUDY = {
    "SpecificCharacterSet": "ISO_IR 100",
    "StudyInstanceUID": "2.25.1",
    "FrameOfReferenceUID": "2.25.2",
    "StudyDate": "20240131",
    "Modality": "MR",
    "Manufacturer": "SIEMENS",
    "SeriesDescription": "Sequence B",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 16,
    "BitsStored": 16,
    "HighBit": 15,
    "PixelRepresentation": 0,
}


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def series(image, number, kind, **attributes):
    """Return one classic data set for each slice. Image numbers run from the head down."""
    grid, voxels = Grid.of(image), np.round(array(image)).astype(np.uint16)
    shared = (
        _STUDY | PATIENT | kind | {"SeriesNumber": number, "SeriesInstanceUID": f"2.25.3.{number}"}
    )
    datasets = []
    for index, pixels in enumerate(voxels):
        dataset = item(
            SOPClassUID=MRImageStorage,
            SOPInstanceUID=generate_uid(),
            InstanceNumber=len(voxels) - index,
            ImagePositionPatient=grid.to_patient((0, 0, index)).round(5).tolist(),
            ImageOrientationPatient=grid.axes.T[:2].ravel().round(8).tolist(),
            PixelSpacing=list(grid.spacing_mm[1::-1]),
            SliceThickness=grid.spacing_mm[2],
            Rows=pixels.shape[0],
            Columns=pixels.shape[1],
            **shared | attributes,
        )
        dataset.add_new("PixelData", "OW", pixels.tobytes())
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.file_meta.MediaStorageSOPClassUID = MRImageStorage
        datasets.append(dataset)
    return datasets


def changed(datasets, **attributes):
    """Set attributes, valid or not. None removes one, and bytes are written as they are."""
    for dataset in datasets:
        for keyword, value in attributes.items():
            tag = Tag(keyword)
            dataset.pop(tag, None)
            if isinstance(value, bytes):
                even, vr = value + b" " * (len(value) % 2), dictionary_VR(tag)[:2]
                dataset[tag] = RawDataElement(tag, vr, len(even), even, 0, False, True)
                # Otherwise pydicom converts each value before it writes it.
                with warnings.catch_warnings(action="ignore"):
                    dataset.set_original_encoding(False, True, dataset._character_set)
            elif value is not None:
                with warnings.catch_warnings(action="ignore"):
                    setattr(dataset, keyword, value)
    return datasets


def private(datasets, creator, tag, vr, value):
    """Add a private attribute, and reserve the block that its tag lies in."""
    for dataset in datasets:
        dataset.add_new((tag >> 16, tag >> 8 & 0xFF), "LO", creator)
        dataset.add_new(tag, vr, value)
    return datasets


def enhanced(datasets, *, share_geometry=True):
    """Merge classic slices into one multi-frame data set, in a shuffled order."""
    frames = [datasets[index] for index in np.random.default_rng(0).permutation(len(datasets))]
    merged, first = copy.deepcopy(frames[0]), frames[0]
    merged.SOPClassUID, merged.NumberOfFrames = EnhancedMRImageStorage, len(frames)
    merged.file_meta.MediaStorageSOPClassUID = EnhancedMRImageStorage
    merged.PixelData = b"".join(frame.PixelData for frame in frames)
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing, SliceThickness=3)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
        MREchoSequence=[item(EffectiveEchoTime=first.EchoTime)],
    )
    merged.SharedFunctionalGroupsSequence = [shared]
    merged.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=frame.ImagePositionPatient)],
            MRImageFrameTypeSequence=[item(FrameType=frame.ImageType)],
            PixelValueTransformationSequence=[
                item(RescaleSlope=frame.get("RescaleSlope", 1), RescaleIntercept=0)
            ],
        )
        for frame in frames
    ]
    if not share_geometry:
        for keyword in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
            for groups in merged.PerFrameFunctionalGroupsSequence:
                groups[keyword] = copy.deepcopy(shared[keyword])
            del shared[keyword]
    for classic in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "EchoTime"):
        del merged[classic]
    return [merged]


def compressed(dataset, codec):
    """Return a copy in ITK's lossless `JPEG` or `JPEG2000`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "slice.dcm")
        sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), path, True, compressor=codec)
        encoded = pydicom.dcmread(path)
    assert encoded.file_meta.TransferSyntaxUID.is_compressed
    dataset = copy.deepcopy(dataset)
    dataset["PixelData"] = encoded["PixelData"]
    dataset.file_meta.TransferSyntaxUID = encoded.file_meta.TransferSyntaxUID
    return dataset


def weighted(adc, b_value):
    """Return the DWI that an ADC implies."""
    return with_voxels(adc, 20000 * np.exp(-1e-6 * b_value * array(adc)) * (array(adc) > 0))


def save(datasets, folder):
    """Save under names that tell nothing, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        dataset.preamble = bytes(128)
        dataset.file_meta.FileMetaInformationGroupLength = 0
        with warnings.catch_warnings(action="ignore"):
            dataset.save_as(folder / f"IM{len(list(folder.iterdir())) * 7919 % 10007}")
    return folder


def write_study(exam, folder):
    """Write a T2w as series 4, a DWI as series 6 and an ADC as series 7."""
    save(series(exam.t2w, 4, T2W), folder / "t2w")
    save(series(exam.adc, 7, ADC), folder / "adc")
    save(series(weighted(exam.adc, 1400), 6, DWI, DiffusionBValue=1400.0), folder / "dwi")
    return folder


def small_pair(exam):
    """Return a T2w and an ADC that are quick to write."""
    return exam.t2w[100:140, 100:150, 6:14], exam.adc[36:60, 40:56, 6:14]


def on_source(result, t2w_files, folder):
    """Return a result as if its T2w had been read from these data sets."""
    (found,) = list_study(save(t2w_files, folder)).series
    return with_source(result, source_of(found))


def with_source(result, source):
    return replace(result, exam=replace(result.exam, source=source))
