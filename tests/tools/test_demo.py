"""k-means on real data, and the command line."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_sample_image
from support import assert_same, run_python

import afarray as af
from afarray.tools import demo


def test_kmeans_on_the_digits_matches_numpy(backend):
    points = load_digits().data
    centres = demo.first_centres(points, 10)
    ours = demo.kmeans(demo.jitted_step, af.device_put(points), centres, 20)
    for result, expected in zip(
        ours, demo.kmeans(demo.numpy_step, points, centres, 20), strict=True
    ):
        assert_same(result, expected, ulps=64)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_kmeans_on_a_photograph_matches_numpy(backend, dtype):
    points = load_sample_image("china.jpg").reshape(-1, 3).astype(dtype)
    centres = demo.first_centres(points, 8)
    assert demo.check(points, centres, 5) is None
    if dtype == "float64":
        ours = demo.kmeans(demo.jitted_step, af.device_put(points), centres, 5)
        for result, expected in zip(
            ours, demo.kmeans(demo.numpy_step, points, centres, 5), strict=True
        ):
            assert_same(result, expected, ulps=64)


def test_the_check_notices_wrong_results():
    points = demo.generated_points()[:500]
    start = demo.first_centres(points, 4)
    centres, labels, inertia = demo.numpy_step(points, start)
    assert demo.disagreement(points, start, (centres, labels, inertia)) is None
    assert demo.disagreement(points, start, (centres * 1.001, labels, inertia)) == "centres differ"
    assert demo.disagreement(points, start, (centres, labels[::-1], inertia)) == "labels differ"
    assert demo.disagreement(points, start, (centres, labels, inertia * 1.001)) == "inertia differs"


def test_the_demo_runs_on_every_backend_and_says_what_it_skipped(tmp_path):
    file = tmp_path / "digits é.npy"
    np.save(file, np.asfortranarray(load_digits().data.astype(">i2")))
    done = run_python("-m", "afarray", "demo", file, "--steps", "3")
    assert done.returncode == 0, done.stderr
    assert "1,797 points of 64" in done.stdout
    assert done.stdout.count("matches") == af.get_backend_count()
    assert done.stdout.count("Skipped") == 3 - af.get_backend_count()


@pytest.mark.parametrize(
    ("data", "shape"),
    [
        (np.arange(5), (5, 1)),
        (np.ones((4, 5, 3), "uint8"), (20, 3)),
        (np.eye(2, dtype=bool), (2, 2)),
    ],
)
def test_files_of_other_shapes_are_read_as_rows(tmp_path, data, shape):
    np.save(tmp_path / "points.npy", data)
    np.testing.assert_array_equal(demo.read_points(tmp_path / "points.npy"), data.reshape(shape))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "not a .npy file"),
        (b"1,2\n3,4\n", "not a .npy file"),
        (np.array([{}]), "not a .npy file of numbers"),
        (np.array(["a"]), "holds <U1"),
        (np.array([1j]), "real numbers"),
        (np.zeros((0, 3)), "at least one row"),
        (np.array(1.0), "at least one row"),
        (np.array([[1, 2], [3, np.nan]]), "row 1, column 1 .* is nan"),
        (np.float32([[1e30]]), "row 0, column 0"),
    ],
)
def test_bad_files_are_explained(tmp_path, content, words):
    file = tmp_path / "points.npy"
    if isinstance(content, bytes):
        file.write_bytes(content)
    elif content is not None:
        np.save(file, content)
    with pytest.raises(demo.DemoError, match=words):
        demo.read_points(file)


def test_the_command_line_reports_errors_without_a_traceback(tmp_path):
    for arguments, words in (([tmp_path], "cannot read"), (["--clusters", "0"], "above zero")):
        done = run_python("-m", "afarray", "demo", *arguments)
        assert done.returncode == 2
        assert words in done.stderr
        assert "Traceback" not in done.stderr
