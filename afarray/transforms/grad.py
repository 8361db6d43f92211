"""The derivatives that users call."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from afarray.core.array import Array
from afarray.core.dtypes import INT64
from afarray.core.location import user_line
from afarray.core.pytree import Partial, flatten, map_leaves
from afarray.ops.movement import iota
from afarray.runtime.bind import apply, convert, reshape, scalar
from afarray.transforms.common import (
    FlatFunction,
    for_user,
    is_inexact,
    operand_leaves,
    or_zeros,
    spread,
    zeros,
)
from afarray.transforms.jvp import jvp_flat, linearize_flat
from afarray.transforms.portable import repeatable
from afarray.transforms.shapes import type_of
from afarray.transforms.transpose import backward_pass
from afarray.transforms.vmap import vmap
from afarray.transforms.writable import like_writables

Parameters = ParamSpec("Parameters")
ArgumentNumbers = int | Sequence[int]


def matching_tangents(tree: Any, primals: Sequence[Array], structure: Any, noun: str) -> list[Any]:
    """Return the leaves of a tree of tangents, checked against their primals."""
    tangents, found = operand_leaves(tree)
    if found != structure:
        raise TypeError(f"{noun} must have the structure {structure}, not {found}")
    for tangent, primal in zip(tangents, primals, strict=True):
        wrong_dtype = tangent.dtype != primal.dtype and not (tangent.weak_type or primal.weak_type)
        if tangent.shape != primal.shape or (wrong_dtype and is_inexact(primal)):
            raise TypeError(f"{noun} must match: {tangent._type} was given for {primal._type}")
    return [
        convert(tangent, primal.dtype, primal.weak_type) if is_inexact(primal) else None
        for tangent, primal in zip(tangents, primals, strict=True)
    ]


def _filled_in(structure: Any, tangents: Sequence[Array | None], primals: Sequence[Array]) -> Any:
    return for_user(structure, [or_zeros(*pair) for pair in zip(tangents, primals, strict=True)])


def jvp(
    fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fun(*primals)` and its derivative along `tangents`, and with `has_aux` the aux.

    >>> [float(x) for x in af.jvp(lambda x: x**3, (2.0,), (1.0,))]
    [8.0, 12.0]
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes its primals and its tangents each as a tuple or a list")
    inputs, structure = operand_leaves(tuple(primals))
    flat = FlatFunction(fun, structure, has_aux)
    directions = matching_tangents(tuple(tangents), inputs, structure, "tangents")
    results, slopes = jvp_flat(flat, inputs, directions)
    pair = for_user(flat.structure, results), _filled_in(flat.structure, slopes, results)
    return (*pair, flat.extra) if has_aux else pair


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fun(*primals)` and a function from its cotangent to those of the primals.

    That function is a pytree, so it can leave `jit`, or be the residual of a `custom_vjp`.
    """
    inputs, structure = operand_leaves(primals)
    flat = FlatFunction(fun, structure, has_aux)
    varied = [is_inexact(x) for x in inputs]
    results, linear = linearize_flat(flat, inputs, varied)

    def backward(residuals: Sequence[Array], cotangent: Any) -> Any:
        given = matching_tangents(cotangent, results, flat.structure, "cotangents")
        known = [*[None] * sum(varied), *residuals]
        pulled = backward_pass(linear.graph, known, list(itertools.compress(given, linear.nonzero)))
        return _filled_in(structure, spread(varied, pulled), inputs)

    pair = for_user(flat.structure, results), Partial(backward, linear.residuals)
    return (*pair, flat.extra) if has_aux else pair


