import json
import sys

import pytest

from ProstAttentionLib import InputError
from ProstAttentionLib.cli.benchmarks import suite
from ProstAttentionLib.cli.benchmarks.timing import time_call, time_process


def test_a_processs_own_peak_memory_is_measured_and_a_failure_is_no_time():
    small, large = (
        time_process("fill", [sys.executable, "-c", f"b'x' * ({size} << 20)"], 1)
        for size in (1, 201)
    )
    assert large.peak_mb - small.peak_mb == pytest.approx(200, abs=20)
    with pytest.raises(InputError, match="status 3"):
        time_process("fail", [sys.executable, "-c", "raise SystemExit(3)"], 1)


def test_the_benchmark_lists_every_row_and_names_a_missing_baseline(command, tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "_PAPER_SLICES", 1)
    monkeypatch.setattr(suite, "time_call", lambda name, action, _: time_call(name, action, 1))
    monkeypatch.setattr(suite, "time_process", lambda name, words, _: time_process(name, words, 1))
    status, text, _ = command(
        "benchmark", "-o", tmp_path, "--exams", 1, "--taps", "no-such-program"
    )
    assert status == 0
    assert "TAPS was not timed" in text
    assert len(json.loads((tmp_path / "benchmark.json").read_text())) == 5
