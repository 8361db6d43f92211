"""Types for annotations, under the names of `jax.typing`."""

from typing import Any, TypeAlias

import numpy as np

from afarray.core.array import Array
from afarray.numpy.data_types import ScalarType

__all__ = ["ArrayLike", "DTypeLike"]

ArrayLike: TypeAlias = Array | np.ndarray | np.bool_ | np.number | bool | int | float | complex
DTypeLike: TypeAlias = str | type | np.dtype[Any] | ScalarType
