"""Initializers draw what JAX's do from the same key."""

import pytest

import afarray as af
from afarray.nn import initializers

CASES = [
    ("constant", (3,), "f2"),
    ("uniform", (2.0,), "f4"),
    ("normal", (), None),
    ("truncated_normal", (0.5, None, -1, 3), "f4"),
    ("glorot_uniform", (), "f4"),
    ("glorot_normal", (), "f4"),
    ("he_normal", ((0, 1), 2), "f4"),
    ("he_uniform", (), "c8"),
    ("lecun_normal", (), "c8"),
    ("lecun_uniform", (-2, -1, 0), "f4"),
    ("variance_scaling", (3.0, "fan_geo_avg", "normal"), "f4"),
    ("variance_scaling", (0.5, "fan_out", "uniform"), "f4"),
    ("orthogonal", (2.0,), "f4"),
    ("orthogonal", (1.0, 1), None),
    ("delta_orthogonal", (), "f4"),
]


def test_draws(like_jax):
    def program(name, arguments, dtype):
        make = lambda lib: getattr(lib.nn.initializers, name)(*arguments)
        return lambda lib: make(lib)(lib.random.key(3), (2, 3, 4), dtype)

    programs = {case: program(*case) for case in CASES}
    programs["zeros"] = lambda lib: lib.nn.initializers.zeros(None, (2,), "i4")
    programs["ones"] = lambda lib: lib.nn.initializers.ones(None, (2,))
    like_jax(programs, ulps=50)


@pytest.mark.parametrize(
    ("make", "shape", "cause"),
    [
        (lambda: initializers.variance_scaling(1, "fan", "normal"), (2, 2), "'fan'"),
        (initializers.he_normal, (2,), "no axes"),
        (initializers.orthogonal, (2,), "two axes"),
        (initializers.delta_orthogonal, (3, 4, 2), "no more inputs"),
    ],
)
def test_bad_arguments(make, shape, cause):
    with pytest.raises(ValueError, match=cause):
        make()(af.random.key(0), shape)
