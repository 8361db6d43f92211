"""`explain` shows the result of each pass that changed something, and so does the manual."""

import re

import pytest
from support import ROOT

import afarray as af
import afarray.numpy as xp
from afarray.compiler import pipeline
from afarray.compiler.target import Target


def sections(dumps):
    return re.findall(r"^# (\w+)\n(.*?)(?=\n\n|\Z)", dumps, re.DOTALL | re.MULTILINE)


def test_the_dumps_follow_the_graph_and_then_each_kernel(backend):
    report = af.explain(lambda x: (xp.sin(x) ** 2).at[0].set(1), xp.ones(100, "float32"))
    names = [name for name, _ in sections(report.dumps)]
    assert names[:5] == ["trace", "decompose", "fuse", "plan_buffers", "nest"]
    assert names.count("nest") == len(report.kernels) == 2
    assert "tidy_loops" not in names  # which has nothing to change
    assert report.dumps.startswith("# trace\ngraph(v0: float32[100]):\n")
    assert "# trace" not in str(report)


def test_the_tests_verify_whatever_is_compiled(monkeypatch):
    monkeypatch.setattr(pipeline, "jam", lambda routine, *_: routine.with_body(routine.body[::-1]))
    with pytest.raises(AssertionError, match=r"after jam: \w+ is not bound"):
        af.jit(xp.negative)(xp.ones(10**5))


def test_the_architecture_page_shows_real_dumps(same_dump, monkeypatch):
    monkeypatch.setattr(af.devices("cpu")[0]._driver, "target", Target())
    path, names = ROOT / "docs/architecture.md", {}
    page = path.read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    shown = re.findall(r"```text\n# (\w+)\n(.*?)```", page, re.DOTALL)
    real = sections(names["report"].dumps)
    assert [name for name, _ in shown] == [name for name, _ in real]
    for (_, actual), (_, expected) in zip(real, shown, strict=True):
        same_dump(actual, expected, path)
    excerpt = re.search(r"```c\n(.*?)```", page, re.DOTALL)[1]
    assert "".join(excerpt.split()) in "".join(names["report"].kernels[0].source.split())
