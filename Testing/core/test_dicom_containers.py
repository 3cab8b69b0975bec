import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from ProstAttentionLib import InputError
from ProstAttentionLib.reading.sources import read_pair
from support.dicom_reader import assert_same_image
from support.dicom_writer import ADC, T2W, compressed, save, series, small_pair


@pytest.fixture
def folder(phantom, tmp_path):
    t2w, adc = small_pair(phantom)
    save(series(t2w, 4, T2W), tmp_path / "study" / "t2w")
    return save(series(adc, 7, ADC), tmp_path / "study" / "adc").parent


def zipped(folder, into=None):
    """Replace a folder with an archive of it."""
    archive = Path(shutil.make_archive(into or folder, "zip", folder))
    shutil.rmtree(folder)
    return archive


def in_a_folder(folder):
    return zipped(folder, folder.parent / "downloads" / "study").parent


def zipped_series(folder):
    for name in ("t2w", "adc"):
        zipped(folder / name)
    return folder


def with_odd_names(folder):
    """Zip as macOS does, and with names that no file system would take."""
    with zipfile.ZipFile(folder.parent / "STUDY.ZIP", "w") as archive:
        for index, path in enumerate(folder.glob("*/*")):
            archive.writestr(
                ("../up", "/root", "a\\b", "試験")[index % 4] + f"{index}", path.read_bytes()
            )
            archive.writestr(f"__MACOSX/._{index}.zip", b"\0\5\26\7")
    return folder.parent / "STUDY.ZIP"


def by_dicomdir(folder):
    (folder / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    return folder / "DICOMDIR"


def linked(folder):
    if sys.platform == "win32":
        pytest.skip("links need special rights")
    links = folder.parent / "links"
    links.mkdir()
    (folder.parent / "another study.zip").write_bytes(b"not to be found")
    for name, target in {"4": folder / "t2w", "7": folder / "adc", "loop": ".", "up": ".."}.items():
        (links / name).symlink_to(target)
    (links / "broken").symlink_to("broken")
    return links


CONTAINERS = {
    "zip": zipped,
    "zip without a suffix": lambda folder: zipped(folder).rename(folder),
    "zip in a folder": in_a_folder,
    "zipped series": zipped_series,
    "zipped series in a zip": lambda folder: zipped(zipped_series(folder)),
    "odd names": with_odd_names,
    "DICOMDIR": by_dicomdir,
    "links": linked,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_container_gives_its_images_and_nothing_is_unpacked(phantom, folder, tmp_path, container):
    path = CONTAINERS[container](folder)
    before = list(os.walk(tmp_path))
    pair = read_pair(path)
    for read, written in zip((pair.t2w, pair.adc), small_pair(phantom), strict=True):
        assert_same_image(read, written)
    assert pair.notes == ()
    assert list(os.walk(tmp_path)) == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only text in a path")
def test_any_bytes_in_the_path_and_in_the_temporary_folder(phantom, tmp_path, monkeypatch):
    t2w, adc = small_pair(phantom)
    files = [compressed(one, "JPEG") for one in series(adc, 7, ADC)]
    odd = save(series(t2w, 4, T2W) + files, tmp_path / os.fsdecode(b"S\xe4ttiger"))
    monkeypatch.setattr("tempfile.tempdir", str(odd))
    assert_same_image(read_pair(odd).adc, adc)


def _cut(content):
    return content[: len(content) // 2]


def _with_flag(content, offset, value):
    at = content.rindex(b"PK\1\2") + offset
    return content[:at] + bytes([value]) + content[at + 1 :]


def _overwritten(content):
    middle = len(content) // 2
    return content[:middle] + bytes(200) + content[middle + 200 :]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (_cut, "zip archive is truncated or damaged"),
        (lambda content: _with_flag(content, 8, 1), "zip archive is encrypted"),
        (lambda content: _with_flag(content, 10, 9), "zip archive is compressed by a method"),
        (_overwritten, "truncated or damaged"),
    ],
)
def test_an_archive_that_cannot_be_read_says_why(folder, spoil, cause):
    archive = zipped(folder / "adc")
    archive.write_bytes(spoil(archive.read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_pair(folder)


def test_a_cut_archive_is_not_taken_for_the_archive_inside_it(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        for path in list(zipped_series(folder).iterdir()):
            archive.write(path, path.name)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "study.zip").read_bytes()[:-50])
    with pytest.raises(InputError, match="zip archive of the study is truncated"):
        read_pair(tmp_path / "cut.zip")


def test_a_bad_archive_beside_a_whole_study_is_only_noted(folder):
    (folder / "viewer.zip").write_bytes(b"PK\3\4")
    (note,) = read_pair(folder).notes
    assert "zip archive that is truncated or damaged was passed over" in note


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_FILES", 10, "over 10 files"),
        ("MAX_UNPACKED_BYTES", 20_000, "zipped study unpacks to more"),
        ("MAX_UNPACKED_FILE_BYTES", 1000, "zipped file unpacks to more"),
        ("MAX_ARCHIVE_DEPTH", 1, "nested deeper"),
    ],
)
def test_archives_have_limits(folder, monkeypatch, limit, value, cause):
    monkeypatch.setattr(f"ProstAttentionLib.reading.limits.{limit}", value)
    with pytest.raises(InputError, match=cause):
        read_pair(zipped(zipped_series(folder)))


def test_a_zipped_study_is_chosen_from_and_exported(study, command, tmp_path):
    archive = shutil.make_archive(tmp_path / "study", "zip", study)
    options = ("--t2w-series", 4, "--export", "sr,rtstruct")
    assert command("run", archive, "-o", tmp_path / "out", *options)[::2] == (0, "")
    assert {path.stem for path in tmp_path.glob("out/*.dcm")} == {"seg", "sr", "rtstruct"}
