"""Compares one call of a function with NumPy's, whether that returns or raises."""

import warnings

import numpy as np
import pytest
from support import assert_same

import afarray as af
import afarray.numpy as xp
from afarray.core.pytree import flatten


def agree(name, *args, ulps=0, scale=0, ours=xp, theirs=np, **kwargs):
    """Call the function `name` of both libraries, and require equal results or a like error."""

    def move(value):
        return xp.asarray(value) if isinstance(value, np.ndarray) else value

    def call():
        return getattr(ours, name)(*map(move, args), **{k: move(v) for k, v in kwargs.items()})

    try:
        with warnings.catch_warnings(action="ignore"):
            expected, _ = flatten(getattr(theirs, name)(*args, **kwargs))
    except (TypeError, ValueError, IndexError, ArithmeticError, RuntimeError) as error:
        kind = next(k for k in type(error).__mro__ if k.__module__ == "builtins")
        with pytest.raises(kind):
            call()
        return
    actual, _ = flatten(call())
    described = [f"{x.dtype}{x.shape}" if isinstance(x, np.ndarray) else x for x in args]
    for result, wanted in zip(actual, expected, strict=True):
        assert isinstance(result, af.Array)
        assert_same(result, wanted, ulps, scale, f"{name}{described} {kwargs}")
