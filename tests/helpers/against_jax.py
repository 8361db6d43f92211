"""Compares programs with JAX. Each takes the library, `afarray` or `jax`, and then its arrays."""

import functools

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af


@pytest.fixture
def like_jax(peer, numpy_only):
    """Return a check of several programs, which JAX compiles together since it is slow to start."""
    jax = peer("jax")

    def compare(programs, *arrays, ulps=200, compiles=True):
        programs = programs if isinstance(programs, dict) else {"": programs}
        named = {str(name): program for name, program in programs.items()}
        run = lambda lib, *arrays: {name: program(lib, *arrays) for name, program in named.items()}
        with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
            program = functools.partial(run, jax)
            if compiles:
                lowered = jax.jit(program).lower(*arrays)
                program = lowered.compile({"xla_backend_optimization_level": 0})
            expected = program(*(arrays if compiles else jax.device_put(arrays)))
        for name, found in run(af, *af.device_put(arrays)).items():
            for ours, theirs in zip(
                af.tree.leaves(found), jax.tree.leaves(expected[name]), strict=True
            ):
                assert_same(ours, theirs, ulps, scale=1, label=name)

    return compare


def with_gradients(program):
    """Have a program of floats also return what it makes of a cotangent."""

    def both(lib, *arrays):
        result, pull_back = lib.vjp(functools.partial(program, lib), *arrays)
        return result, pull_back(lib.tree.map(lambda y: sample(y.shape, y.dtype, 1), result))

    return both


def check_transformations(function, *arrays):
    """Check each derivative and `vmap` of a function of float64 against its plain results."""
    weights = sample(function(*arrays).shape, "float64", 1)
    loss = lambda *xs: (af.numpy.sin(function(*xs)) * weights).sum()
    steps = [sample(x.shape, x.dtype, 2) for x in arrays]
    moved = [
        [x + size * step for x, step in zip(arrays, steps, strict=True)] for size in (1e-6, -1e-6)
    ]
    every = tuple(range(len(arrays)))
    gradient, close = (
        af.grad(loss, every),
        functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5),
    )
    along = lambda parts: sum((part * step).sum() for part, step in zip(parts, steps, strict=True))

    slope = (loss(*moved[0]) - loss(*moved[1])) / 2e-6
    close(af.jvp(loss, arrays, steps)[1], slope)
    close(along(gradient(*arrays)), slope)
    close(along(af.grad(af.jit(loss), every)(*arrays)), slope)
    curvature = (along(gradient(*moved[0])) - along(gradient(*moved[1]))) / 2e-6
    close(along(af.jvp(af.jit(gradient), arrays, steps)[1]), curvature)
    close(along(af.grad(lambda *xs: along(gradient(*xs)), every)(*arrays)), curvature)
    for number in every:
        axes = tuple(0 if other == number else None for other in every)
        given = [*arrays[:number], np.stack([arrays[number]] * 2), *arrays[number + 1 :]]
        close(af.vmap(gradient, axes)(*given)[number][1], gradient(*arrays)[number])
        total = lambda *xs, axes=axes: af.vmap(loss, axes)(*xs).sum()
        close(af.grad(total, number)(*given)[1], gradient(*arrays)[number])
