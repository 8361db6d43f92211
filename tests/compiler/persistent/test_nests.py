"""A nest gives the right result with each team, whichever the cost model prefers."""

import os
import subprocess
import sys

import pytest
from nests import NESTS, check_nest
from support import ROOT


@pytest.mark.parametrize("cramped", [False, True], ids=["roomy", "cramped"])
@pytest.mark.parametrize("name", NESTS)
def test_each_team_is_right(backend, name, cramped):
    check_nest(name, cramped)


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
