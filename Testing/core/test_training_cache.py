"""The cache of prepared exams that lets training resume."""

from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.training.detector.workspace import Workspace


def test_a_file_overwritten_inside_a_dicom_folder_renews_the_cache(tmp_path):
    image = tmp_path / "study/series/IM1"
    image.parent.mkdir(parents=True)
    image.write_bytes(b"first")
    workspace, case = Workspace(tmp_path / "training", {}), Case("a", "a", tmp_path / "study")
    cached = workspace.scan(case, "network")
    assert workspace.scan(case, "network") == cached
    image.write_bytes(b"corrected")
    assert workspace.scan(case, "network") != cached
