"""Labels, measurements and distances are SciPy's."""

import numpy as np
import pytest
import scipy.ndimage
from scipy_sweeps import assert_close, comparer
from support import sample

import afarray as af
from afarray.scipy import ndimage

same = comparer("ndimage")


@pytest.mark.parametrize("shape", [(), (1,), (40,), (1, 9), (9, 1), (90, 101), (7, 8, 9)])
def test_label(numpy_only, shape):
    for connectivity in {1, len(shape)}:
        structure = ndimage.generate_binary_structure(len(shape), connectivity)
        for threshold in -3, -0.4, 0.4, 1.5, 3:
            same("label", sample(shape) > threshold, structure)


def test_label_of_hard_shapes(real_backend):
    board = np.indices((90, 101)).sum(0) % 2 == 0
    snake = np.indices((90, 101))[1] % 2 == 0
    snake[0, 1::4] = snake[-1, 3::4] = True
    for x in board, ~board, snake, snake[::-1, ::-1]:
        for structure in None, np.ones((3, 3)), np.eye(3), np.zeros((3, 3)):
            same("label", x, structure)
    same("label", board, output="uint16")
    same("label", board, output="uint8")
    assert type(ndimage.label(board)[1]) is int


def test_label_of_a_batch(real_backend):
    x = sample((3, 9, 8), bool)
    labels, counts = zip(*map(scipy.ndimage.label, x), strict=True)
    assert_close(af.vmap(ndimage.label)(x), (np.stack(labels), np.int32(counts)))


@pytest.mark.parametrize(
    "name",
    "sum_labels mean variance standard_deviation median minimum maximum minimum_position "
    "maximum_position extrema center_of_mass".split(),
)
def test_measurements(name):
    x, labels = sample((6, 7), "f8"), sample((6, 7), "int32", 1) // 3
    same(name, x)
    for index in None, 2, [3, 1, 1, 0], [-2, 1]:
        same(name, x, labels, index)
    same(name, x, labels * 0.5, [0.5, 1])
    same(name, x, labels[0].astype("u1"), [1])


def test_measurements_of_bytes_and_absent_labels():
    x, labels = sample((6, 7), "uint8") * 25, sample((6, 7), "uint8", 1) % 4
    for name in "sum mean minimum maximum center_of_mass".split():
        same(name, x, labels, [1, 7, 3])
        same(name, x, labels)
    same("sum", x, labels, [])
    traced = af.jit(ndimage.mean)(x, labels, np.array([3, 1]))
    assert_close(traced, scipy.ndimage.mean(x, labels, [3, 1]))


def test_find_objects():
    labels = scipy.ndimage.label(sample((9, 8, 3)) > 1)[0]
    labels[labels == 2] = 0
    for x, most in (labels, 0), (labels, 3), (labels, 300), (0 * labels, 0):
        assert ndimage.find_objects(x, most) == scipy.ndimage.find_objects(x, most)


@pytest.mark.parametrize("shape", [(9,), (30, 41), (41, 30), (5, 9, 6)])
def test_distances(numpy_only, shape):
    for threshold in -3, -1.98, 0, 3:
        x = sample(shape) > threshold
        same("distance_transform_edt", x)
        same("distance_transform_edt", x, np.sqrt([2, 0.3, 5])[: x.ndim])
        same("distance_transform_cdt", x)
        same("distance_transform_cdt", x, "taxicab")


def test_indices_of_the_nearest_zeros(numpy_only):
    for shape in (9,), (20, 30), (6, 9, 7):
        same("distance_transform_edt", sample(shape) > -1.8, return_indices=True)
    same("distance_transform_edt", np.ones((2, 3)), return_distances=False, return_indices=True)


def test_distances_to_zeros_that_are_far_away(backend):
    rows, columns = np.indices((150, 131))
    disc = (rows - 80) ** 2 + (columns - 60) ** 2 < 70**2
    for x in disc, (rows != 3) | (columns % 125 != 2):
        same("distance_transform_edt", x, return_indices=True)
        same("distance_transform_cdt", x)


def test_label_in_kernels(backend):
    same("label", sample((70, 90)) > -0.3)


def test_measuring_under_jit():
    def program(library, x):
        labels, _ = library.label(x)
        return library.maximum(library.distance_transform_edt(x), labels, np.arange(1, 4))

    x = sample((70, 90)) > -0.3
    assert_close(af.jit(lambda x: program(ndimage, x))(x), program(scipy.ndimage, x))
