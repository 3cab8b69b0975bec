import copy
import re
import shutil

import numpy as np
import pytest
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    RLELossless,
    SecondaryCaptureImageStorage,
    generate_uid,
)

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.reading.dicom.study import read_study
from ProstAttentionLib.reading.sources import read_pair
from support.dicom_reader import assert_same_image
from support.dicom_writer import (
    ADC,
    DWI,
    T2W,
    changed,
    compressed,
    enhanced,
    save,
    series,
    small_pair,
    weighted,
)
from support.images import array, assert_same_findings, moved, with_voxels


@pytest.fixture
def small(phantom):
    return small_pair(phantom)


@pytest.fixture
def base(small):
    return series(small[0], 4, T2W), series(small[1], 7, ADC)


def test_a_study_and_its_series_folders_give_the_same_result_as_the_images(study, result):
    whole = analyze(study)
    assert_same_findings(whole.findings, result.findings)
    assert_same_findings(analyze(study / "t2w", study / "adc").findings, result.findings)
    assert whole.findings.lesions[0].image_number == 22 - result.findings.lesions[0].image_number
    assert "series 4" in whole.findings.series[0]


def test_no_patient_detail_reaches_the_result_or_the_terminal(study, command, tmp_path):
    _, text, errors = command("run", study, "-o", tmp_path, "--export", "targets,features")
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    for secret in ("Müller", "PRIVATE", "Sequence A", "20240131", "2024-01-31"):
        assert secret not in text + errors + repr(analyze(study).exam.source)
        assert secret.encode() not in stored


def test_any_layout_with_strays_and_copies(small, base, tmp_path):
    t2w, adc = base
    save(t2w[:3] + adc[:5], tmp_path / "a" / "Prüfung 1" / "deep")
    save(t2w[2:] + adc, tmp_path / "b")
    resent = copy.deepcopy(t2w[4])
    resent.SOPInstanceUID = "2.25.999999999"
    save([resent], tmp_path)
    for name, content in {
        "DICOMDIR": b"x",
        ".DS_Store": b"\0" * 900,
        "view.exe": b"MZ\xff" * 99,
        "e": b"",
    }.items():
        (tmp_path / name).write_bytes(content)
    pair = read_study(tmp_path)
    assert_same_image(pair.t2w, small[0])
    assert_same_image(pair.adc, small[1])
    assert pair.notes == ()


@pytest.mark.parametrize("syntax", ["JPEG", "JPEG2000", "RLE", "implicit", "deflated"])
def test_transfer_syntaxes_are_decoded_and_rescaled_once(small, tmp_path, syntax):
    slices = series(small[1], 7, ADC, RescaleSlope=1e-6, RescaleIntercept=0)
    for dataset in slices:
        if syntax == "RLE":
            dataset.compress(RLELossless)
        elif syntax == "implicit":
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        elif syntax == "deflated":
            dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    if syntax.startswith("JPEG"):
        slices = [compressed(dataset, syntax) for dataset in slices]
    assert_same_image(read_pair(small[0], save(slices, tmp_path)).adc, small[1], 1e-6)


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_a_compressed_file_that_is_cut_is_truncated(small, base, tmp_path, codec):
    path, *_ = save([compressed(one, codec) for one in base[1]], tmp_path).iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_pair(small[0], tmp_path)


@pytest.mark.parametrize("compress", [False, True])
def test_enhanced_frames_are_sorted_by_position_and_rescaled_each(small, base, tmp_path, compress):
    t2w, adc = base
    adc[2].PixelData, adc[2].RescaleSlope = (adc[2].pixel_array * 2).tobytes(), 0.5
    files = enhanced(t2w) + enhanced(adc)
    for dataset in files * compress:
        dataset.compress(RLELossless)
    pair = read_study(save(files, tmp_path))
    assert_same_image(pair.t2w, small[0])
    assert_same_image(pair.adc, small[1])


def test_oblong_pixels_keep_their_shape(small, tmp_path):
    t2w = small[0]
    t2w.SetSpacing((0.5, 0.8, 3.0))
    assert_same_image(read_pair(save(series(t2w, 4, T2W), tmp_path), small[1]).t2w, t2w)


def test_philips_keeps_its_adc_inside_the_dwi_series_with_a_private_scale(small, base, tmp_path):
    maker = {
        "Manufacturer": "Philips Medical Systems",
        "RescaleSlope": 0.001,
        "RescaleIntercept": 0,
    }
    files = series(
        small[1], 7, ADC, **maker | {"ImageType": ["ORIGINAL", "PRIMARY", "ADC_UNSPECIFIED", "ADC"]}
    )
    files += series(weighted(small[1], 800), 7, DWI, DiffusionBValue=800.0, **maker)
    for dataset in files:
        dataset.add_new(0x2005100E, "FL", 123.0)
    assert_same_image(read_study(save(base[0] + files, tmp_path)).adc, small[1], 0.001)


