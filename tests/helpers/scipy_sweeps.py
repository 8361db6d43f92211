"""Compares a call of `afarray.scipy` with SciPy's, whether that returns or raises."""

import importlib
import warnings

import numpy as np
import pytest
from support import assert_same

import afarray as af


def comparer(module):
    """Return a function that requires equal results or a like error from both libraries."""
    ours, theirs = (importlib.import_module(f"{x}scipy.{module}") for x in ("afarray.", ""))

    def compare(name, *args, ulps=64, **kwargs):
        described = [f"{x.dtype}{x.shape}" if isinstance(x, np.ndarray) else x for x in args]
        with warnings.catch_warnings(action="ignore"):
            try:
                expected = getattr(theirs, name)(*args, **kwargs)
            except (TypeError, ValueError, RuntimeError) as error:
                with pytest.raises(
                    next(k for k in type(error).__mro__ if "Axis" not in k.__name__)
                ):
                    getattr(ours, name)(*args, **kwargs)
                return
            actual = getattr(ours, name)(*args, **kwargs)
        assert_close(actual, expected, ulps, f"{name}{described} {kwargs}")

    return compare


def assert_close(actual, expected, ulps=64, label=""):
    """Compare trees of arrays, each within rounding of its largest element."""
    for ours, theirs in zip(af.tree.leaves(actual), af.tree.leaves(expected), strict=True):
        scale = np.abs(np.nan_to_num(np.asarray(theirs) * 1.0)).max(initial=0)
        assert_same(ours, theirs, ulps, scale, label)
