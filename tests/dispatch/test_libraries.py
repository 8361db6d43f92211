"""Backend libraries added from a path."""

import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, check, sample

import afarray as af
import afarray.numpy as xp
from afarray.dispatch import registry
from afarray.tools import demo

EXAMPLE = ROOT / "examples/counting_backend.py"


@pytest.fixture(autouse=True)
def _empty_slots(monkeypatch):
    monkeypatch.setattr(registry, "_added", [])


def activate(path):
    af.set_backend_library(af.add_backend_library(path))
    return af.devices()[0]


def error_of(call, *arguments):
    """Return the error of a call, having checked that it changed nothing."""
    before = af.devices()[0], len(registry.added_libraries())
    with pytest.raises(af.AfError) as caught:
        call(*arguments)
    assert (af.devices()[0], len(registry.added_libraries())) == before
    return caught.value


def edited(source, destination, old, new):
    text = source.read_text()
    assert old in text
    destination.write_text(text.replace(old, new))
    return destination


def test_the_example_library_runs_programs(mode):
    device = activate(EXAMPLE)
    assert (af.get_backend_library(), af.get_active_backend(), str(device)) == (0, 1, "library0:0")
    points = sample((50, 3), "float64")
    check(demo.step, points, points[:4] + 0.01, mode=mode, ulps=8)
    check(lambda xp, x: xp.concatenate([x[::-2, 1:] * 2, x[:1, :2]]), points, mode=mode)
    assert f"library0 (cpu): from {EXAMPLE}\n* library0:0  NumPy interpreter" in af.info()
    assert "operations run 0" not in af.info()
    assert af.explain(xp.exp, points).library_calls == ("exp",)
    error = error_of(mode(xp.cosh), points)
    assert (error.code, "'cosh'" in str(error)) == (502, True)
    af.set_backend("cpu")
    assert af.get_backend_library() is None


@pytest.fixture
def two_versions(tmp_path):
    """Two copies of the CPU library. In the second, `add` is one too large."""
    folders = [tmp_path / "as it is" / "cpu", tmp_path / "altéré" / "cpu"]
    for folder in folders:
        shutil.copytree(ROOT / "afarray/backends/cpu", folder)
    with (folders[1] / "rules.py").open("a") as file:
        file.write('RULES["add"] = lambda a, b: a + b + 1\n')
    with (folders[1] / "dialect.h").open("a") as file:
        file.write("\n//: add i\nFUNCTION T af_add(T a, T b) { return a + b + 1; }\n")
    return [activate(folder) for folder in folders]


def test_two_copies_of_a_library_give_their_own_results(two_versions, mode):
    function = mode(lambda x: x + x)

    def run(index):
        af.set_backend_library(index)
        return function(xp.asarray([1, 2])).tolist()

    expected = [[2, 4], [3, 5]]
    assert [run(iteration % 2) for iteration in range(20)] == expected * 10
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda index: [run(index) for _ in range(200)], [0, 1])
    assert list(results) == [[result] * 200 for result in expected]
    af.set_backend("cpu")
    assert function(xp.asarray([1, 2])).tolist() == expected[0]


def test_two_libraries_of_one_kind_share_no_array(two_versions):
    x = xp.ones(2, device=two_versions[0])
    for device in (two_versions[1], af.devices("cpu")[0]):
        with af.use_backend(device):
            error = error_of(xp.sum, x)
            assert error.code == 503
            assert "library 0 (cpu, " in str(error)
            assert xp.sum(af.device_put(x)).device is device


def test_one_path_added_twice_shares_no_state():
    first, second = activate(EXAMPLE), activate(str(EXAMPLE))
    xp.ones(1)
    assert type(first._driver) is not type(second._driver)
    assert (first._driver.counts.total(), second._driver.counts.total()) == (0, 1)


def test_compare_backends(two_versions, tmp_path):
    activate(edited(EXAMPLE, tmp_path / "lacking.py", "NumPy interpreter", "<b>"))
    af.set_backend("cpu")
    function = af.jit(
        lambda x, n: {"twice": x + x, "curve": xp.cosh(x * 0.0) * n, "nan": x * np.nan}
    )
    comparison = af.compare_backends(function, xp.arange(3), 2)
    *builtins, same, altered, lacking = comparison.rows
    assert [row.device.backend for row in builtins] == [
        kind for kind in registry.BUILTIN_PATHS if kind in af.get_available_backends()
    ]
    assert all(row.first_call > 0 and row.steady > 0 for row in (*builtins, same, altered))
    assert [row.difference for row in (*builtins, same, altered)] == [0] * len(builtins) + [0, 1]
    assert lacking.error.code == 502
    assert "no operation 'cosh'" in str(comparison).splitlines()[-1]
    assert ">&lt;b&gt;</td>" in comparison._repr_html_()
    assert af.get_backend_library() is None
    against = af.compare_backends(lambda x: x + x, np.arange(3), reference=two_versions[1])
    assert [row.difference for row in against.rows[-3:]] == [1, 0, 1]


