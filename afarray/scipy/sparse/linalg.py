"""Iterative solvers, as loops on the device, that take the arguments of SciPy's and of JAX's.

`A` and the preconditioner `M` are dense or sparse matrices, or linear functions. With a function,
`b` may be a pytree. Each solver returns `(x, info)`. `info` is 0 if the residual's norm is at most
`max(rtol * norm(b), atol)`, else the number of iterations, or -1 after a breakdown. `tol` is
JAX's name for `rtol`. Derivatives are those of the exact solution, and cost one more solve.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, INT64, real_dtype
from afarray.core.graph import Graph
from afarray.core.types import array_type
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape
from afarray.numpy.promotion import promote_inexact, widen_half
from afarray.ops import control
from afarray.runtime.bind import bind, convert, evaluate
from afarray.runtime.operands import as_operand
from afarray.scipy.sparse import krylov
from afarray.scipy.sparse.formats import csr_array
from afarray.scipy.sparse.products import Product
from afarray.transforms.common import operand_leaves, or_zeros, trace_over
from afarray.transforms.grad import vjp
from afarray.transforms.jvp import Tangents, is_recorded, jvp_flat

__all__ = ["LinearOperator", "bicgstab", "cg", "gmres"]


class LinearOperator:
    """A matrix that is known by its product with a vector, which afarray must be able to trace."""

    def __init__(self, shape: ShapeLike, matvec: Product, dtype: DTypeLike = None) -> None:
        self.shape, self.matvec, self.dtype = as_shape(shape), matvec, dtype

    def __matmul__(self, x: ArrayLike) -> Array:
        x = xp.asarray(x)
        if x.shape != self.shape[1:]:
            raise ValueError(f"dimension mismatch, between {self.shape} and {x.shape}")
        result = xp.reshape(self.matvec(x), self.shape[0])
        return result if self.dtype is None else result.astype(xp.result_type(result, self.dtype))

    __call__ = __matmul__


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: ArrayLike = None,
    atol: ArrayLike = 0.0,
    maxiter: ArrayLike = None,
    M: Any = None,
    callback: None = None,
    tol: ArrayLike = None,
) -> tuple[Any, Array]:
    """Solve a Hermitian positive definite system by conjugate gradients."""
    return _solve(krylov.cg, A, M, b, x0, _relative(rtol, tol, callback), atol, maxiter)


def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: ArrayLike = None,
    atol: ArrayLike = 0.0,
    maxiter: ArrayLike = None,
    M: Any = None,
    callback: None = None,
    tol: ArrayLike = None,
) -> tuple[Any, Array]:
    """Solve a square system by stabilised biconjugate gradients."""
    return _solve(krylov.bicgstab, A, M, b, x0, _relative(rtol, tol, callback), atol, maxiter)


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: ArrayLike = None,
    atol: ArrayLike = 0.0,
    restart: int | None = None,
    maxiter: ArrayLike = None,
    M: Any = None,
    callback: None = None,
    tol: ArrayLike = None,
    solve_method: str = "incremental",
) -> tuple[Any, Array]:
    """Solve a square system by minimal residuals. `maxiter` counts cycles of `restart` (20) steps.

    Both of JAX's values of `solve_method` end a cycle as soon as it has converged.
    """
    if solve_method not in ("incremental", "batched"):
        raise ValueError(f"solve_method must be 'incremental' or 'batched', not {solve_method!r}")
    if restart is not None and operator.index(restart) < 1:
        raise ValueError(f"restart must be positive, not {restart}")
    method = functools.partial(krylov.gmres, restart or 20)
    return _solve(method, A, M, b, x0, _relative(rtol, tol, callback), atol, maxiter)


def _relative(rtol: ArrayLike, tol: ArrayLike, callback: None) -> ArrayLike:
    if callback is not None:
        raise NotImplementedError("callback is not supported, because the loop runs on the device")
    if rtol is not None and tol is not None:
        raise TypeError("tol and rtol are two names of one argument; pass one")
    return next(value for value in (rtol, tol, 1e-5) if value is not None)


def _as_function(matrix: Any) -> Callable[[Any], Any]:
    if matrix is None or callable(matrix):
        return matrix or (lambda x: x)
    if not isinstance(matrix, csr_array):
        matrix = csr_array(matrix) if hasattr(matrix, "tocoo") else as_operand(matrix)
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"expected a square matrix, but the shape is {matrix.shape}")
    return functools.partial(operator.matmul, matrix)


def _solve(
    method: Any, A: Any, M: Any, b: Any, x0: Any, rtol: Any, atol: Any, maxiter: Any
) -> tuple[Any, Array]:
    if hasattr(A, "shape"):  # then, as in SciPy, a list or a column is a vector
        b, x0 = (None if x is None else _as_vector(x) for x in (b, x0))
    leaves, structure = operand_leaves(b)
    shapes, ends = [x.shape for x in leaves], itertools.accumulate(x.size for x in leaves)
    cuts = list(ends)[:-1]

    def flat(tree: Any) -> Array:
        parts, found = operand_leaves(tree)
        if (found, sizes := [x.shape for x in parts]) != (structure, shapes):
            raise ValueError(f"x0, A(x) and M(x) must have the shapes of b, {shapes}, not {sizes}")
        return xp.concatenate([x.ravel() for x in parts])

    def whole(vector: Array) -> Any:
        parts = zip(xp.split(vector, cuts), shapes, strict=True)
        return structure.unflatten([part.reshape(shape) for part, shape in parts])

    def traced(function: Any, like: Array) -> Any:
        type_ = array_type(like.shape, like.dtype)
        return trace_over(lambda x: flat(function(whole(x))), [type_], "a solver")

    functions = _as_function(A), _as_function(M)
    right = flat(b)
    right, start = promote_inexact(right, xp.zeros_like(right) if x0 is None else flat(x0))
    right = widen_half(right)
    while True:  # until the matrices promote the vectors no further
        matrix, preconditioner = (traced(function, right) for function in functions)
        outputs = (*matrix.graph.outputs, *preconditioner.graph.outputs)
        dtype = xp.result_type(right.dtype, *(x.type.dtype for x in outputs))
        if dtype == right.dtype:
            break
        right = right.astype(dtype)
    rtol, atol = (convert(as_operand(x), real_dtype(dtype)) for x in (rtol, atol))
    limit = convert(as_operand(10 * right.size if maxiter is None else maxiter), INT64)
    parameters = [rtol, limit, *matrix.captured, *preconditioner.captured]
    system = _System(method, matrix.graph, preconditioner.graph)
    x, info = system.solve(False, convert(right, dtype), convert(start, dtype), atol, *parameters)
    return whole(x), info


def _as_vector(values: ArrayLike) -> Array:
    x = xp.asarray(values)
    return x[:, 0] if x.shape[1:] == (1,) else x


class _System:
    """A method with the graphs of A and M, whose solution has implicit derivatives."""

    def __init__(self, method: Any, matrix: Graph, preconditioner: Graph) -> None:
        self._method, self._graphs = method, (matrix, preconditioner)

    def _products(self, transposed: bool, captured: Sequence[Array]) -> list[Product]:
        def product(graph: Graph, own: Sequence[Array], x: Array) -> Array:
            def forward(x: Array) -> Array:
                return convert(evaluate(graph, [x, *own])[0], x.dtype)

            if transposed and self._method is krylov.cg:
                return forward(x.conj()).conj()
            return vjp(forward, xp.zeros_like(x))[1](x)[0] if transposed else forward(x)

        count = len(self._graphs[0].inputs) - 1
        pairs = zip(self._graphs, (captured[:count], captured[count:]), strict=True)
        return [functools.partial(product, *pair) for pair in pairs]

    def _iterate(self, transposed: bool, *operands: Array) -> list[Array]:
        b, start, atol, rtol, limit, *captured = operands
        largest = abs(b).max(initial=0)
        scale = xp.where(largest == 0, 1, largest)  # which keeps squares in the dtype's range
        b, start = b / scale, xp.where(largest == 0, 0, start / scale)
        goal = xp.maximum(rtol * xp.linalg.norm(b), atol / scale)
        x, norm, count = self._method(*self._products(transposed, captured), b, start, goal, limit)
        failure = xp.where(count < limit, -1, xp.maximum(count, 1))
        return [x * scale, convert(xp.where(norm <= goal, 0, failure), INT32)]

    def solve(self, transposed: bool, *operands: Array) -> Sequence[Array]:
        """Take b, x0, atol, rtol, maxiter and what the graphs captured. Return x and info."""
        function, rule = (functools.partial(f, transposed) for f in (self._iterate, self._rule))
        return bind(control.custom, operands, {"function": function, "rule": rule, "graph": None})

    def _rule(self, transposed: bool, primals: Sequence[Array], tangents: Tangents) -> Any:
        def again(transposed: bool, parameters: Sequence[Array], b: Array) -> Array:
            zeros = xp.zeros_like(b), xp.zeros_like(parameters[0])
            return self.solve(transposed, b, *zeros, *parameters)[0]

        x, info = self.solve(transposed, *primals)
        _, (moved,) = jvp_flat(
            lambda *captured: [self._products(transposed, captured)[0](x)],
            primals[5:],
            tangents[5:],
        )
        if moved is None and tangents[0] is None:
            return [x, info], [None, None]
        change: Any = tangents[0] if moved is None else or_zeros(tangents[0], x) - moved
        if not is_recorded([change]):
            return [x, info], [again(transposed, primals[3:], change), None]
        params = {
            "backward": lambda kept, cotangents: [again(not transposed, kept, *cotangents)],
            "residuals": len(primals[3:]),
            "results": (x._type,),
        }
        return [x, info], [*bind(control.custom_linear, [*primals[3:], change], params), None]
