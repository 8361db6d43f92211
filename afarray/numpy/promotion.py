"""Brings operands to the one dtype and shape that a primitive needs, by NumPy 2's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.dtypes import BOOL, FLOAT16, FLOAT32, PYTHON_TYPES, DType, as_dtype
from afarray.numpy.arguments import common_shape, narrow
from afarray.ops.elementwise import Elementwise
from afarray.runtime.bind import apply, broadcast, convert


def common_dtype(*arrays: Array) -> DType:
    """Return the dtype of a result, to which a weak operand adds only its kind."""
    unique = {(x.dtype, x.weak_type) for x in arrays}
    return narrow(np.result_type(*(PYTHON_TYPES[d.kind]() if weak else d for d, weak in unique)))


def cast_all(arrays: Sequence[Array], dtype: DType) -> list[Array]:
    """Cast to one dtype. The results are weak if all the operands are."""
    weak = all(x.weak_type for x in arrays)
    return [convert(x, dtype, weak) for x in arrays]


def promote(*arrays: Array) -> list[Array]:
    return cast_all(arrays, common_dtype(*arrays))


def promote_inexact(*arrays: Array) -> list[Array]:
    """Promote to a real or complex dtype; integers become the default float."""
    dtype = common_dtype(*arrays)
    return cast_all(arrays, dtype if dtype.kind in "fc" else narrow(np.dtype(float)))


def broadcast_all(arrays: Sequence[Array]) -> list[Array]:
    shape = common_shape(*arrays)
    return [broadcast(x, shape) for x in arrays]


def loop_dtypes(ufunc: np.ufunc, *arrays: Array) -> tuple[DType, ...]:
    """Return the operand dtypes of the loop that NumPy would pick, or raise what it would."""
    any_strong = not all(x.weak_type for x in arrays)
    offered: list[Any] = [
        PYTHON_TYPES[x.dtype.kind] if x.weak_type and any_strong and x.dtype != bool else x.dtype
        for x in arrays
    ]
    chosen = ufunc.resolve_dtypes((*offered, *[None] * ufunc.nout))
    return tuple(narrow(as_dtype(dtype)) for dtype in chosen[: ufunc.nin])


def ufunc_operands(ufunc: np.ufunc, *arrays: Array) -> list[Array]:
    """Cast and broadcast operands as `ufunc` does."""
    return broadcast_all(cast_all(arrays, loop_dtypes(ufunc, *arrays)[0]))


def apply_ufunc(primitive: Elementwise, *arrays: Array) -> Array:
    """Apply an elementwise primitive with the promotion of the NumPy ufunc of its name."""
    return apply(primitive, *ufunc_operands(getattr(np, primitive.name), *arrays))


def widen_half(x: Array) -> Array:
    """Cast float16 to float32, so that a formula of several steps is rounded to it only once."""
    return convert(x, FLOAT32, x.weak_type) if x.dtype == FLOAT16 else x


def real_operand(ufunc: np.ufunc, x: Array) -> Array:
    """Cast as `ufunc` does. A Python bool becomes float16, which would not last if left weak."""
    return convert(x, loop_dtypes(ufunc, x)[0], x.weak_type and x.dtype != BOOL)


def rounded_like(result: Array, model: Array) -> Array:
    return convert(result, model.dtype, result.weak_type)
