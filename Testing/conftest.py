import os
from pathlib import Path

import pytest
from hypothesis import settings

from ProstAttentionLib import analyze
from ProstAttentionLib.simulation.simulated_exam import simulate_exam
from support.dicom_writer import write_study

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def phantom():
    return simulate_exam()


@pytest.fixture(scope="session")
def result(phantom):
    """The phantom's result, with every candidate shown."""
    return analyze(phantom.t2w, phantom.adc, threshold=0.0)


@pytest.fixture(scope="session")
def study(phantom, tmp_path_factory):
    """The phantom as a DICOM study. Tests that change it work on a copy."""
    return write_study(phantom, tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("PROSTATTENTION_DATA")
    if not folder:
        pytest.skip("set PROSTATTENTION_DATA to the folder of real exams")
    return Path(folder)
