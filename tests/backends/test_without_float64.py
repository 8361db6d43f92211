"""No function needs a double where it is given none: not in its graph, and not in its kernels."""

import importlib
import inspect
import itertools

import numpy as np
import pytest
from poor_device import uses
from support import ROOT, sample

import afarray as af
import afarray.numpy as xp
from afarray.backend_api import Backend, Capabilities, Helpers, Target, load_dialect, render_program
from afarray.backends.cpu.device import CpuDevice
from afarray.core.device import Library
from afarray.core.dtypes import SINGLE_PRECISION, SUPPORTED

FOLDER = ROOT / "afarray/backends/opencl"
DIALECT = load_dialect(
    FOLDER / "dialect.h", *FOLDER.glob("*.cl"), single_math="{}", double_math="{}"
)
MODULES = "numpy numpy.linalg numpy.fft nn random scipy.special scipy.linalg scipy.signal"
MODULES += " scipy.ndimage scipy.fft"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("x * 1.5", "1.5"),
        ("1e3", "1e3"),
        ("0x1p-24", "0x1p-24"),
        ("(f64)x", "f64"),
        ("M_PI", "M_PI"),
    ],
)
def test_the_search_finds_doubles_and_nothing_else(text, found):
    assert uses(text, "float64") == found
    assert not uses("1.5f + 1.0e+00f + 0x1.8p-24f + 0x1e3u + v1.x /* 2.0 */ + M_PI_F", "float64")


def test_no_helper_or_library_kernel_holds_a_double():
    checked = set()
    for dtype in set(SUPPORTED) - set(SINGLE_PRECISION):
        for name in {name for name, _ in DIALECT._sections}:
            if DIALECT.section(name, dtype):
                source = Helpers(DIALECT).program(name, dtype, {})
                assert not uses(source, "float64"), source
                checked.add(name)
    assert checked >= {"sort", "matmul", "fft_roots", "substitute", "threefry", "polygamma"}


class SingleDevice(CpuDevice):
    """Computes with NumPy, and reads the OpenCL kernels that it would have run."""

    capabilities = Capabilities(float64=False)

    def __init__(self):
        super().__init__()
        self.fuses, self.faults, self.kernels = False, [], 0

    def prepare(self, graph):
        target = Target(group_size=4, atomics_64=False, generic=True)
        for kernel in render_program(graph, target, DIALECT)[1].values():
            self.kernels += 1
            self.faults += filter(None, (uses(kernel.source, x) for x in ("float64", "atomics")))
        return super().prepare(graph)

    compile = prepare


def calls_of(function, module):
    """Yield arguments of many forms, of which a function may accept any."""
    parameters = inspect.signature(function).parameters.values()
    count = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
    first = [af.random.key(0)] if module == "random" else []
    count = max(count - len(first), module != "random")
    for dtype in ("float32", "int64", "complex64"):
        matrix = xp.asarray((np.abs(sample((3, 3), dtype)) % 3 + np.eye(3)).astype(dtype))
        plain = {"float32": [0.5], "int64": [2, (2,)]}.get(dtype, [])
        heads = itertools.product([matrix, matrix[0], *plain], repeat=min(count, 2))
        yield [[*first, *head, *head[-1:] * (count - 2)] for head in heads]


@pytest.fixture
def device():
    return Library(Backend.OPENCL, FOLDER, [SingleDevice()]).devices[0]


def test_transformations_ask_for_no_float64(device):
    def program(x, rate):
        x = af.lax.fori_loop(0, 3, lambda iteration, x: xp.tanh(x) * (iteration / 2) + rate, x)
        total, rows = af.lax.scan(lambda total, row: (total + row.std(), row**1.5), 0.0, x)
        rows = xp.linalg.eigh(rows)[0] + xp.fft.fft(rows).real + af.nn.gelu(rows)
        rows += xp.einsum("ij,jk", rows, x) + xp.polyfit(x[0] + xp.arange(3), x[1], 1)[0]
        return af.lax.cond(total > 0.5, lambda: 1.0, lambda: xp.linalg.norm(rows) * total)

    with af.use_backend(device):
        x = xp.eye(3)
        results = af.hessian(program)(x, 0.1), af.grad(program, 1)(x, 0.1)
        results += af.jit(af.vmap(program, (None, 0)))(x, x[0]), af.randn(2), af.constant(1, 2)
    assert {result.dtype.name for result in results} == {"float32"}
    assert device._driver.kernels and not device._driver.faults


@pytest.mark.filterwarnings("ignore:nperseg", "ignore:the (input|windows)")
@pytest.mark.parametrize("module", MODULES.split())
def test_no_function_asks_for_float64_by_itself(device, module):
    driver, namespace = device._driver, importlib.import_module(f"afarray.{module}")
    faults, working = set(), set()
    functions = {name: getattr(namespace, name) for name in namespace.__all__}
    functions = {name: f for name, f in functions.items() if inspect.isfunction(f)}
    with af.use_backend(device):
        for name, function in functions.items():
            if name.startswith(("save", "load", "fromfile", "set_print")):
                continue
            for attempts in calls_of(function, module):
                for arguments in attempts:
                    try:
                        function(*arguments)
                    except af.AfError as error:
                        faults.add((name, error.code))
                    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
                        continue
                    except RuntimeError:  # which is SciPy's for a bad window
                        continue
                    working.add(name)
                    break
            faults.update((name, word) for word in driver.faults)
            driver.faults.clear()
    assert not faults
    assert driver.kernels and len(working) > len(functions) / 2