LATER = {"SeriesTime": "130000"}
SAGITTAL = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    ("rival", "chosen", "reason"),
    [
        ({}, 9, "series 4 was acquired earlier"),
        ({"ScanningSequence": "RM", "Manufacturer": "GE MEDICAL SYSTEMS"}, 9, "earlier"),
        ({"ScanOptions": "FS"}, 4, "fat-suppressed"),
        ({"PixelSpacing": [9, 9]}, 4, "wide field"),
        ({"PixelSpacing": [1.1, 1.1]}, 4, "coarser pixels"),
        ({"PixelSpacing": [0.85, 0.85]}, 9, "earlier"),
        ({"EchoTime": b"104,0"}, 9, "earlier"),
        ({"EchoTime": b"long"}, 4, "the only"),
        ({"SeriesTime": b"noon"}, 9, "earlier"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, 4, "the only"),
        ({"PixelSpacing": b"?"}, 4, "the only"),
        ({"MRAcquisitionType": "3D"}, 4, "3D"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MPR"]}, 4, "reformat"),
        ({"EchoTime": 11, "RepetitionTime": 600, "SeriesDescription": "t2"}, 4, "the only"),
        ({"ScanningSequence": ["EP", "SE"]}, 4, "the only"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, 4, "the only"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, 4, "the only"),
    ],
)
def test_the_t2w_is_chosen_by_its_attributes(small, base, tmp_path, rival, chosen, reason):
    rivals = changed(series(small[0], 9, T2W, **LATER), **rival)
    choice = read_study(save([*base[0], *base[1], *rivals], tmp_path)).choices[0]
    assert choice.startswith(f"T2w: series {chosen} ")
    assert reason in choice


def _echoes(t2w):
    return series(t2w, 9, T2W, EchoTime=80) + series(t2w / 2, 9, T2W, EchoTime=160)


def _elsewhere(adc):
    adc.SetOrigin(np.add(adc.GetOrigin(), (0, 0, 150)).tolist())
    return series(adc, 9, ADC)


REPEATS = {
    "T2w: series 4 .*series 9 covers less": lambda t2w, _: series(t2w[:, :, :6], 9, T2W),
    "T2w: series 9 .*series 4 was acquired earlier": lambda t2w, _: series(t2w[:, :, :7], 9, T2W),
    "T2w: series 4 .*series 9 has several images": lambda t2w, _: _echoes(t2w),
    "ADC: series 7 .*series 9 has coarser": lambda _, adc: series(adc[::2, ::2, :], 9, ADC),
    "ADC: series 7 .*series 9 covers less": lambda _, adc: _elsewhere(adc[:, :, :]),
    "ADC: series 9 .*series 7 was acquired earlier": lambda _, adc: series(adc, 9, ADC),
}


@pytest.mark.parametrize("choice", REPEATS)
def test_coverage_and_resolution_count_before_recency(small, base, tmp_path, choice):
    save([*base[0], *base[1], *REPEATS[choice](*small)], tmp_path)
    assert re.search(choice, "\n".join(read_study(tmp_path).choices))


def test_a_longer_stack_of_thick_slices_loses(phantom, base, tmp_path):
    adc = phantom.adc[36:60, 40:56, :]
    save(base[0] + series(adc, 7, ADC) + series(adc[:, :, ::2], 9, ADC), tmp_path)
    assert read_study(tmp_path).choices[1].endswith("series 9 has thicker slices.")


def _new_for_each_file(files, *keywords):
    for file in files:
        changed([file], **{keyword: generate_uid() for keyword in keywords})


UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
NAMES = ("SeriesNumber", "SeriesDescription", "InstanceNumber", "PatientID", "PatientName")
ANONYMISERS = {
    "blank UIDs": lambda files: changed(files, **dict.fromkeys(UIDS, "")),
    "one UID for all": lambda files: changed(files, **dict.fromkeys(UIDS, "2.25.9")),
    "no UIDs or names": lambda files: changed(files, **dict.fromkeys(UIDS + NAMES)),
    "new UIDs for each file": lambda files: _new_for_each_file(files, *UIDS),
    "class in the meta group": lambda files: changed(files, SOPClassUID=None),
    "secondary capture": lambda files: changed(files, SOPClassUID=SecondaryCaptureImageStorage),
    "private class": lambda files: changed(files, SOPClassUID="1.3.46.670589.11.0.0.12.9"),
    "one slice renamed": lambda files: changed(files[:1], SeriesNumber=99, PatientID=""),
    "bits that disagree": lambda files: changed(files, HighBit=11),
    "bad unused values": lambda files: changed(files, SliceThickness=b"x", InstanceNumber=b"?"),
}


@pytest.mark.parametrize("anonymiser", ANONYMISERS)
def test_anonymised_files_give_the_same_images(small, base, tmp_path, anonymiser):
    t1w = series(small[0] / 2, 5, T2W, EchoTime=10, RepetitionTime=500)
    files = base[0] + base[1] + t1w + series(weighted(small[1], 800), 6, DWI)
    ANONYMISERS[anonymiser](files)
    pair = read_study(save(files, tmp_path))
    assert_same_image(pair.t2w, small[0])
    assert_same_image(pair.adc, small[1])
    assert pair.notes == ()


