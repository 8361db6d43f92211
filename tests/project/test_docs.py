"""The examples in the README, the manual and the docstrings run as written."""

import doctest
import inspect
import re
import sys

import numpy as np
import pytest
from support import ROOT, run_python

import afarray as af
import afarray.numpy as xp

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if CODE.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, need):
    if page.name == "dask.md":
        need("dask")
    header = "import afarray as af, afarray.numpy as xp\n"
    done = run_python("-c", header + "\n".join(CODE.findall(page.read_text())), AF_BACKEND="cpu")
    assert done.returncode == 0, done.stderr


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"(?<!\w)\[[^\]\n]*\]\(([\w./-]+\.\w+)\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_docstring_examples():
    assert all(hasattr(af, name) for name in af.__all__)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("afarray.")]
    mirrors = [x for x in modules if "__dir__" in vars(x) and "mutable" in x.__name__]  # of NumPy
    results = [
        doctest.testmod(module, extraglobs={"af": af, "xp": xp, "np": np})
        for module in modules
        if inspect.ismodule(module) and module not in mirrors
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10
