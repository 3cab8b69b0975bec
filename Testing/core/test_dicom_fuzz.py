"""Whatever happens to header attributes, the outcome is the right images or one true sentence.

Set PROSTATTENTION_FUZZ_ROUNDS for a longer run.
"""

import copy
import logging
import os
import random
import re

import numpy as np
import pytest
from pydicom.uid import RLELossless

from ProstAttentionLib import InputError
from ProstAttentionLib.output.dicom.objects import dicom_files
from ProstAttentionLib.reading.dicom.study import read_study
from support.dicom_reader import assert_same_image, validation_errors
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
    with_source,
)
from support.images import array

ROUNDS = int(os.environ.get("PROSTATTENTION_FUZZ_ROUNDS", "12"))
EXPORTS = ("seg", "sr", "rtstruct")
SECRETS = {
    "PatientBirthDate": "19500131",
    "SeriesDescription": "PRIVATE scan",
    "AccessionNumber": "PRIVATE",
    "PatientSex": "M",
    "PatientAge": "074Y",
    "StudyTime": "120000",
    "SeriesTime": "121000",
    "SpacingBetweenSlices": 3,
}
GARBAGE = (None, b"", b"PRIVATE", b"M\xfcller\x1b$B\xff", b"\0\0", b"\\", b"nan", b"1e999", b"-1")
NUMBERS = (b"0", b"3", b"1e30", b"0\\0\\0", b"7\\7", b"1\\0\\0\\0\\0\\1", b"\x0c\0", b"\1\0")
"""Only for single images: the same plausible number on all of them is another valid study."""
SCALES = {"RescaleSlope": 0.5, "RescaleIntercept": 0}


@pytest.fixture(scope="module")
def studies(phantom):
    t2w_image, adc_image = (image[:, :, 1:7] for image in small_pair(phantom))
    t2w = series(t2w_image, 4, T2W | SECRETS)
    adc = series(adc_image * 2, 7, ADC | SECRETS | SCALES)
    dwi = [series(weighted(adc_image, b), 6, DWI | SECRETS, DiffusionBValue=b) for b in (0, 800)]
    rle = copy.deepcopy(adc)
    for file in rle:
        file.compress(RLELossless)
    forms = {
        "classic": (t2w, adc),
        "enhanced": (enhanced(t2w), enhanced(adc)),
        "compressed": ([compressed(file, "JPEG2000") for file in t2w], rle),
        "dwi": (t2w, dwi[0] + dwi[1]),
    }
    changed(forms["enhanced"][1], **dict.fromkeys(SCALES))
    return t2w_image, adc_image, forms


def holders(dataset):
    """Yield a data set and those in its sequences."""
    yield dataset
    for element in dataset.elements():
        for inner in element.value if element.VR == "SQ" and not element.is_raw else ():
            yield from holders(inner)


def spoil(files, rng):
    """Blank, remove or garble one attribute, of one file or of all."""
    everywhere = len(files) > 1 and rng.random() < 0.5
    file = rng.choice(files)
    holder = file if everywhere or rng.random() < 0.5 else rng.choice(list(holders(file)))
    keywords = [one for one in holder.dir() if one != "PixelData" and "Sequence" not in one[-8:]]
    keyword = rng.choice([*keywords, "ScanningSequence"])
    is_single = len(files) > 1 and not everywhere
    value = rng.choice(GARBAGE + NUMBERS if is_single else GARBAGE)
    changed(files if everywhere else [holder], **{keyword: value})
    return keyword, value


def assert_one_true_sentence(error):
    assert re.fullmatch(r"[A-Z][^\n]*; [^\n]*\.", str(error))
    assert not re.search("Müller|PRIVATE|1950|2024|truncated|could not be built", str(error))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("form", ["classic", "enhanced", "compressed", "dwi"])
def test_spoilt_headers(studies, result, tmp_path, capfd, caplog, form, seed):
    t2w, adc, forms = studies
    rng, both = random.Random(f"{form} {seed}"), copy.deepcopy(forms[form])
    # At most one for each series: a scale that has lost both of its halves leaves no trace.
    spoilt = [spoil(files, rng) for files in rng.sample(both, rng.choice([1, 2]))]
    save(both[0] + both[1], tmp_path / "study")
    caplog.clear()
    try:
        pair = read_study(tmp_path / "study")
        assert_same_image(pair.t2w, t2w)
        np.testing.assert_allclose(array(pair.adc), array(adc), atol=2, err_msg=str(spoilt))
        assert not re.search("Müller|PRIVATE|truncated", str((pair.notes, pair.choices)))
        if seed % 4 == 0:
            paths = {name: tmp_path / name for name in EXPORTS}
            exported = dicom_files(with_source(result, pair.source), EXPORTS, name_patient=True)
            for name, (content,) in exported.items():
                paths[name].write_bytes(content)
            assert [validation_errors(path) for path in paths.values()] == [[], [], []]
    except InputError as error:
        assert_one_true_sentence(error)
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