def test_a_repeat_wins_with_no_uids_or_numbers(small, base, tmp_path):
    files = changed(base[0], SeriesTime="120000") + series(small[0] * 2, 9, T2W, **LATER) + base[1]
    pair = read_study(save(changed(files, **dict.fromkeys(UIDS + NAMES)), tmp_path))
    assert_same_image(pair.t2w, small[0], 2)


def test_ge_names_its_adc_only_in_the_description(small, base, tmp_path):
    ge = {"ImageType": ["DERIVED", "SECONDARY", "PROCESSED"], "Manufacturer": "GE MEDICAL SYSTEMS"}
    adc = series(
        small[1], 600, ADC, SeriesDescription="Apparent Diffusion Coefficient (mm2/s)", **ge
    )
    decoy = series(small[1], 601, ADC, SeriesDescription="Exponential Apparent Diffusion", **ge)
    assert "series 600" in read_study(save(base[0] + adc + decoy, tmp_path)).choices[1]


def test_the_user_can_override_the_choice(small, base, tmp_path):
    save([*base[0], *base[1], *series(small[0], 9, T2W, **LATER)], tmp_path)
    assert read_study(tmp_path, t2w_series=4).choices[0].endswith("chosen by the user.")
    with pytest.raises(InputError, match="no series 5; choose from 4, 7, 9"):
        read_study(tmp_path, adc_series=5)


def test_choosing_reads_no_pixels_of_the_other_series(study, tmp_path):
    for path in (shutil.copytree(study, tmp_path / "copy") / "dwi").iterdir():
        path.write_bytes(path.read_bytes()[:-5000])
    assert "series 7" in read_study(tmp_path).choices[1]


def _second_volume(small):
    return series(with_voxels(small[1], array(small[1]) / 2), 7, ADC)


FAULTS = {
    "missing slice: a gap of 6.0 mm between images 6 and 4": lambda t, a, _: t[:3] + t[4:] + a,
    "series 7 .* missing slice": lambda t, a, _: t + a[:1] + a[2:],
    "2 different patients": lambda t, a, _: t + changed(a, PatientID="other"),
    "2 different studies": lambda t, a, _: t + changed(a, StudyInstanceUID="2.25.77"),
    "no axial T2w .series 7: a diffusion series": lambda _t, a, _: a,
    "no axial T2w .series 4: not axial": lambda _t, a, s: series(moved(s[0], SAGITTAL), 4, T2W) + a,
    "no ADC and no DWI": lambda t, _a, s: t + series(s[1], 6, DWI, DiffusionBValue=1400.0),
    "no valid PixelSpacing": lambda t, a, _: changed(t[:1], PixelSpacing=[0, 0]) + t[1:] + a,
    "differ in orientation": lambda t, a, _: changed(t[:1], PixelSpacing=[1, 1]) + t[1:] + a,
    "does not fit its Rows": lambda t, a, _: changed(t, Columns=36) + a,
    "no valid RescaleSlope": lambda t, a, _: t + changed(a, RescaleIntercept=0),
    "an intercept that does not fit": lambda t, a, _: (
        changed(t[:1], RescaleSlope=1, RescaleIntercept=3) + t[1:] + a
    ),
    "does not fit the other": lambda t, a, _: t + changed(a[:1], RescaleSlope=1.3) + a[1:],
    "No axial T2w was found, and a DICOM file has no valid ImageOrientationPatient": (
        lambda t, a, _: changed(t, ImageOrientationPatient=[0] * 6) + a
    ),
    "several images at each position": lambda t, a, s: t + a + _second_volume(s),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_study_names_its_cause_and_no_patient(small, base, tmp_path, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_study(save(FAULTS[cause](*base, small), tmp_path))
    assert "PRIVATE" not in str(raised.value)


def test_an_enhanced_file_cut_at_its_start_is_named_as_the_cause(base, tmp_path):
    (path,) = save(enhanced(base[1]), tmp_path).iterdir()
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="No ADC was found, and a DICOM file is truncated"):
        read_study(save(base[0], tmp_path))


@pytest.mark.parametrize("kept", [200, 700, -100])
def test_a_truncated_end_slice_is_not_passed_over(small, base, tmp_path, kept):
    (path,) = save(base[0][-1:], tmp_path).iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="truncated"):
        read_pair(save(base[0][:-1], tmp_path), small[1])
    with pytest.raises(InputError, match="truncated"):
        read_study(save(base[1], tmp_path))


@pytest.mark.parametrize(
    ("t2w", "adc", "cause"),
    [
        ("adc", "t2w", "swapped"),
        ("t2w", "t2w", "twice"),
        ("t2w", "dwi", "high-b DWI"),
        (".", "adc", "3 series"),
    ],
)
def test_wrong_series_folders(study, t2w, adc, cause):
    with pytest.raises(InputError, match=cause):
        analyze(study / t2w, study / adc)


def test_series_folders_of_two_patients(base, tmp_path):
    adc = save(changed(base[1], PatientID="other"), tmp_path / "adc")
    with pytest.raises(InputError, match="different patients"):
        analyze(save(base[0], tmp_path / "t2w"), adc)
