"""A user's script, as mypy and jedi read it: every public name resolves, with its parameters."""

import ast
import inspect
import pkgutil
import re

import pytest
from support import ROOT, run_python

import afarray as af
import afarray.numpy as xp
from afarray.numpy import methods

HEADER = """\
import afarray as af
import afarray.numpy as xp

def plain(a: af.Array, scale: float = 2) -> af.Array:
    return a * scale

jitted = af.jit(plain)

@af.jit(static_argnames="scale")
def with_options(a: af.Array, scale: float = 2) -> af.Array:
    return a * scale

class Model:
    @af.jit
    def apply(self, a: af.Array, scale: float = 2) -> af.Array:
        return a * scale

x = xp.ones(3)
"""
LINES_PER_SCRIPT = 10  # jedi gives up on a script once it has done a certain amount of work
# Jedi has its own fixed idea of what these give.
MYPY_ONLY = "x<2 x<=2 x>2 x>=2 x==2 x!=2 2*x -x ~x abs(x)".split()
ARRAYS = [
    *(f"(x {operator} 2)" for operator in "+ - * / // % ** @ & | ^ << >>".split()),
    *"x[0] x.T x.sum(axis=0) x.at[0].set(1) xp.sin(x) xp.add(x,x)".split(),
    *"xp.add.reduce(x) xp.linspace(0,1) af.device_put(x) af.block_until_ready(x)".split(),
    *"af.nn.relu(x) af.random.key(0) af.scipy.special.erf(x) jitted(x) with_options(x)".split(),
    "Model().apply(x)",
]
TRANSFORMED = ["jitted", "with_options", "Model().apply", "af.vmap(plain)", "af.checkpoint(plain)"]
DERIVATIVES = [f"af.{x}(plain)" for x in "grad value_and_grad jacfwd jacrev hessian".split()]


def public_names(prefix, module):
    for name in module.__all__:
        value = getattr(module, name)
        if not inspect.ismodule(value):
            yield f"{prefix}.{name}", value
        elif value not in (xp, af.mutable):  # whose names are NumPy's, by its own stubs
            yield from public_names(f"{prefix}.{name}", value)


@pytest.fixture
def names(need):
    """What a user may write, and the parameters that it has at run time, if it is a function."""
    need("editors")
    x = xp.ones((2, 2))
    found = dict([*public_names("af", af), *public_names("xp", xp)])
    found |= {f"x.{name}": getattr(x, name) for name in dir(x) if not name.startswith("_")}
    for name, function in list(found.items()):
        if name.startswith("xp.") and hasattr(function, "reduce"):
            found[f"{name}.reduce"] = function.reduce
    assert {"af.lax.scan", "af.scipy.special.erf", "xp.fft.fft", "xp.pow.reduce"} < set(found)
    parameters = {name: keywords(value) for name, value in found.items()}
    parameters["af.jit"] = set()  # its overloads name the options in a TypedDict
    return parameters | {name: {"a", "scale"} for name in TRANSFORMED}


def keywords(value):
    if not inspect.isroutine(value) or not value.__module__.startswith("afarray"):
        return None
    parameters = inspect.signature(value).parameters.values()
    return {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def home(function):
    """Return the module that defines a function. Its `__module__` is the public one."""
    return inspect.unwrap(function).__globals__["__name__"]


def test_mypy_resolves_everything_and_finds_mistakes(names, tmp_path):
    names |= {name: {"a", "scale"} for name in DERIVATIVES}
    mistakes = ["af.random.gaussian", "af.nothing", "x.sum(axes=0)", "jitted(x, size=1)"]
    lines = [*(f"reveal_type({x})" for x in [*names, *ARRAYS, *MYPY_ONLY]), *mistakes]
    script = tmp_path / "script.py"
    script.write_text(HEADER + "\n".join(lines))
    done = run_python("-m", "mypy", "afarray", script, PYTHONPATH="")  # so `make lint`'s cache fits
    said = {
        lines[int(number) - HEADER.count("\n") - 1]: text
        for number, text in re.findall(
            r"script\.py:(\d+): ((?:error|note: Revealed).*)", done.stdout
        )
    }
    assert [line for line, text in said.items() if text.startswith("error")] == mistakes
    for name, parameters in names.items():
        revealed = said[f"reveal_type({name})"]
        assert not revealed.endswith('is "Any"'), name
        if parameters and (protocol := re.search(r'is "(afarray[\w.]+)"', revealed)):
            revealed = str(inspect.signature(pkgutil.resolve_name(protocol[1]).__call__))
        assert (parameters or set()) <= set(re.findall(r"(\w+):", revealed)), (name, revealed)
    for expression in [*ARRAYS, *MYPY_ONLY]:
        assert said[f"reveal_type({expression})"].endswith('is "afarray.core.array.Array"')


def test_jedi_resolves_everything(names):
    import jedi

    lines = [*(f"{name}()" for name in names), *(f"{x}.reshape()" for x in ARRAYS)]
    expected = [*names.values(), *[{"order"}] * len(ARRAYS)]
    setting = {"project": jedi.Project(ROOT), "environment": jedi.InterpreterEnvironment()}
    unresolved = []
    for number, (line, parameters) in enumerate(zip(lines, expected, strict=True)):
        if number % LINES_PER_SCRIPT == 0:
            batch = lines[number : number + LINES_PER_SCRIPT]
            script = jedi.Script(HEADER + "\n".join(batch), **setting)
        row = HEADER.count("\n") + number % LINES_PER_SCRIPT + 1
        if parameters is None:
            resolved = script.goto(row, len(line) - 2)
        else:
            signatures = script.get_signatures(row, len(line) - 1)
            resolved = signatures and parameters <= {p.name for s in signatures for p in s.params}
            if re.fullmatch(r"xp\.\w+\(\)", line):  # and not a helper of the same name
                homes = {home(getattr(xp, line[3:-2])), "afarray.numpy.elementwise.ufunc_types"}
                resolved = resolved and {s.module_name for s in signatures} <= homes
        if not resolved:
            unresolved.append(line)
    assert not unresolved, " ".join(unresolved)


def test_a_method_is_declared_as_its_function_is():
    declared = [
        node
        for node in ast.walk(ast.parse(inspect.getsource(methods)))
        if "_namesake" in map(ast.unparse, getattr(node, "decorator_list", ()))
    ]
    assert len(declared) > 20
    for method in declared:
        function = getattr(xp, method.name)
        assert getattr(af.Array, method.name) is function
        [definition] = ast.parse(inspect.getsource(function)).body
        parts = [ast.unparse(x.args).split(", ")[1:] for x in (method, definition)]
        assert parts[0] == parts[1], method.name
