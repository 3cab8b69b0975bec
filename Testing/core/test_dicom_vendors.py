import struct

import numpy as np
import pytest
from pydicom.uid import ImplicitVRLittleEndian, ParametricMapStorage

from ProstAttentionLib import InputError
from ProstAttentionLib.reading.dicom.study import read_study
from support.dicom_reader import assert_same_image
from support.dicom_writer import (
    ADC,
    DWI,
    T2W,
    changed,
    enhanced,
    item,
    private,
    save,
    series,
    small_pair,
    weighted,
)
from support.images import array

PHILIPS = {
    "Manufacturer": "Philips",
    "ScanningSequence": "SE",
    "ImageType": ["ORIGINAL", "PRIMARY"],
}


@pytest.fixture
def adc(phantom):
    return small_pair(phantom)[1]


@pytest.fixture
def read_with_t2w(phantom, tmp_path):
    return lambda files: read_study(save(series(small_pair(phantom)[0], 4, T2W) + files, tmp_path))


def csa_header(b_value):
    value = f"{b_value}".encode().ljust(8, b"\0")
    entry = struct.pack("<64si4siii", b"B_value", 1, b"IS", 6, 1, 77)
    return (
        b"SV10\4\3\2\1"
        + struct.pack("<2i", 1, 77)
        + entry
        + struct.pack("<4i", 8, 8, 77, 8)
        + value
    )


B_VALUES = {
    "standard": lambda f, b: changed(f, DiffusionBValue=b),
    "standard nested": lambda f, b: changed(f, MRDiffusionSequence=[item(DiffusionBValue=b)]),
    "SIEMENS": lambda f, b: private(f, "SIEMENS MR HEADER", 0x0019100C, "IS", b),
    "Siemens XA": lambda f, b: private(f, "SIEMENS MR SDI 02", 0x00211105, "IS", b),
    "Siemens CSA": lambda f, b: private(f, "SIEMENS CSA HEADER", 0x00291110, "OB", csa_header(b)),
    "Siemens by name": lambda f, b: changed(f, SequenceName=f"*re_b{b}t"),
    "GE MEDICAL SYSTEMS": lambda f, b: private(f, "GEMS_PARM_01", 0x00431039, "IS", [10**9 + b, 8]),
    "Philips": lambda f, b: private(
        changed(f, DiffusionBValue=0, **PHILIPS), "Philips Imaging DD 001", 0x20011203, "FL", b
    ),
    "Philips, no creator": lambda f, b: private(f, "", 0x20011003, "UN", struct.pack("<f", b)),
    "TOSHIBA_MEC": lambda f, b: changed(f, DiffusionBValue=b or None),
    "Canon": lambda f, b: changed(f, ImageComments=f"b={b}(0.445,0.000,0.895)"),
    "UIH": lambda f, b: private(f, "Image Private Header", 0x00651009, "FD", b),
    "Hitachi": lambda f, b: private(f, "MMCPrivate", 0x00291030, "FD", b),
    "anonymised": lambda f, b: private(f, "GEMS_PARM_01", 0x00431139, "IS", [b, 8, 0, 0]),
}


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("maker", B_VALUES)
def test_a_missing_adc_is_computed_from_any_vendors_dwi(adc, read_with_t2w, maker, implicit):
    files = []
    for b_value in (0, 800):
        volume = series(weighted(adc, b_value), 6, DWI, Manufacturer=maker)
        files += B_VALUES[maker](volume, b_value)
    for file in files if implicit else ():
        file.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    pair = read_with_t2w(files)
    np.testing.assert_allclose(array(pair.adc), array(adc), atol=2)
    assert pair.notes == ("The ADC was computed from DWI with b = 0, 800 s/mm2.",)


def test_another_creators_attribute_is_no_b_value(adc, read_with_t2w):
    files = []
    for b_value in (0, 800):
        files += private(series(adc, 6, DWI), "A PACS", 0x0019100C, "IS", b_value)
    with pytest.raises(InputError, match="no ADC and no DWI"):
        read_with_t2w(files)


