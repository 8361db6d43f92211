"""Runs a program written for JAX's loops as the Python loop that a user of NumPy would write.

The arrays are NumPy's own, since a subclass with `.at` would double the time of small calls. So
the program's source is translated: `x.at[key].set(values)` becomes an assignment.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from afarray import tree


def _fori_loop(lower: int, upper: int, body: Callable[..., Any], state: Any) -> Any:
    for i in range(lower, upper):
        state = body(i, state)
    return state


def _while_loop(test: Callable[..., Any], body: Callable[..., Any], state: Any) -> Any:
    while test(state):
        state = body(state)
    return state


def _scan(body: Callable[..., Any], state: Any, xs: Any, reverse: bool = False) -> Any:
    """`xs` is an array or a tuple of them, and the body's output is an array or None."""
    way, outputs = -1 if reverse else 1, []
    for row in zip(*(x[::way] for x in xs), strict=True) if type(xs) is tuple else xs[::way]:
        state, output = body(state, row)
        outputs.append(output)
    return state, None if outputs[0] is None else np.array(outputs[::way])


def _cond(test: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *xs: Any) -> Any:
    return if_true(*xs) if test else if_false(*xs)


lax = SimpleNamespace(fori_loop=_fori_loop, while_loop=_while_loop, scan=_scan, cond=_cond)


def _set(values: Any, key: Any, x: np.ndarray) -> np.ndarray:
    """Assign in place, unless most of the array is replaced: a stencil still needs the old one."""
    if type(values) is np.ndarray and 2 * values.size > x.size:
        x = x.copy()
    x[key] = values
    return x


def _add(values: Any, key: Any, x: np.ndarray) -> np.ndarray:
    x[key] += values
    return x


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Assignments(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(ast.Subscript(ast.Attribute(x, "at"), key), method):
                (values,) = node.args
                if isinstance(x, ast.Call):  # an earlier update in a chain, which must not be seen
                    values = _call("_copy", values)
                return _call(f"_{method}", values, key, x)
        return node


def translated(program: Callable[..., Any]) -> Callable[..., Any]:
    """Return a program that assigns, in copies of its inputs.

    It is wrong if it reads what it has overwritten, which the comparison of results would show.
    """
    module = ast.fix_missing_locations(_Assignments().visit(ast.parse(inspect.getsource(program))))
    names = {**program.__globals__, "_set": _set, "_add": _add, "_copy": np.copy}
    exec(compile(module, program.__name__, "exec"), names)
    return lambda lib, *arrays: names[program.__name__](lib, *tree.map(np.copy, arrays))
