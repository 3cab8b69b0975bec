"""Times each interface on one exam, beside TAPS if it is given. See docs/speed.md."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pydicom

sys.path.insert(0, str(Path(__file__).parents[1]))

PROSTATTENTION = (sys.executable, "-m", "ProstAttentionLib")
# A child's peak memory includes its parent's at the fork, so a small process does the forking.
MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def time_process(name, command, repeats):
    """Print and return the median wall time of a command."""
    runs = [
        subprocess.check_output([sys.executable, "-c", MEASURE, *command]).split()
        for _ in range(repeats)
    ]
    seconds = statistics.median(float(run[0]) for run in runs)
    print(f"{name:<44}{seconds:8.3f} s{max(float(run[1]) for run in runs):8.0f} MB", flush=True)
    return seconds


def time_call(name, action, repeats):
    times = []
    for index in range(repeats):
        started = time.perf_counter()
        action(index)
        times.append(time.perf_counter() - started)
    print(f"{name:<44}{statistics.median(times):8.3f} s (slowest {max(times):.3f})", flush=True)


def with_1000_files(study, folder):
    """Copy a study, and fill it up with further dynamic series made from its last file."""
    shutil.copytree(study, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    files = [path for path in folder.rglob("*") if path.is_file()]
    filler = pydicom.dcmread(files[-1])
    filler.update({"ScanningSequence": "GR", "EchoTime": 1.4, "SeriesDescription": "dynamic"})
    filler.ImageType = ["ORIGINAL", "PRIMARY", "M"]
    for index in range(1000 - len(files)):
        filler.SeriesInstanceUID = f"2.25.{1000 + index // 16}"
        filler.SOPInstanceUID = pydicom.uid.generate_uid()
        filler.save_as(folder / f"filler{index}")
    return folder


def time_commands(options, scratch):
    out = ("-o", scratch / "out")
    ours = time_process("run", [*PROSTATTENTION, "run", options.t2w, options.adc, *out], 7)
    if options.taps:
        theirs = time_process(
            "taps segment", [options.taps, "segment", options.t2w, scratch / "t.nii.gz"], 3
        )
        print(f"run is {theirs / ours:.1f} times faster")
    if options.study:
        command = [*PROSTATTENTION, "run", with_1000_files(options.study, scratch / "study"), *out]
        time_process("run, study of 1,000 files", command, 5)
        exports = ("--export", "report,seg,rtstruct,sr,targets,features")
        time_process("run, study of 1,000 files, all exports", [*command, *exports], 5)


def time_module(options, scratch):
    import SimpleITK as sitk

    from ProstAttentionLib import analyze
    from slicer_host.window import Window
    from support.scene import load_file

    images = [sitk.ReadImage(path) for path in (options.t2w, options.adc)]
    analyze(*images)
    time_call("analyze, warm", lambda _: analyze(*images), 7)

    window = Window(scratch)
    window.logic.select(load_file(options.t2w), load_file(options.adc))
    window.settle()

    def run(_):
        window.click("runButton")
        window.wait_until_idle()

    def step(index):
        window.ui.slider.value = index % 2 * window.ui.slider.maximum
        window.panel.repaint()

    time_call("Run click to segments in the scene", run, 3)
    time_call(f"slider step, {len(window.result.findings.lesions)} candidates", step, 40)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("t2w", type=Path)
    parser.add_argument("adc", type=Path)
    parser.add_argument("--study", type=Path, help="a DICOM study folder")
    parser.add_argument("--taps", help="the taps program of lavlab-taps")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(options, Path(scratch))
        time_module(options, Path(scratch))


if __name__ == "__main__":
    main()
