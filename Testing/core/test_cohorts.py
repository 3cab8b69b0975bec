import shutil

import pytest
import SimpleITK as sitk

from ProstAttentionLib import InputError
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.cohort.points import read_points
from ProstAttentionLib.imaging.reference import UNGRADED
from support.images import array

CLEAN = "id,patient,t2w,adc,case_isup\n007,Zoë,site/001/t2w.nii.gz,site/001/adc.nii.gz,2\n"


@pytest.fixture
def manifest(cohort, tmp_path):
    shutil.copytree(cohort, tmp_path / "site")

    def read(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_cohort(tmp_path / "list.csv")

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(";2", ";2,0"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\").replace("\n", "\r\n"),
        "\ufeff"
        + CLEAN.replace("id,patient,t2w,adc,case_isup", '"ID","Patient ID",T2W,ADC,Case ISUP'),
        "Our cohort, 2026\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(manifest, saved):
    (case,) = manifest(CLEAN)
    assert (case.id, case.patient, case.case_isup) == ("007", "Zoë", 2)
    assert manifest(saved) == [case]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",2", ",3+4"), "Line 2 .* invalid case_isup"),
        (CLEAN + CLEAN.splitlines()[1], "Line 3 .* repeats"),
        (CLEAN.replace("001/adc", "009/adc"), "adc path that does not exist"),
        (CLEAN.replace("id,", "name,"), "no heading row with id"),
        (CLEAN.replace("Zoë", "Doe, Zoë"), "more cells"),
        ("id,t2w\n", "no exams"),
    ],
)
def test_a_faulty_manifest_names_the_line_and_the_cause(manifest, text, cause):
    with pytest.raises(InputError, match=cause):
        manifest(text)


def test_another_encoding_is_refused_with_the_remedy(manifest):
    with pytest.raises(InputError, match="CSV UTF-8"):
        manifest(CLEAN, "cp1252")


def test_a_table_beside_a_folder_adds_facts_and_a_missing_label_is_unknown(cohort, tmp_path):
    site = shutil.copytree(cohort, tmp_path / "site")
    (site / "002" / "lesions.nii.gz").unlink()
    (tmp_path / "site.csv").write_text("id,patient,gland_by\n001,A,Expert\n002,A,\n")
    cases = read_cohort(site)
    assert [(one.patient, one.gland_by) for one in cases[:3]] == [
        ("A", "expert"),
        ("A", None),
        ("003", None),
    ]
    assert cases[1].read_reference().lesions is None
    assert read_cohort(tmp_path / "site.csv") == cases[:2]


def test_a_folder_of_dicom_studies(study, tmp_path):
    shutil.copytree(study, tmp_path / "first" / "export")
    (case,) = read_cohort(tmp_path)
    assert "series 4" in case.read_images().choices[0]


def test_a_binary_mask_of_a_significant_cancer_is_not_grade_group_1(cohort, manifest, tmp_path):
    path = tmp_path / "site" / "001" / "lesions.nii.gz"
    sitk.WriteImage(sitk.ReadImage(cohort / "001" / "lesions.nii.gz") > 0, path)
    (case,) = manifest("id,t2w,lesions,case_isup\n1,site/001,site/001/lesions.nii.gz,3")
    assert array(case.read_reference().lesions).max() == UNGRADED


def test_points_in_the_prostatex_2_form(tmp_path):
    (tmp_path / "p.csv").write_text(
        "ProxID,fid,pos,zone,ggg\nA,1,25.7 31.8 -38.5,PZ,5\nA,2,1 2 3,TZ,\n"
    )
    ((point, ungraded),) = read_points(tmp_path / "p.csv").values()
    assert ungraded.gleason is None
    assert (point.position_lps_mm, point.gleason) == ((25.7, 31.8, -38.5), ">=8")
