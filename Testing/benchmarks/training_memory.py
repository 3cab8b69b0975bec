"""Prints the peak memory of a whole `train` run on cohorts of phantoms. See docs/speed.md."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.speed import PROSTATTENTION, time_process
from support.cohorts import write_cohort

if __name__ == "__main__":
    for count in (20, 200):
        with tempfile.TemporaryDirectory() as scratch:
            cohort = write_cohort(Path(scratch, "cohort"), count)
            options = ("--fine-tune", "--folds", "2", "--minutes", "0.3")
            command = [*PROSTATTENTION, "train", cohort, "-o", Path(scratch, "model"), *options]
            time_process(f"train, {count} exams", command, 1)
