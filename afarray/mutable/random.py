"""`numpy.random` for writable arrays. NumPy draws the numbers, so a seed gives its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from afarray.mutable.functions import for_writable
from afarray.mutable.namespace import mirror

if TYPE_CHECKING:
    from numpy.random import *
else:
    __getattr__, __dir__ = mirror(__name__, "numpy.random")


def _draw_from(generator: Any, twin: Any) -> None:
    """NumPy's methods call one another, and need its own arrays back. So a plain twin draws."""
    generator._twin = twin
    for name in dir(twin):
        if not name.startswith("_") and name not in ("bit_generator", "spawn"):
            draw = for_writable(getattr(twin, name))
            setattr(generator, name, staticmethod(draw))  # which no class that holds it binds


class Generator(np.random.Generator):  # type: ignore[no-redef]
    """NumPy's generator, which returns writable arrays."""

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        _draw_from(self, np.random.Generator(bit_generator))

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)


class RandomState(np.random.RandomState):  # type: ignore[no-redef]
    """NumPy's legacy generator, which returns writable arrays."""

    def __init__(self, seed: Any = None) -> None:
        twin = np.random.RandomState(seed)
        super().__init__(twin._bit_generator)
        _draw_from(self, twin)

    def __reduce__(self) -> Any:
        return RandomState, (self._bit_generator,), self.get_state(legacy=False)


def default_rng(seed: Any = None) -> Generator:  # type: ignore[no-redef]
    """Return a generator, seeded as NumPy's is."""
    if isinstance(seed, Generator):
        return seed
    return Generator(for_writable(np.random.default_rng)(seed).bit_generator)
