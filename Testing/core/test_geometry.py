from unittest import mock

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ProstAttentionLib.imaging.geometry import Grid, to_axial_order, trimmed
from ProstAttentionLib.imaging.regions import components, fill_slice_holes
from support.images import array, reordered


def triples(values):
    return st.tuples(values, values, values)


@st.composite
def images(draw):
    size = draw(triples(st.integers(3, 9)))
    pixel_mm = draw(st.floats(0.3, 1.5))
    angles = draw(triples(st.floats(-25, 25)))
    direction = tuple(Rotation.from_euler("xyz", angles, degrees=True).as_matrix().ravel())
    grid = Grid(size, (pixel_mm, pixel_mm, 3.0), draw(triples(st.floats(-200, 200))), direction)
    return grid.image(np.arange(1, np.prod(size) + 1, dtype=np.float32).reshape(size[::-1]))


orders = st.tuples(st.permutations([0, 1, 2]), triples(st.booleans()))


@given(images(), triples(st.floats(-5, 15)))
def test_indices_and_points_agree_with_simpleitk(image, index):
    point = image.TransformContinuousIndexToPhysicalPoint(index)
    assert Grid.of(image).to_patient(index) == pytest.approx(point)
    assert Grid.of(image).to_index(point) == pytest.approx(index, abs=1e-6)


@given(images(), orders)
def test_every_axis_order_comes_back_to_the_same_image(image, order):
    restored = to_axial_order(reordered(image, *order))
    assert np.array_equal(array(restored), array(image))
    assert restored.GetOrigin() == pytest.approx(image.GetOrigin())


@given(images(), orders)
def test_a_box_is_embedded_where_it_was_cut_from(image, order):
    box, other = image[1:, :-1, 1:], reordered(image, *order)
    embedded = Grid.of(other).embed(box)
    assert Grid.of(embedded) == Grid.of(other)
    assert np.array_equal(array(to_axial_order(trimmed(embedded))), array(box))


def test_averaging_does_not_alias_a_fine_pattern():
    stripes = sitk.GetImageFromArray(np.tile(np.float32([0, 2]), (3, 20, 10)))
    coarse = Grid.of(stripes).recentred((9, 9, 1), (4, 4, 1), (2.0, 2.0, 1.0))
    assert coarse.averages(stripes) == pytest.approx(1.0)


def test_voxels_that_touch_at_a_corner_are_one_region():
    mask = np.zeros((2, 2, 4), bool)
    mask[0, 0, 0] = mask[1, 1, 1] = mask[0, 0, 3] = True
    assert components(mask).max() == 2


def test_holes_are_filled_within_slices_even_when_open_above():
    tube = np.ones((2, 3, 3), bool)
    tube[:, 1, 1] = tube[0, 0, 0] = False
    assert fill_slice_holes(tube).sum() == tube.size - 1


@given(st.integers(0, 10_000))
def test_parallel_grids_are_resampled_as_simpleitk_would(seed):
    rng = np.random.default_rng(seed)
    direction = tuple(Rotation.random(rng=rng).as_matrix().ravel())
    native, other = (
        Grid(
            tuple(rng.integers(1, 9, 3).tolist()),
            tuple(rng.uniform(0.5, 3, 3)),
            tuple(rng.normal(0, 2, 3)),
            direction,
        )
        for _ in range(2)
    )
    image = native.image(rng.random(native.size[::-1], np.float32))
    assert other.values(image) == pytest.approx(
        sitk.GetArrayFromImage(other.resample(image)), abs=1e-5
    )
    with mock.patch("ProstAttentionLib.imaging.geometry._PARALLEL", 0):
        expected = other.averages(image)
    assert other.averages(image) == pytest.approx(expected, abs=1e-5)
