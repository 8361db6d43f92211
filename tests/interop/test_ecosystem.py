"""SciPy and scikit-learn in array API mode, which must be chosen before SciPy is imported."""

import re

import pytest
from support import ROOT, run_python

NAMED = "logsumexp zscore pearsonr Ridge StandardScaler LinearDiscriminantAnalysis PCA".split()


def outcomes(table):
    rows = re.findall(r"^\| ((?:agrees|differs|raises)[^|]*) \|(.*)", table, re.MULTILINE)
    return {name: result for result, names in rows for name in re.findall("`(.+?)`", names)}


def try_cases(*names, backend):
    done = run_python("scripts/try_ecosystem.py", *names, AF_BACKEND=str(backend))
    assert done.returncode == 0, done.stderr
    return outcomes(done.stdout)


def test_all_that_the_manual_says_agrees_with_numpy_does():
    documented = outcomes((ROOT / "docs/ecosystem.md").read_text())
    found = try_cases(backend="cpu")
    assert found.keys() == documented.keys()
    # Where a function runs, and the failures, are the other library's to change.
    for name, result in documented.items():
        if result.startswith("agrees"):
            assert found[name].startswith("agrees"), (name, found[name])
    assert {found[name] for name in NAMED} == {"agrees, on the device"}


@pytest.mark.parametrize(("name", "cases"), [("opencl", ["softmax"]), ("cuda", NAMED)])
def test_arrays_stay_on_other_backends(name, cases, need):
    assert try_cases(*cases, backend=need(name)) == dict.fromkeys(cases, "agrees, on the device")
