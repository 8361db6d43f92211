"""A nest gives the right result with each team, whichever the cost model prefers."""

import os
import subprocess
import sys

import numpy as np
import pytest
from nests import NESTS, check_nest
from support import ROOT, assert_same, sample

import afarray as af
import afarray.numpy as xp


@pytest.mark.parametrize("cramped", [False, True], ids=["roomy", "cramped"])
@pytest.mark.parametrize("name", NESTS)
def test_each_team_is_right(backend, name, cramped):
    check_nest(name, cramped)


def test_no_variable_is_named_like_a_type():
    def step(xp, x):
        for _ in range(17):
            x = x + xp.cumsum(x[::-1], dtype="int32")
        return x

    x = sample(40, "int32")
    ours = af.lax.fori_loop(0, 2, lambda _, x: step(xp, x), xp.asarray(x))
    assert_same(ours, step(np, step(np, x)))


def test_no_team_has_a_race_on_oclgrind(need, tmp_path):
    need("opencl"), need("oclgrind")
    tool = ["oclgrind", "--build-options", "-cl-opt-disable", "--data-races"]
    settings = {"PYTHONPATH": str(ROOT), "AF_CACHE_DIR": str(tmp_path), "AF_BACKEND": "opencl"}
    subprocess.run(
        [*tool, "--log", tmp_path / "log", sys.executable, ROOT / "tests/helpers/nests.py"],
        env=os.environ | settings,
        check=True,
    )
    assert not (tmp_path / "log").read_text()
