"""The iterations of the Krylov methods, on vectors.

Each takes the matrix and the preconditioner as functions. It runs until the residual's norm is at
most `goal`, for at most `limit` iterations, and returns the solution, that norm and their count.
"""

from __future__ import annotations

from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.numpy.linalg.systems import substitute
from afarray.scipy.sparse.products import Product
from afarray.transforms.control import fori_loop, while_loop

State = tuple[Any, ...]


def _norm(x: Array) -> Array:
    return xp.sqrt(xp.vdot(x, x).real)


def _ratio(a: Array, b: Array) -> Array:
    return xp.where(b == 0, 0, a / b)


def cg(A: Product, M: Product, b: Array, x: Array, goal: Array, limit: Array) -> State:
    def step(state: State) -> State:
        x, _, count, residual, direction, weight = state
        image = A(direction)
        length = weight / xp.vdot(direction, image).real
        residual -= length * image
        eased = M(residual)
        following = xp.vdot(residual, eased).real
        turned = eased + following / weight * direction
        return x + length * direction, _norm(residual), count + 1, residual, turned, following

    residual = b - A(x)
    eased = M(residual)
    start = x, _norm(residual), 0, residual, eased, xp.vdot(residual, eased).real
    return while_loop(lambda state: (state[1] > goal) & (state[2] < limit), step, start)[:3]


def bicgstab(A: Product, M: Product, b: Array, x: Array, goal: Array, limit: Array) -> State:
    def step(state: State) -> State:
        x, _, count, residual, direction, weight = state
        eased = M(direction)
        image = A(eased)
        length = _ratio(weight, xp.vdot(shadow, image))
        half = residual - length * image
        eased_half = M(half)
        bent = A(eased_half)
        damping = _ratio(xp.vdot(bent, half), xp.vdot(bent, bent))
        damping = xp.where(_norm(half) < goal, 0, damping)  # SciPy then stops half way
        residual = half - damping * bent
        following = xp.vdot(shadow, residual)
        share = following / weight * _ratio(length, damping)
        turned = residual + share * (direction - damping * image)
        x += length * eased + damping * eased_half
        return x, _norm(residual), count + 1, residual, turned, xp.where(share == 0, 0, following)

    def unfinished(state: State) -> Array:
        return (state[1] > goal) & (state[2] < limit) & (state[5] != 0)  # a zero is a breakdown

    shadow = b - A(x)
    start = x, _norm(shadow), 0, shadow, shadow, xp.vdot(shadow, shadow)
    return while_loop(unfinished, step, start)[:3]


def gmres(
    restart: int, A: Product, M: Product, b: Array, x: Array, goal: Array, limit: Array
) -> State:
    """The preconditioner acts on the right, so the residual that is minimised is the true one."""
    size = min(restart, len(b))
    places = xp.arange(size + 1)

    def with_row(matrix: Array, k: Array, row: Array) -> Array:
        """Unlike updates in place, several of these share a kernel."""
        return xp.where(places[:, None] == k, row, matrix)

    def at_once(k: Array, basis: Array, vector: Array, unskew: Array) -> State:
        """Take the basis out of a vector, and return the shares too.

        Rounding leaves the basis a little skew. Undoing that in the shares makes one projection as
        stable as modified Gram-Schmidt (Swirydowicz and others, 2021).
        """
        overlaps, shares = (xp.sum(basis.conj() * x, 1) for x in (basis[k], vector))
        lean = xp.where(places < k, overlaps.conj(), 0) @ unskew
        column = unskew @ shares - (places == k) * (lean @ shares)
        return vector - column @ basis, column, with_row(unskew, k, (places == k) - lean)

    def in_turn(k: Array, basis: Array, vector: Array, unskew: Array) -> State:
        """A processor gains more from skipping the empty rows than it loses by many steps."""

        def step(j: Array, state: State) -> State:
            share = xp.vdot(basis[j], state[0])
            return state[0] - share * basis[j], state[1].at[j].set(share)

        return *fori_loop(0, k + 1, step, (vector, xp.zeros(size + 1, b.dtype))), unskew

    def extend(state: State) -> State:
        """Add a vector to the basis. The rotations keep the projection of A triangular."""
        k, _, basis, rotations, triangle, unskew = state
        project = in_turn if b.device.capabilities.host_memory else at_once
        vector, column, unskew = project(k, basis, A(M(basis[k])), unskew)
        length, upper, lower = _norm(vector), rotations[k], places == k + 1
        radius = xp.hypot(abs(corner := upper @ column), length)
        cosine, sine = _ratio(corner, radius), xp.where(radius == 0, 1, length / radius)
        column = xp.where(places == k, xp.where(radius == 0, 1, radius), rotations @ column)
        rotations = with_row(rotations, k, cosine.conj() * upper + sine * lower)
        return (
            k + 1,
            abs(sine * upper[0]),  # the share of the residual that is left
            basis.at[k + 1].set(_ratio(vector, length)),
            with_row(rotations, k + 1, cosine * lower - sine * upper),
            with_row(triangle, k, column),
            unskew,
        )

    def cycle(state: State) -> State:
        x, norm, count, residual = state
        basis = xp.zeros((size + 1, len(b)), b.dtype).at[0].set(residual / norm)
        unit = xp.eye(size + 1, dtype=b.dtype)
        k, _, basis, rotations, triangle, _ = while_loop(
            lambda state: (state[0] < size) & (norm * state[1] > goal),
            extend,
            (0, 1.0, basis, unit, unit, unit),
        )
        target = xp.where(places < k, norm * rotations[:, 0], 0)
        x += M(substitute(triangle.T, target[:, None], lower=False)[:, 0] @ basis)
        residual = b - A(x)
        return x, _norm(residual), count + 1, residual

    residual = b - A(x)
    start = x, _norm(residual), 0, residual
    return while_loop(lambda state: (state[1] > goal) & (state[2] < limit), cycle, start)[:3]
