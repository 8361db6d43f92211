"""The notebooks run in a real kernel, and are stored with outputs that are fit to publish."""

import json
import os
import re

import pytest
from support import ROOT

import afarray as af

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def has_gpu():
    return any(not af.devices(x)[0].capabilities.is_cpu for x in af.get_available_backends())


def outputs(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


def plots(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_it_runs(path, need, monkeypatch, tmp_path):
    """Each notebook asserts its own results."""
    need("notebook")
    if "dask" in path.name:
        need("dask")
    if "optax" in path.name:
        need("peers")
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    if int(path.name[0]) > 2 and not has_gpu():
        monkeypatch.setenv("AF_BACKEND", "cpu")  # PoCL would spend minutes compiling
    notebook = nbformat.read(path, as_version=4)
    stored = plots(notebook)
    NotebookClient(notebook, timeout=600, startup_timeout=300).execute(cwd=path.parent)
    assert plots(notebook) == stored > 0


@each_notebook
def test_it_is_stored_after_one_whole_run(path):
    text = path.read_text(encoding="utf-8")
    notebook = json.loads(text)
    assert not [x for x in outputs(notebook) if "ename" in x or x.get("name") == "stderr"]
    counts = [cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert len(text) < 400_000
    assert not re.search(r"(?<![\w+/])/(home|Users|root|tmp|var|work)/", text)
    for target in re.findall(r"\]\(([\w./-]+\.\w+)\)", text):
        assert (path.parent / target).exists(), target
