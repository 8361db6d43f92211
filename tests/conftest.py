"""Runs each test that takes `backend` on every backend that this machine has.

`nvrtc` stands in for CUDA where there is no GPU: it computes with NumPy, and compiles every CUDA
kernel that the test would have run.
"""

import functools
import gc
import importlib.util
import os
import shutil
import textwrap
from collections import Counter
from pathlib import Path

import pytest
import references
import verifying

import afarray as af

BACKENDS = ("cpu", "opencl", "cuda", "nvrtc")
# Optional packages, by the name that `need` and --require know them by.
PACKAGES = {
    "peers": ("torch", "jax", "pandas", "matplotlib", "cloudpickle"),
    "dask": ("dask", "distributed"),
    "editors": ("jedi", "mypy"),
    "notebook": ("nbclient", "ipykernel", "matplotlib", "tqdm", "sklearn"),
}
PROGRAMS = ("oclgrind",)


def pytest_addoption(parser):
    parser.addoption("--require", default="", help="backends and packages whose absence fails: a,b")
    parser.addoption("--rewrite-dumps", action="store_true", help="update those that have changed")


def pytest_configure(config):
    verifying.install()
    if hasattr(config, "cache"):
        os.environ.setdefault("AF_CACHE_DIR", str(config.cache.mkdir("afarray")))


def pytest_collection_modifyitems(config, items):
    if config.getoption("--rewrite-dumps"):
        items[:] = [item for item in items if "same_dump" in item.fixturenames]
    for item in items:
        if reason := references.objection(item.nodeid):
            item.add_marker(pytest.mark.skip(reason))


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count} x {reason}")


@functools.cache
def find_device(name):
    """Return the device to test a backend on, or the reason why there is none."""
    try:
        if name != "nvrtc":
            return af.devices(name)[0]
        if af.Backend.CUDA in af.get_available_backends():
            return "CUDA itself is tested"
        with af.use_backend("cpu"):
            af.set_backend_library(
                af.add_backend_library(Path(__file__).parent / "helpers/libraries/nvrtc.py")
            )
            return af.devices()[0]
    except af.AfError as error:
        return error.args[0]


def find_packages(name):
    """Return None if an optional set of packages is installed, or else what is missing."""
    missing = [module for module in PACKAGES[name] if not importlib.util.find_spec(module)]
    return f"{', '.join(missing)} not installed" if missing else None


@pytest.fixture
def need(request):
    """Return a backend's device, or check packages. Without them skip, or with --require fail."""

    def find(name):
        if name in PROGRAMS:
            found = None if shutil.which(name) else "not installed"
        else:
            found = find_packages(name) if name in PACKAGES else find_device(name)
        if isinstance(found, str):
            if name in request.config.getoption("--require").split(","):
                pytest.fail(f"{name} is required: {found}")
            pytest.skip(f"{name}: {found}")
        return found

    return find


@pytest.fixture
def peer(need):
    """Import a module of the `peers` extra. Without it skip, or with --require fail."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes the whole GPU

    def load(name):
        if not importlib.util.find_spec(name.partition(".")[0]):
            need("peers")
        return importlib.import_module(name)

    return load


@pytest.fixture(params=BACKENDS)
def backend(request, need):
    """The active device, on each backend in turn."""
    with af.use_backend(need(request.param)) as device:
        yield device


@pytest.fixture(params=BACKENDS[:3])
def real_backend(request, need):
    """As `backend`, without the stand-in."""
    with af.use_backend(need(request.param)) as device:
        yield device


@pytest.fixture(params=["eager", "jit"])
def mode(request):
    """A decorator that leaves a function as it is, or jits it."""
    return af.jit if request.param == "jit" else lambda function: function


@pytest.fixture
def same_dump(request):
    """Compare a dump with the text in a test or a page, or with --rewrite-dumps put it there."""

    def compare(actual, expected, path=request.path):
        if request.config.getoption("--rewrite-dumps"):
            margin = expected[: expected.index(expected.strip())].lstrip("\n")
            new = textwrap.indent(actual, margin).strip()
            assert expected.strip(), "a new test needs some text to be replaced"
            path.write_text(path.read_text().replace(expected.strip(), new))
        else:
            assert actual == textwrap.dedent(expected).strip()

    return compare


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    """Spare each collection the millions of objects that earlier tests have left in caches."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _start_on_the_cpu():
    with af.use_backend("cpu"):
        yield


@pytest.fixture
def default_backend():
    """`set_default_backend`, undone after the test."""
    yield af.set_default_backend
    af.set_default_backend(af.Backend.DEFAULT)


@pytest.fixture
def numpy_only(monkeypatch):
    """Run even `jit` on NumPy, for wide sweeps of what lies above the compiler."""
    driver = af.devices("cpu")[0]._driver
    monkeypatch.setattr(driver, "compile", driver.prepare)
    monkeypatch.setattr(driver, "extensions", driver.extensions - {"user_kernel"})
