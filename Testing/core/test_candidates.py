"""The rules for candidates and measurements, on hand-made probabilities."""

import numpy as np
import pytest

from ProstAttentionLib.characterisation.measurements import measure_gland, measure_lesion
from ProstAttentionLib.detection.candidates import find_candidates, gleason_map, lesion_probability
from ProstAttentionLib.detection.prediction import Prediction
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.folder import CandidateRule

GRID = Grid((60, 60, 11), (1.0, 1.0, 3.0), (0.0, 0.0, 0.0), (1, 0, 0, 0, 1, 0, 0, 0, 1))
SHAPE = (11, 60, 60)
EXAM = Exam(*[GRID.image(np.ones(SHAPE, np.float32))] * 2, GRID)


def box(where):
    mask = np.zeros(SHAPE, bool)
    mask[where] = True
    return mask


GLAND = box(np.s_[1:10, 10:40, 10:40])
ZONES = (GLAND * np.where(box(np.s_[:, 10:30, 15:35]), 2, 1)).astype(np.uint8)
ANATOMY = Anatomy(GRID, GLAND, ZONES, np.full(SHAPE, 1000, np.float32))


def predicted(*patches):
    classes = np.zeros((6, *SHAPE), np.float32)
    for where, grades in patches:
        classes[2:, box(where)] = np.array(grades)[:, None]
    classes[1] = 1 - classes.sum(axis=0)
    return Prediction(GRID, GLAND.astype(np.float32), None, classes, "cpu")


def candidates(*patches, threshold=0.2, peak=False):
    prediction = predicted(*patches)
    probability = lesion_probability(prediction, ANATOMY)
    return find_candidates(CandidateRule(threshold, peak), probability, prediction, ANATOMY)


def test_a_tumour_whose_grades_are_split_is_one_candidate_scored_by_their_sum():
    left, right = (
        (np.s_[5, 20:25, 20:25], [0.4, 0.2, 0, 0]),
        (np.s_[5, 20:25, 25:30], [0, 0, 0.4, 0.4]),
    )
    (found,) = candidates(left, right)
    assert len(found.voxels) == 50
    assert found.score == pytest.approx(0.7)
    assert candidates(left, right, peak=True)[0].score == pytest.approx(0.8)
    assert found.grade_probabilities == pytest.approx(np.array([2, 1, 2, 2]) / 7)


def test_the_papers_map_takes_the_likeliest_class_and_so_can_miss_a_split_tumour():
    split, clear = (np.s_[2, 20:25, 20:25], [0.15] * 4), (np.s_[6, 20:25, 20:25], [0, 0, 0.6, 0])
    groups = gleason_map(predicted(split, clear), ANATOMY)
    assert np.array_equal(groups, 3 * box(clear[0]))
    assert (len(candidates(split, clear)), len(candidates(split, clear, threshold=None))) == (2, 1)


@pytest.mark.parametrize(("voxels", "count"), [(14, 0), (15, 1)])
def test_a_candidate_has_at_least_45_cubic_millimetres(voxels, count):
    assert len(candidates((np.s_[5, 20, 20 : 20 + voxels], [0, 0.9, 0, 0]))) == count


@pytest.mark.parametrize(("start", "count"), [(37, 1), (44, 1), (45, 0)])
def test_a_candidate_is_never_clipped_but_is_dropped_beyond_5_mm(start, count):
    found = candidates((np.s_[5, 20:25, start : start + 12], [0, 0.9, 0, 0]))
    assert [len(one.voxels) for one in found] == [60] * count


def test_the_gleason_group_does_not_decide_rank():
    low, high = (np.s_[2, 20:25, 20:25], [0.9, 0, 0, 0]), (np.s_[6, 20:25, 20:25], [0, 0, 0, 0.5])
    assert [one.score for one in candidates(high, low)] == pytest.approx([0.9, 0.5])


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (np.s_[5, 34:38, 34:38], ("left", "mid", "PZ", "PZpl")),
        (np.s_[1, 35:39, 20:23], ("right", "apex", "PZ", "PZpm")),
        (np.s_[5, 14:18, 10:14], ("right", "mid", "PZ", "PZa")),
        (np.s_[9, 17:20, 29:33], ("left", "base", "TZ", "TZa")),
        (np.s_[5, 25:29, 17:21], ("right", "mid", "TZ", "TZp")),
        (np.s_[5, 10:13, 23:27], ("midline", "mid", "TZ", "AS")),
        (np.s_[8, 31:34, 27:30], ("left", "base", "PZ", "CZ")),
        (np.s_[5, 32:36, 41:44], ("left", "mid", "PZ", "PZpl")),
    ],
)
def test_side_level_zone_and_sector(where, expected):
    lesion = measure_lesion(np.argwhere(box(where)), EXAM, ANATOMY)
    assert (lesion.side, lesion.level, lesion.zone, lesion.sector) == expected


def test_the_diameter_is_axial_and_the_adc_leaves_out_what_is_unmeasured():
    adc = ANATOMY.adc.copy()
    adc[:, :, 20:22], adc[:, :, 22:24] = 0, 500
    voxels = np.argwhere(box(np.s_[2:9, 20, 20:32]))
    lesion = measure_lesion(voxels, EXAM, Anatomy(GRID, GLAND, ZONES, adc))
    assert (lesion.diameter_mm, lesion.adc_mean, lesion.adc_10th_percentile) == (12, 900, 500)


def test_the_diameter_spans_one_piece_and_names_its_own_image():
    two_horns = box(np.s_[3, 20, 10:16]) | box(np.s_[3, 20, 34:40])
    bridge, core = box(np.s_[4, 21, 15:35]), box(np.s_[5:8, 17:26, 20:29])
    lesion = measure_lesion(np.argwhere(two_horns | bridge | core), EXAM, ANATOMY)
    assert (lesion.diameter_mm, lesion.image_number) == (20, 5)
    assert sorted(lesion.caliper_lps_mm) == [(14.5, 21, 12), (34.5, 21, 12)]
    assert lesion.target_lps_mm[2] == 18


def test_a_rings_target_lies_inside_it_though_its_centroid_does_not():
    ring = box(np.s_[5, 15:35, 15:35]) & ~box(np.s_[5, 18:32, 18:32])
    lesion = measure_lesion(np.argwhere(ring), EXAM, ANATOMY)
    assert ring[tuple(GRID.to_index(lesion.target_lps_mm).round().astype(int)[::-1])]
    assert lesion.image_number == 6


def test_the_glands_volumes_and_diameters():
    gland = measure_gland(EXAM, ANATOMY)
    assert (gland.volume_ml, gland.transition_zone_ml, gland.peripheral_zone_ml) == (
        24.3,
        10.8,
        13.5,
    )
    assert (gland.width_mm, gland.depth_mm, gland.length_mm, gland.cut_off) == (30, 30, 27, False)
