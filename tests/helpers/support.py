"""What many tests share: sample data, and comparison with NumPy."""

import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np

import afarray as af
import afarray.numpy as xp
from afarray.core.pytree import flatten
from afarray.core.state import Status

ROOT = Path(__file__).parents[2]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEX]


def is_pending(x):
    """Tell whether an array waits for a deferred call."""
    return x._state.status is Status.PENDING


def one_at_a_time(function):
    lock = threading.Lock()

    def locked(*arguments):
        with lock:
            return function(*arguments)

    return locked


def sample(shape, dtype="float32", seed=0):
    """Return seeded values of moderate size."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(random.integers(-9 if dtype.kind == "i" else 0, 10, shape), dtype)
    values = random.uniform(-2, 2, shape)
    return np.asarray(
        values + 1j * random.uniform(-2, 2, shape) if dtype.kind == "c" else values, dtype
    )


def special_values(dtype):
    """Return the values of a dtype at which functions are most often wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, dtype.itemsize * 8
        values = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, bits - 1, bits, high - 1, high]
        return np.array([value for value in values if value >= low], dtype)
    limits = np.finfo(dtype)
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        0.1,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        100,
        limits.max,
        np.inf,
    ]
    return np.array([*sizes, *(-np.float64(size) for size in sizes), np.nan], dtype)


def assert_same(actual, expected, ulps=0, scale=0, label=""):
    """Compare dtype, shape and values. Floats may be `ulps` epsilons of `scale + |value|` apart."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind not in "fc" or not ulps:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    limits = np.finfo(expected.dtype)
    relative = ulps * float(limits.eps)
    absolute = relative * scale + ulps * float(limits.smallest_subnormal)
    wide = np.promote_types(expected.dtype, np.float64)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            actual.astype(wide), expected.astype(wide), relative, absolute, err_msg=label
        )


def check(program, *inputs, mode=lambda function: function, ulps=0, scale=0):
    """Run `program(xp, *inputs)` in afarray and in NumPy, and compare every result."""
    with np.errstate(all="ignore"):
        expected, _ = flatten(program(np, *inputs))
    arrays = [xp.asarray(x) if isinstance(x, np.ndarray) else x for x in inputs]
    actual, _ = flatten(mode(lambda *arrays: program(xp, *arrays))(*arrays))
    assert len(actual) == len(expected)
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert isinstance(ours, af.Array)
        assert_same(ours, theirs, ulps, scale, f"result {number}")


def run_python(*arguments, cwd=ROOT, **environment):
    """Run Python in a process with none of afarray's settings but those given."""
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith("AF_") or k == "AF_CACHE_DIR"
    }
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**inherited, "PYTHONPATH": path, **environment},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def run_script(source, *arguments, **environment):
    """Run a script that must succeed, with afarray imported, and return the finished process."""
    header = "import sys, numpy as np, afarray as af, afarray.numpy as xp\n"
    done = run_python("-c", header + textwrap.dedent(source), *arguments, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
