"""Prints how the time and peak memory of `train` or `batch` grow with a cohort of phantoms."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from ProstAttentionLib.cli.benchmarks.timing import PROSTATTENTION, time_process
from support.cohorts import write_cohort


def train(count, scratch):
    options = ("--fine-tune", "--folds", "2", "--minutes", "0.3")
    return ["train", write_cohort(scratch / "cohort", count), *options]


def batch(count, scratch):
    write_cohort(scratch / "cohort", 10)
    folders = (f"cohort/{number % 10 + 1:03}" for number in range(count))
    rows = (f"{row},{one}/t2w.nii.gz,{one}/adc.nii.gz\n" for row, one in enumerate(folders))
    (scratch / "list.csv").write_text("id,t2w,adc\n" + "".join(rows))
    return ["batch", scratch / "list.csv"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("train", "batch"))
    name = parser.parse_args().command
    prepare, counts = {"train": (train, (20, 200)), "batch": (batch, (50, 500))}[name]
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            command = [*PROSTATTENTION, *prepare(count, Path(folder)), "-o", Path(folder, "out")]
            print(time_process(f"{name}, {count} exams", command, 1), flush=True)