EXTENSION = r"""
#include <Python.h>
static int fill(PyObject* module) {
    PyObject* names = PyModule_GetDict(module);
    PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
    const char* code = "import runpy; globals().update((k, v) for k, v in runpy.run_path(" EXAMPLE
                       ").items() if k[0] != '_')";
    return PyRun_String(code, Py_file_input, names, names) ? 0 : -1;
}
static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill}, {0, 0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", 0, 0, 0, slots};
PyMODINIT_FUNC PyInit_native(void) { return PyModuleDef_Init(&definition); }
"""


def test_a_compiled_extension_module(tmp_path):
    headers = Path(sysconfig.get_path("include"))
    if not (shutil.which("cc") and (headers / "Python.h").exists()):
        pytest.skip("building an extension module needs a C compiler and Python's headers")
    (tmp_path / "native.c").write_text(f'#define EXAMPLE "{str(EXAMPLE)!r}"\n{EXTENSION}')
    module = tmp_path / "où ça" / f"native{sysconfig.get_config_var('EXT_SUFFIX')}"
    module.parent.mkdir()
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{headers}", tmp_path / "native.c", "-o", module], check=True
    )
    device = activate(module)
    assert (xp.arange(3) * 2).tolist() == [0, 2, 4]
    assert device.name == "NumPy interpreter"


VALID = "CONTRACT_VERSION = 1\nKIND = 'cpu'\n"


@pytest.mark.parametrize(
    ("name", "text", "code", "words"),
    [
        ("absent.py", None, 501, "no such file"),
        (".", None, 501, "no __init__.py"),
        ("notes.txt", "words", 501, "a library is a .py file"),
        ("damaged.so", "words", 501, "ImportError"),
        ("syntax.py", "def", 501, "SyntaxError"),
        ("exits.py", "raise SystemExit", 501, "SystemExit"),
        ("package/__init__.py", "from . import part\nimport absent_package", 501, "absent_package"),
        ("plain.py", "x = 1", 508, "does not define CONTRACT_VERSION, KIND, devices"),
        ("newer.py", VALID + "CONTRACT_VERSION = 99\ndevices = list", 508, "upgrade afarray"),
        ("toolkit.py", VALID + "TOOLKIT_VERSION = 0\ndevices = list", 508, "kernel toolkit"),
        ("kind.py", VALID + "KIND = 'metal'\ndevices = list", 508, "KIND must be"),
        ("objects.py", VALID + "devices = lambda: [1]", 508, "BackendDevice"),
        ("empty.py", VALID + "devices = list", 505, "lists no device"),
        ("raises.py", VALID + "devices = lambda: 1 / 0", 505, "ZeroDivisionError"),
    ],
)
def test_a_failed_add_takes_no_slot_and_leaves_nothing(tmp_path, name, text, code, words):
    path = tmp_path / name
    if text is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.with_name("part.py").touch()
    modules = {name for name in sys.modules if name.startswith("_afarray")}
    error = error_of(af.add_backend_library, path.parent if path.stem == "__init__" else path)
    assert (error.code, words in str(error)) == (code, True), error
    assert {name for name in sys.modules if name.startswith("_afarray")} == modules
    assert af.add_backend_library(EXAMPLE) == 0


def test_slots():
    assert [error_of(af.set_backend_library, n).code for n in (-1, 0, 6, 7)] == [510, 507, 507, 510]
    assert [af.add_backend_library(EXAMPLE) for _ in range(7)] == list(range(7))
    assert error_of(af.add_backend_library, EXAMPLE).code == 509
    af.set_backend_library(6)
    with af.use_backend("cpu"):
        assert af.get_backend_library() is None
    assert af.get_backend_library() == 6


def test_a_device_without_float64(tmp_path, mode):
    activate(edited(EXAMPLE, tmp_path / "single.py", "is_cpu=True", "float64=False"))
    results = mode(
        lambda n: [xp.ones(2), xp.asarray([0.5]), n / 2, xp.mean(n), xp.sqrt(2), n * 0.1]
    )(xp.arange(2))
    assert {x.dtype.name for x in results} == {"float32"}
    for call in (lambda: xp.ones(2, dtype=xp.float64), lambda: xp.asarray(np.ones(2)) + 1):
        assert error_of(mode(call)).code == 401