def linearize(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fun(*primals)` and its derivative there, a linear function of tangents.

    Unlike `jvp`, that function does not compute `fun` again.
    """
    inputs, structure = operand_leaves(primals)
    flat = FlatFunction(fun, structure, has_aux)
    results, linear = linearize_flat(flat, inputs, [is_inexact(x) for x in inputs])

    def forward(residuals: Sequence[Array], *tangents: Any) -> Any:
        given = matching_tangents(tangents, inputs, structure, "tangents")
        return _filled_in(flat.structure, linear._replace(residuals=residuals)(given), results)

    pair = for_user(flat.structure, results), Partial(forward, linear.residuals)
    return (*pair, flat.extra) if has_aux else pair


def linear_transpose(fun: Callable[..., Any], *primals: Any) -> Callable[[Any], Any]:
    """Return the transpose of a linear function. Only the types of `primals` matter."""
    return vjp(fun, *map_leaves(lambda x: zeros(type_of(x)), primals))[1]


def _with_respect_to(
    fun: Callable[..., Any], argnums: ArgumentNumbers, args: Sequence[Any], kwargs: Any
) -> tuple[Callable[[Any], Any], Any]:
    """Return a function of the chosen argument, or of a tuple of them, and its present value."""
    many = isinstance(argnums, Sequence)
    numbers = [operator.index(n) for n in (argnums if isinstance(argnums, Sequence) else [argnums])]
    if not all(-len(args) <= number < len(args) for number in numbers):
        raise TypeError(f"argnums={argnums}, but {len(args)} positional argument(s) were passed")
    numbers = [number % len(args) for number in numbers]
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"argnums={argnums} names an argument twice")

    point = tuple(args[number] for number in numbers) if many else args[numbers[0]]

    def of_chosen(chosen: Any) -> Any:
        chosen = like_writables(point, chosen)
        replaced = dict(zip(numbers, chosen if many else [chosen], strict=True))
        return fun(*(replaced.get(number, x) for number, x in enumerate(args)), **kwargs)

    return of_chosen, point


def _check_kinds(tree: Any, kinds: str, name: str, side: str) -> None:
    for x in operand_leaves(tree)[0]:
        if x._type.kind not in kinds:
            wanted = {"c": "complex", "f": "real floating-point"}.get(kinds, "floating-point")
            cure = "pass holomorphic=True, or use vjp" if x.dtype.kind == "c" else "cast it"
            raise TypeError(f"{user_line()}: {name} needs {wanted} {side}, not {x._type}; {cure}")


def _check_reverse_inputs(point: Any, holomorphic: bool, allow_int: bool, name: str) -> None:
    _check_kinds(point, "c" if holomorphic else "fcbiu" if allow_int else "fc", name, "inputs")


@repeatable
def value_and_grad(
    fun: Callable[Parameters, Any],
    argnums: ArgumentNumbers = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[Parameters, tuple[Any, Any]]:
    """Return a function that gives the scalar result of `fun` together with its gradient."""

    @functools.wraps(fun, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        function, point = _with_respect_to(fun, argnums, args, kwargs)
        _check_reverse_inputs(point, holomorphic, allow_int, "grad")
        value, pull_back, *aux = vjp(function, point, has_aux=has_aux)
        if not isinstance(value, Array) or value.ndim:
            found = f"shape {value.shape}" if isinstance(value, Array) else type(value).__name__
            raise TypeError(
                f"{user_line()}: grad needs a function that returns a scalar, but it returned "
                f"{found}. Sum the result, use jacrev for all its derivatives, or pass has_aux=True"
            )
        _check_kinds(value, "c" if holomorphic else "f", "grad", "outputs")
        (gradient,) = pull_back(scalar(1, value.dtype))
        return ((value, *aux) if has_aux else value), gradient

    return differentiated


@repeatable
def grad(
    fun: Callable[Parameters, Any],
    argnums: ArgumentNumbers = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[Parameters, Any]:
    """Return a function that gives the gradient of `fun`, whose result must be a scalar.

    With `has_aux`, `fun` returns `(scalar, aux)` and the function returns `(gradient, aux)`.

    >>> float(af.grad(lambda x: x**3)(2.0))
    12.0
    """
    both = value_and_grad(fun, argnums, has_aux, holomorphic, allow_int)

    @functools.wraps(fun, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def _basis(tree: Any) -> Any:
    """Return a tree whose leaves hold, along a new first axis, each unit vector of the whole."""
    leaves, structure = operand_leaves(tree)
    ends = list(itertools.accumulate((x.size for x in leaves), initial=0))
    rows = reshape(apply(iota, size=ends[-1], dtype=INT64), (ends[-1], 1))
    blocks = [
        reshape(rows == apply(iota, size=x.size, dtype=INT64) + first, (ends[-1], *x.shape))
        for x, first in zip(leaves, ends, strict=False)
    ]
    return structure.unflatten([convert(b, x.dtype) for b, x in zip(blocks, leaves, strict=True)])


def _blocks(stacked: Array, like: Any, last: bool) -> list[Array]:
    """Cut the first or last axis, which runs over `_basis(like)`, into the shapes of its leaves."""
    blocks, first = [], 0
    for x in operand_leaves(like)[0]:
        part = slice(first, first := first + x.size)
        rest = stacked.shape[:-1] if last else stacked.shape[1:]
        block = stacked[..., part] if last else stacked[part]
        blocks.append(block.reshape(rest + x.shape if last else x.shape + rest))
    return blocks


@repeatable
def jacfwd(
    fun: Callable[Parameters, Any],
    argnums: ArgumentNumbers = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[Parameters, Any]:
    """Return a function that gives the Jacobian of `fun`, at the price of a pass per input."""

    @functools.wraps(fun, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, point = _with_respect_to(fun, argnums, args, kwargs)
        _check_kinds(point, "c" if holomorphic else "f", "jacfwd", "inputs")
        _, columns, *aux = vmap(
            lambda direction: jvp(function, (point,), (direction,), has_aux),
            out_axes=(None, -1, None) if has_aux else (None, -1),
        )(_basis(point))
        structure = flatten(point)[1]
        result = map_leaves(lambda x: structure.unflatten(_blocks(x, point, last=True)), columns)
        return (result, *aux) if has_aux else result

    return jacobian


@repeatable
def jacrev(
    fun: Callable[Parameters, Any],
    argnums: ArgumentNumbers = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[Parameters, Any]:
    """Return a function that gives the Jacobian of `fun`, at the price of a pass per output."""

    @functools.wraps(fun, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, point = _with_respect_to(fun, argnums, args, kwargs)
        _check_reverse_inputs(point, holomorphic, allow_int, "jacrev")
        value, pull_back, *aux = vjp(function, point, has_aux=has_aux)
        _check_kinds(value, "c" if holomorphic else "f", "jacrev", "outputs")
        rows, inner = flatten(vmap(pull_back)(_basis(value))[0])
        blocks, outer = [_blocks(x, value, last=False) for x in rows], flatten(value)[1]
        result = outer.unflatten(
            [inner.unflatten([x[number] for x in blocks]) for number in range(outer.num_leaves)]
        )
        return (result, *aux) if has_aux else result

    return jacobian


def hessian(
    fun: Callable[Parameters, Any],
    argnums: ArgumentNumbers = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[Parameters, Any]:
    """Return a function that gives the second derivatives of `fun`."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
