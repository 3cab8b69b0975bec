"""Times every feature through each interface, on one exam or on its 1024 x 1024 x 60 enlargement.

`prostattention benchmark` has the headline figures and the baselines. See docs/speed.md.
"""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

sys.path.insert(0, str(Path(__file__).parents[1]))

from ProstAttentionLib import analyze, load_result, save_result
from ProstAttentionLib.characterisation.radiomics.on_exam import gland_maps
from ProstAttentionLib.cli.benchmarks.timing import PROSTATTENTION, Timing, time_call, time_process
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.revision import Outlines, remeasure


def show(name, action, repeats=3):
    print(time_call(name, action, repeats), flush=True)


def enlarged(path, size, scratch):
    image = sitk.ReadImage(path)
    grid = Grid.of(image)
    spacing_mm = tuple(np.multiply(grid.size, grid.spacing_mm) / size)
    sitk.WriteImage(
        grid.recentred(grid.centre_mm, size, spacing_mm).resample(image), scratch / path.name
    )
    return scratch / path.name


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
    run, out = (*PROSTATTENTION, "run"), ("-o", scratch / "out")
    print(time_process("run", [*run, options.t2w, options.adc, *out], 3))
    exports = ("--export", "report,targets,features")
    print(time_process("run, with exports", [*run, options.t2w, options.adc, *out, *exports], 3))
    if options.study:
        command = [*run, with_1000_files(options.study, scratch / "study"), *out]
        print(time_process("run, study of 1,000 files", command, 3))
        exports = ("--export", "report,seg,rtstruct,sr,targets,features")
        print(time_process("run, study of 1,000 files, all exports", [*command, *exports], 3))


def time_python(options, scratch):
    images = [sitk.ReadImage(path) for path in (options.t2w, options.adc)]
    result = analyze(*images)
    show("analyze", lambda: analyze(*images))
    show("save_result", lambda: save_result(result, scratch / "saved"))
    show("load_result", lambda: load_result(scratch / "saved"))
    show("The 12 radiomics maps", lambda: gland_maps(result.exam, result.gland))


def with_20_candidates(result):
    """Scatter blobs over the gland, with scores that span the slider."""
    grid, rng = Grid.of(result.gland), np.random.default_rng(0)
    inside = grid.points_of(sitk.GetArrayViewFromImage(result.gland))
    boxes = [grid.around([point], 3.0) for point in rng.choice(inside, 20)]
    blobs = {n: box.image(np.ones(box.size[::-1], np.uint8)) for n, box in enumerate(boxes, 1)}
    first = result.findings.lesions[0]
    lesions = tuple(replace(first, id=n, score=1 - n / 40) for n in blobs)
    findings = replace(result.findings, lesions=lesions)
    return remeasure(findings, result.exam, Outlines(result.gland, blobs, result.zones))


def time_module(options, scratch):
    from PyQt5.QtCore import QTimer
    from PyQt5.QtTest import QTest

    from ProstAttentionSlicer.scene.record import Role
    from slicer_host.window import Window
    from support.scene import load_file

    window, ticks, heartbeat = Window(scratch), [], QTimer()
    window.logic.select(load_file(options.t2w), load_file(options.adc))
    window.settle()
    heartbeat.timeout.connect(lambda: ticks.append(time.perf_counter()))
    heartbeat.start(2)

    def run():
        window.click("runButton")
        window.wait_until_idle()
        while not window.result.gland_node.GetSegmentation().ContainsRepresentation(
            "Closed surface"
        ):
            QTest.qWait(1)

    show("Run click to segments in the scene", run)
    window.settle()
    heartbeat.stop()
    print(Timing("  the longest that the window blocked", max(b - a for a, b in pairwise(ticks))))
    result, folders = window.result, (scratch / f"export-{number}" for number in count())
    window.reach("slider")
    show("Measuring again after an edit", result.to_result)
    show(
        "A review entry", lambda: (result.review(1, note=str(time.time())), window.widget.refresh())
    )
    show("Showing a radiomics map", lambda: result.show_radiomics_map("entropy"))
    result.show_radiomics_map(None)
    show("Export with a report", lambda: result.export(next(folders), ["report"]))

    result.review(1, note="")
    result.take(with_20_candidates(result.to_result()), result.record[Role.ADC])
    window.settle()
    steps = count()

    def step():
        window.ui.slider.value = abs(next(steps) % 40 - 20) / 20 * window.ui.slider.maximum
        window.panel.repaint()

    show(f"A slider step, {len(result.findings.lesions)} candidates", step, 80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("t2w", type=Path)
    parser.add_argument("adc", type=Path)
    parser.add_argument("--study", type=Path, help="a DICOM study folder")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.large:
            options.t2w = enlarged(options.t2w, (1024, 1024, 60), scratch)
            options.adc = enlarged(options.adc, (256, 256, 60), scratch)
        for measure in (time_commands, time_python, time_module):
            measure(options, scratch)


if __name__ == "__main__":
    main()
