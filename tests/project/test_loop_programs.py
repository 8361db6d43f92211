"""The benchmark's loop programs, at a tiny size, give what the CPU gives with no compiler."""

from unittest.mock import patch

import numpy as np
import pytest
from support import assert_same

import afarray as af
from benchmarks import numpy_loops
from benchmarks.cases import SETS
from benchmarks.runners import numpy_runner

LOOPS = SETS["loops"]
TRANSFORMED = ("loops/adaptive odes", "loops/langevin chains", "loops/lstm gradient")


def assert_agrees(results, name):
    program, inputs = LOOPS[name].build(af, "check")
    driver = af.devices("cpu")[0]._driver
    with af.use_backend("cpu"), patch.object(driver, "compile", driver.prepare):
        expected = af.device_get(program(*af.device_put(inputs)))
    for actual, wanted in zip(af.tree.leaves(results), af.tree.leaves(expected), strict=True):
        assert wanted.any()
        assert_same(actual, wanted, ulps=64, scale=abs(wanted).max())


@pytest.mark.parametrize("name", LOOPS)
def test_each_backend_agrees(real_backend, name):
    program, inputs = LOOPS[name].build(af, "check")
    assert_agrees(af.jit(program)(*inputs), name)


@pytest.mark.parametrize("name", [name for name in LOOPS if name not in TRANSFORMED])
def test_plain_numpy_agrees(name):
    program, inputs = LOOPS[name].build(numpy_runner("cpu").library, "check")
    assert_agrees(program(*inputs), name)


def test_a_chain_of_assignments_reads_the_old_array_and_spares_the_input():
    x = np.arange(3)
    assert numpy_loops.translated(swap_ends)(np, x).tolist() == [2, 1, 0]
    assert x.tolist() == [0, 1, 2]


def swap_ends(lib, x):
    return x.at[:1].set(x[-1:]).at[-1:].set(x[:1])
