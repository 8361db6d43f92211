"""The names and messages that the manual's tables give are those of the code."""

import importlib
import re
from inspect import ismodule

import pytest
from support import ROOT

import afarray as af
import afarray.numpy as xp

PUBLIC_MODULES = [
    "afarray",
    "afarray.numpy",
    *re.findall(r"^\| \[(afarray[\w.]+)\]", (ROOT / "docs/reference.md").read_text(), re.MULTILINE),
]


def table_rows(page):
    """Yield the heading above each row of a page's two-column tables, and the row's cells."""
    heading = None
    for line in (ROOT / "docs" / page).read_text().splitlines():
        if line.startswith("## "):
            heading = line.removeprefix("## ")
        elif row := re.fullmatch(r"\| ([^|]*) \| ([^|]*) \|", line):
            yield heading, *row.groups()


def listed(owner):
    """Return the names that the reference gives under a heading, or in a module's own row."""
    return {
        name
        for heading, label, names in table_rows("reference.md")
        if owner in (heading, re.sub(r"\[(.*)\]\(.*\)", r"\1", label))
        for name in re.findall(r"`(\w+)`", names)
    }


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_the_reference_lists_exactly_the_public_names(module, need):
    if module == "afarray.dask":
        need("dask")
    namespace = importlib.import_module(module)
    assert listed(module) == set(namespace.__all__)
    inner = [x.__name__ for name in namespace.__all__ if ismodule(x := getattr(namespace, name))]
    assert {x for x in inner if x.startswith("afarray")} <= {*PUBLIC_MODULES, "afarray.mutable"}


def test_the_reference_lists_the_attributes_of_an_array():
    assert listed("afarray.Array") == {name for name in dir(af.Array) if not name.startswith("_")}


def test_the_counterparts_of_arrayfire_names_run():
    a = xp.asarray([[2.0, 1.0], [1.0, 3.0]])
    names = {"af": af, "xp": xp, "a": a, "b": a, "c": a > 1, "h": [1], "i": [0], "m": 2, "n": 2}
    cells = [ours for _, _, ours in table_rows("from-arrayfire.md")]
    cells += re.findall(
        r"These keep their names:.*?\n\n", (ROOT / "docs/from-arrayfire.md").read_text(), re.DOTALL
    )
    expressions = re.findall(r"`((?:print\(|af\.|xp\.|a[ .])[^`]*)`", " ".join(cells))
    assert len(expressions) > 100
    for expression in expressions:
        assert eval(expression, names) is not None or expression.startswith("print"), expression


def test_the_messages_in_the_install_page_are_in_the_code():
    source = "".join(path.read_text() for path in (ROOT / "afarray/backends").rglob("*.py"))
    symptoms = " ".join(symptom for _, symptom, _ in table_rows("install.md"))
    messages = re.findall(r'"([^"]+)"', symptoms)
    assert len(messages) > 5
    assert [message for message in messages if message not in source] == []
