"""Measures the comparison with a prior: registration, repeatability and the matching of lesions.

No real pair of exams with images is at hand, so each second exam is made from the first.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.characterisation.change import repeatability
from ProstAttentionLib.characterisation.change.registration import register
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.detection.network_predictor import NetworkPredictor
from ProstAttentionLib.evaluation.intervals import share_interval
from ProstAttentionLib.imaging.geometry import Grid, to_axial_order
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.model.network import Backend, Device
from ProstAttentionLib.reading.dicom.study import read_study
from ProstAttentionLib.results.change import Course, changes, gland_change, reported_changes
from ProstAttentionLib.results.change_wording import comparison_lines
from ProstAttentionLib.results.comparing import LEAST_UNCHECKED_DICE, with_prior
from support.follow_up import Images, deformation, relocated, rigid_motion

LIMITS = {
    "volume_ml": repeatability.LESION_VOLUME_ML,
    "diameter_mm": repeatability.LESION_DIAMETER_MM,
    "adc_mean": repeatability.LESION_ADC,
    "gland_ml": repeatability.GLAND_VOLUME_ML,
}
EXPECTED = {"grown": Course.LARGER, "added": Course.NEW, "removed": Course.GONE}


def share_text(count, total):
    low, high = share_interval(count / max(total, 1), total)
    return f"{count} of {total} ({count / max(total, 1):.1%}; 95% interval {low:.0%} to {high:.0%})"


def points_of(mask):
    return Grid.of(mask).points_of(sitk.GetArrayViewFromImage(mask))


def labelled_gland(path, labels):
    gland = sitk.ReadImage(path) > 0
    grid = Grid.of(gland)
    box = grid.around(grid.corners_of(sitk.GetArrayViewFromImage(gland)), 20)
    voxels = box.labels(gland)
    for zones in labels.glob(f"zonal_pz_tz/AI/*/{path.name}"):
        voxels *= box.labels(sitk.ReadImage(zones)).clip(1, 2).astype(np.uint8)
    return to_axial_order(box.image(voxels))


def registration(data, rng):
    labels, exams = data / "picai_labels/anatomical_delineations", defaultdict(list)
    for path in sorted(labels.glob("whole_gland/AI/*/*.nii.gz")):
        exams[path.name.split("_")[0]].append(path)
    rows, glands = [], []
    for paths in (paths for paths in exams.values() if len(paths) > 1):
        prior, current = (labelled_gland(path, labels) for path in paths[:2])
        volumes = [len(points_of(one)) * Grid.of(one).voxel_ml for one in (prior, current)]
        found = register(current, relocated(prior, rigid_motion(rng, (0, 0, 0), 40, 300)))
        best = 2 * min(volumes) / sum(volumes)
        glands.append((current, prior))
        rows.append((found.rigid.gland_dice, best, found.affine.gland_dice))
    print(f"Gland Dice of {len(rows)} patients' first two exams, from a random position:")
    names = ("rigid", "the most that the two volumes allow a rigid map", "affine")
    for name, values in zip(names, np.transpose(rows), strict=True):
        print(f"  {name}: median {np.median(values):.3f}, lowest {values.min():.3f}")
    mixed = (register(ours, glands[index - 1][1]) for index, (ours, _) in enumerate(glands))
    refused = sum(one.rigid.gland_dice < LEAST_UNCHECKED_DICE for one in mixed)
    print(f"  another patient's prior, refused by its gland alone: {refused} of {len(glands)}")


class Trials:
    def __init__(self, model, rng):
        self.model, self.rng = model, rng
        self.predictor = NetworkPredictor(model, Backend.ONNX, Device.CPU)
        self.repeats, self.repeat_courses = defaultdict(list), Counter()
        self.matches, self.courses, self.seconds = Counter(), defaultdict(Counter), []
        self.refused = 0

    def analysed(self, *images):
        return analyze(*images, model=self.model, predictor=self.predictor)

    def follow_up(self, prior, images, warp):
        """Return the second exam compared with the first, and the true map from it to the first."""
        centre = points_of(prior.gland).mean(axis=0).tolist()
        # The patient lies otherwise to the slices, and the scanner has other coordinates.
        lying = rigid_motion(self.rng, centre, (6, 3, 3), (3, 3, 1.8))
        table = rigid_motion(self.rng, centre, 15, 80)
        later = images.rescanned(self.rng, sitk.CompositeTransform([warp, lying])).relocated(table)
        try:
            result = self.analysed(later.t2w, later.adc)
            started = time.process_time()
            result = with_prior(result, prior)
        except InputError as error:
            print(f"Refused: {error}")
            self.refused += 1
            return None, None
        self.seconds.append(time.process_time() - started)
        return result, sitk.CompositeTransform([warp, lying, table.GetInverse()])

    def note_repeat(self, findings):
        self.repeats["gland_ml"].append(gland_change(findings).volume_ml)
        for change in reported_changes(findings):
            self.repeat_courses[str(change.course)] += 1
            for name in list(LIMITS)[:3]:
                if (difference := getattr(change, name)) and difference.trend:
                    self.repeats[name].append(difference)

    def note_matches(self, result, prior, true_map):
        """A match is right if the true map lays the two outlines on each other.

        A lesion without a match is right if no other lesion without one lies under it.
        """
        ours = sitk.GetArrayViewFromImage(result.candidates)
        moved = sitk.Resample(
            prior.candidates, result.candidates, true_map, sitk.sitkNearestNeighbor
        )
        theirs, pairs = sitk.GetArrayViewFromImage(moved), result.findings.prior_ids
        shared = Counter(zip(ours[ours > 0].tolist(), theirs[ours > 0].tolist(), strict=True))
        sizes = [Counter(labels[labels > 0].tolist()) for labels in (ours, theirs)]
        true = {
            (a, b) for (a, b), n in shared.items() if b and n >= min(sizes[0][a], sizes[1][b]) / 10
        }
        missed = [(a, b) for a, b in true if a not in pairs and b not in pairs.values()]
        reported = reported_changes(result.findings)
        for change in changes(result.findings):
            a, b = (one and one.id for one in (change.lesion, change.prior))
            right = (a, b) in true if a and b else not any(a == x or b == y for x, y in missed)
            for group in ("all candidates", "reported")[: 1 + (change in reported)]:
                self.matches[group, right] += 1

    def note_edit(self, kind, result, true_map, prior_id, place_mm):
        def is_edited(change):
            if prior_id:
                return change.prior and change.prior.id == prior_id
            lesion = change.lesion
            there = lesion and true_map.TransformPoint(lesion.centroid_lps_mm)
            return lesion and np.linalg.norm(np.subtract(there, place_mm)) < 8

        change = next(filter(is_edited, changes(result.findings)), None)
        self.courses[kind][str(change.course) if change else "not detected"] += 1

    def run(self, case, kinds):
        pair, gland = case.read_images(), case.read_reference().gland
        centre = points_of(gland).mean(axis=0)
        images = Images.around(pair.t2w, pair.adc, centre)
        prior = self.analysed(images.t2w, images.adc)
        largest = max(prior.findings.reported, key=lambda one: one.volume_ml, default=None)
        for kind in kinds:
            edited, growth, prior_id, place = images, {}, None, None
            if kind == "added" or (kind in EXPECTED and largest is None):
                kind, place = "added", self.free_place(prior)  # noqa: PLW2901
                edited = images.with_lesion(place)
            elif kind == "grown":
                radius_mm = np.cbrt(largest.volume_ml * 750 / np.pi)
                growth = {"growing_at_mm": largest.centroid_lps_mm, "radius_mm": radius_mm}
                prior_id = largest.id
            elif kind == "removed":
                edited = images.without_lesion(prior.candidates == largest.id, prior.gland)
                prior_id = largest.id
            is_repeat = kind == "repeated"
            warp = sitk.Transform() if is_repeat else deformation(self.rng, centre, **growth)
            result, true_map = self.follow_up(prior, edited, warp)
            if result and is_repeat:
                self.note_repeat(result.findings)
            elif result:
                self.note_matches(result, prior, true_map)
                self.note_edit(kind, result, true_map, prior_id, place)

    def free_place(self, prior):
        """Choose a point of the peripheral zone, as far from every candidate as a few tries get."""
        places = self.rng.choice(points_of(prior.zones == 1), 8)
        taken = np.concatenate([points_of(prior.candidates), [[1e3] * 3]])
        return max(places, key=lambda one: np.linalg.norm(taken - one, axis=1).min())

    def report(self):
        print(f"Nothing changed ({self.refused} copies of any kind were refused):")
        for name, limit in LIMITS.items():
            found = self.repeats[name]
            amounts = np.abs([one.amount for one in found])
            smaller = np.array([min(one.prior, one.current) for one in found])
            beyond = sum(one.trend is not None and one.trend != "within limits" for one in found)
            # With the amount as it is, the share that 95% of the repeats stay within.
            needed = np.percentile(np.where(amounts > limit.amount, amounts / smaller, 0), 95)
            print(
                f"  {name}: median {np.median(amounts):.3g} ({np.median(amounts / smaller):.0%}), "
                f"95th percentile {np.percentile(amounts, 95):.3g} "
                f"({np.percentile(amounts / smaller, 95):.0%}); {limit} needs a share of "
                f"{needed:.2f}, and is exceeded by {share_text(beyond, len(found))}"
            )
        print(f"  reported lesions: {dict(self.repeat_courses)}\nDeformed, with a lesion changed:")
        for group in ("reported", "all candidates"):
            right, wrong = self.matches[group, True], self.matches[group, False]
            print(f"  {group}, matched rightly: {share_text(right, right + wrong)}")
        for kind, courses in self.courses.items():
            print(f"  {kind}, which should be called {EXPECTED[kind]}: {dict(courses)}")
        median, most = np.median(self.seconds), max(self.seconds)
        print(f"CPU seconds for a comparison: median {median:.2f}, most {most:.2f}")


def repeated_t2w(data, trials):
    study = data / "dicom/ProstateX-0001"
    first, second = (trials.analysed(read_study(study, number)) for number in (6, 10))
    findings = with_prior(second, first).findings
    print(
        "ProstateX-0001, T2w series 6 and 10 with one ADC:", *comparison_lines(findings), sep="\n  "
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds exams/, dicom/ and picai_labels/")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seed", type=int, default=4, help="0 to 3 guided the settings")
    parser.add_argument("--exams", type=int, help="use only so many")
    parser.add_argument("--only", choices=("registration", "repeatability", "matching"))
    options = parser.parse_args()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    rng = np.random.default_rng(options.seed)
    if options.only in (None, "registration"):
        registration(options.data, rng)
    if options.only != "registration":
        trials = Trials(load_model(options.model), rng)
        repeated_t2w(options.data, trials)
        cases = [one for one in read_cohort(options.data / "exams") if one.gland]
        edits = list(EXPECTED)
        for index, case in enumerate(cases[: options.exams]):
            trials.run(case, ["repeated", edits[(index + options.seed) % 3]])
        trials.report()
    print(f"{time.process_time():.0f} CPU seconds in all")


if __name__ == "__main__":
    main()
