"""No public function takes an argument and then ignores it, unless the reason is listed here."""

import ast
import inspect
import textwrap

import afarray.numpy as xp

HINT = "a promise about the input, which cannot change the result"
SHARED = "no program can tell a copy of an immutable array from a view"
STABLE = "False allows any order of equal elements, so also the stable one"
UNUSED = {
    "argsort(stable)": STABLE,
    "isin(assume_unique)": HINT,
    "meshgrid(copy)": SHARED,
    "polyval(unroll)": "a hint about speed, which cannot change the result",
    "sort(stable)": STABLE,
    "take(indices_are_sorted)": HINT,
    "take(unique_indices)": HINT,
    "unique(sorted)": "False allows any order, so also the sorted one",
    **{
        f"{prefix}{name}(overwrite_input)": "it allows the input to be changed, but does not ask"
        for prefix in ("", "nan")
        for name in ("median", "percentile", "quantile")
    },
}


def unused_parameters(function):
    """Return the parameters that the body of a function never reads."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    read = {
        node.id
        for statement in definition.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
    return [name for name in inspect.signature(function).parameters if name not in read]


def public_functions():
    for prefix, module in {"": xp, "linalg.": xp.linalg, "fft.": xp.fft}.items():
        for name in module.__all__:
            function = inspect.unwrap(getattr(module, name))
            if inspect.isfunction(function) and function.__module__.startswith("afarray."):
                yield prefix + name, function


def test_every_parameter_is_used():
    functions = dict(public_functions())
    assert {"add", "sum", "linalg.norm", "fft.fft"} <= set(functions)
    unused = {
        f"{name}({parameter})"
        for name, function in functions.items()
        for parameter in unused_parameters(function)
    }
    assert unused == set(UNUSED)


def test_an_ignored_parameter_is_found():
    def careless(x, axis=None, *rest, out=None, **options):
        out = x.sum(*rest)  # noqa: F841

    assert unused_parameters(careless) == ["axis", "out", "options"]
