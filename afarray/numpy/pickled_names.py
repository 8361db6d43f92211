"""Keeps the names in pickles, which are a file format, apart from the layout of this package."""

from __future__ import annotations

import inspect
import sys
from types import ModuleType
from typing import Any

from afarray.numpy.creation.coordinates import Grid
from afarray.numpy.functional.ufuncs import Methods
from afarray.numpy.manipulation.stacking import Concatenator
from afarray.numpy.ordering.sets import UniqueAllResult, UniqueCountsResult, UniqueInverseResult

_PUBLIC = "afarray.numpy"
# The modules below the public one in which stored pickles look for its functions and `_CLASSES`.
_STORED = """
    averages bits calculus convolution creation cumulative editing einstein elementwise files grids
    grids.coordinates grids.diagonals grids.generated histograms linear_algebra logic manipulation
    nan_functions numerics padding polynomials quantiles rearranging searching sets sorting stacking
    statistical taking ufuncs windows
""".split()
_CLASSES = (Concatenator, Grid, Methods, UniqueAllResult, UniqueCountsResult, UniqueInverseResult)


def install() -> None:
    """Have new pickles name a function's public module, and stored ones find what they name."""
    public = sys.modules[_PUBLIC]
    for module in (public.fft, public.linalg, public):
        for name in module.__all__:
            function = getattr(module, name)
            if inspect.isfunction(function) and function.__module__.startswith(_PUBLIC):
                function.__module__ = module.__name__
    known = {name: getattr(public, name) for name in public.__all__}
    known |= {kind.__name__: kind for kind in _CLASSES}

    def find(name: str) -> Any:
        if name not in known:
            raise AttributeError(name)
        return known[name]

    for stored in _STORED:
        name = f"{_PUBLIC}.{stored}"
        vars(sys.modules.setdefault(name, ModuleType(name)))["__getattr__"] = find
