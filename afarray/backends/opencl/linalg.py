"""Triangular solves, Cholesky and LU. Each halves its columns until a kernel of `linalg.cl` fits.

Nearly all the work is then in the products that bring a second half up to date.
"""

from __future__ import annotations

import numpy as np

from .matmul import multiply
from .matrices import Matrix, Steps

_LARGEST_BLOCK, _LU_PANEL = 64, 32


def block_side(steps: Steps) -> int:
    """Return the side of a block, two of which fit in local memory."""
    side = _LARGEST_BLOCK
    while side > 1 and 2 * side * (side + 1) * steps.dtype.itemsize > steps.target.local_bytes:
        side //= 2
    return side


def _half(size: int, block: int) -> int:
    return -(-size // (2 * block)) * block


def substitute(
    steps: Steps, a: Matrix, x: Matrix, lower: bool, unit_diagonal: bool = False
) -> None:
    """Replace `x` by the solution of a triangular system."""
    side = block_side(steps)
    if a.rows <= side:
        a, x = (a, x) if lower else (a[::-1, ::-1], x[::-1, :])
        width = max(steps.threads // 2, side)  # of a group's columns
        groups = steps.count * -(-x.columns // width)
        return steps.launch("substitute", groups, a, x, unit_diagonal, SIDE=side, WIDTH=width)
    half = _half(a.rows, side)
    first, second = (slice(half), slice(half, None))[:: 1 if lower else -1]
    substitute(steps, a[first, first], x[first, :], lower, unit_diagonal)
    multiply(steps, x[second, :], a[second, first], x[first, :], subtracts=True)
    substitute(steps, a[second, second], x[second, :], lower, unit_diagonal)


def triangular_solve(steps: Steps, *, lower: bool, unit_diagonal: bool) -> None:
    a, b = steps.operands
    substitute(steps, a, steps.copy(steps.results[0], b), lower, unit_diagonal)


def cholesky(steps: Steps) -> None:
    def factorise(a: Matrix) -> None:
        top, half = a[: a.columns, :], _half(a.columns, side)
        if a.columns <= side:
            steps.launch("cholesky_block", steps.count, top, SIDE=side)
            return substitute(steps, top.adjoint.transposed, a[a.columns :, :].transposed, True)
        factorise(a[:, :half])
        left, right = a[half:, :half], top[half:, :half].adjoint
        multiply(steps, a[half:, half:], left, right, subtracts=True, lower=True)
        factorise(a[half:, half:])

    (a,), side = steps.operands, block_side(steps)
    factorise(work := steps.copy(steps.new("work", a.rows, a.rows), a, highest=0))
    steps.copy(steps.results[0], work, work[-1:, -1:], highest=0)


def lu(steps: Steps) -> None:
    def factorise(first: int, end: int) -> None:
        width, rest = end - first, work[first:, first:end]
        if width <= panel:
            steps.launch("lu_panel", steps.count, rest, swaps, order, first, SIDE=panel)
            groups = steps.count * -(-(a.rows - width) // panel)
            return steps.launch(
                "swap_rows", groups, work[first:, :], swaps, first, width, SIDE=panel
            )
        half = _half(width, panel)
        factorise(first, first + half)
        substitute(steps, rest[:half, :half], rest[:half, half:], lower=True, unit_diagonal=True)
        multiply(steps, rest[half:, half:], rest[half:, :half], rest[:half, half:], subtracts=True)
        factorise(first + half, end)

    (a,), (packed, order) = steps.operands, steps.results
    panel = min(block_side(steps), _LU_PANEL)
    swaps = steps.new("swaps", 1, panel, np.int64)
    # A panel's threads take a row each, so its columns are what should lie together.
    work = steps.copy(steps.new("work", a.rows, a.rows).transposed, a)
    factorise(0, a.rows)
    steps.copy(packed, work)
