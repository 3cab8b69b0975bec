"""Small cohorts of phantoms, for testing the commands. They say nothing about accuracy."""

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.simulation.simulated_exam import simulate_exam
from support.images import array


def exam_images(seed):
    """Return a phantom's images by file name. Odd seeds have two lesions of grade group 3."""
    exam = simulate_exam(seed, pixels=160, slices=17, with_lesions=seed % 2 == 1)
    labels = exam.reference
    lesions = Grid.of(labels.lesions).image((array(labels.lesions) > 0) * np.uint8(3))
    images = {"t2w": exam.t2w, "adc": exam.adc, "gland": labels.gland, "zones": labels.zones}
    return images | {"lesions": lesions}


def write_cohort(folder, count):
    for seed in range(1, count + 1):
        (folder / f"{seed:03}").mkdir(parents=True)
        for name, image in exam_images(seed).items():
            sitk.WriteImage(image, folder / f"{seed:03}" / f"{name}.nii.gz")
    return folder