@pytest.mark.parametrize("one_enhanced_file", [False, True])
def test_the_gain_of_separate_philips_scans_is_taken_out(adc, read_with_t2w, one_enhanced_file):
    files = []
    for number, b_value, gain in ((601, 50, 1.0), (701, 400, 2.0), (801, 800, 3.0)):
        scan = series(weighted(adc, b_value) * gain, number, DWI | PHILIPS, RescaleSlope=1.7)
        holders = scan
        if one_enhanced_file:
            scan = enhanced(scan)
            holders = [item()]
            groups = scan[0].PerFrameFunctionalGroupsSequence
            private(groups, "Philips MR Imaging DD 005", 0x2005140F, "SQ", holders)
        private(holders, "Philips MR Imaging DD 001", 0x2005100E, "FL", gain)
        files += changed(scan, DiffusionBValue=b_value)
    np.testing.assert_allclose(array(read_with_t2w(files).adc), array(adc), atol=2)


def test_only_calculated_images_are_left_out_of_the_fit(adc, read_with_t2w):
    files = series(adc, 8, DWI, DiffusionBValue=1500, SeriesDescription="synthetic b1500")
    for b_value in (50, 800):
        named = {"DiffusionBValue": b_value, "SeriesDescription": "DWI with synthetic b1500"}
        files += series(weighted(adc, b_value), 6, DWI, **named)
    assert "b = 50, 800 s" in read_with_t2w(files).notes[0]


def test_a_philips_b0_is_no_t2w(phantom, adc, read_with_t2w):
    b0 = series(small_pair(phantom)[0], 602, T2W | PHILIPS, DiffusionBValue=0)
    private(b0, "Philips Imaging DD 001", 0x20011020, "LO", "DwiSE")
    assert read_with_t2w(b0 + series(adc, 7, ADC)).choices[0].startswith("T2w: series 4 ")


def mapping(slope, unit, quantity=None):
    mapped = item(RealWorldValueSlope=slope, RealWorldValueIntercept=0)
    mapped.MeasurementUnitsCodeSequence = [item(CodeValue=unit)]
    if quantity:
        name, value = [item(CodeValue="246205007")], [item(CodeValue=quantity)]
        mapped.QuantityDefinitionSequence = [
            item(ConceptNameCodeSequence=name, ConceptCodeSequence=value)
        ]
    return [mapped]


@pytest.mark.parametrize(
    ("attributes", "scale"),
    [
        ({"RescaleSlope": 1, "RealWorldValueMappingSequence": mapping(0.7, "1")}, 0.7),
        ({"RescaleSlope": 2, "RealWorldValueMappingSequence": mapping(0.7, "1")}, 2),
        ({"RescaleSlope": 2, "RealWorldValueMappingSequence": mapping(0.7, "um2/s")}, 0.7),
        ({"RealWorldValueMappingSequence": mapping(0.1, "10*-5.mm2/s")}, 1),
        ({"RealWorldValueMappingSequence": mapping(1e-8, "cm2/s")}, 1e-6),
        ({"RescaleSlope": b"0,7"}, 0.7),
        ({}, 0.0007),
    ],
)
def test_the_scale_is_taken_from_where_it_is_stated(adc, read_with_t2w, attributes, scale):
    files = changed(series(adc, 7, ADC, Manufacturer="Philips"), **attributes)
    private(files, "Philips MR Imaging DD 005", 0x2005110A, "DS", "0.0007")
    assert_same_image(read_with_t2w(files).adc, adc, scale)


def parametric_map(image, number, quantity, unit):
    (whole,) = enhanced(
        series(image, number, {"ImageType": ["DERIVED", "PRIMARY"], "EchoTime": 90})
    )
    whole.SOPClassUID, whole.BitsAllocated = ParametricMapStorage, 32
    whole.FloatPixelData = (np.frombuffer(whole.PixelData, "<u2") * 1e-6).astype("<f4").tobytes()
    changed([whole], PixelData=None, BitsStored=None, HighBit=None, PixelRepresentation=None)
    shared = whole.SharedFunctionalGroupsSequence[0]
    shared.RealWorldValueMappingSequence = mapping(1, unit, quantity)
    return whole


def test_a_parametric_map_is_known_by_its_quantity(adc, read_with_t2w):
    ktrans = parametric_map(adc * 2, 9, "126312", "/min")
    ktrans.SeriesDescription = "Ktrans beside ADC"
    pair = read_with_t2w([parametric_map(adc, 7, "113041", "mm2/s"), ktrans])
    assert_same_image(pair.adc, adc, 1e-6)
    assert all("the only" in choice for choice in pair.choices)
