"""Brings operands to the one dtype and shape that a primitive needs, as NumPy's ufuncs do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    PYTHON_TYPES,
    DType,
    as_dtype,
    is_bfloat16,
    kind_of,
)
from afarray.core.promotion import follows_jax, promoted_dtype, stays_weak
from afarray.dispatch.active import current_device
from afarray.numpy.arguments import common_shape, narrow
from afarray.ops.elementwise import Elementwise
from afarray.runtime.bind import apply, broadcast, convert


def common_dtype(*arrays: Array) -> DType:
    """Return the dtype of a result, to which a weak operand adds only its kind."""
    return promoted_dtype({x._type for x in arrays}, current_device())


def cast_all(arrays: Sequence[Array], dtype: DType) -> list[Array]:
    """Cast to one dtype. The results are weak if all the operands that chose it are."""
    weak = stays_weak([x._type for x in arrays])
    return [convert(x, dtype, weak) for x in arrays]


def promote(*arrays: Array) -> list[Array]:
    return cast_all(arrays, common_dtype(*arrays))


def promote_inexact(*arrays: Array) -> list[Array]:
    """Promote to a real or complex dtype; integers become the default float."""
    dtype = common_dtype(*arrays)
    return cast_all(arrays, dtype if kind_of(dtype) in "fc" else narrow(np.dtype(float)))


def broadcast_all(arrays: Sequence[Array]) -> list[Array]:
    shape = common_shape(*arrays)
    return [broadcast(x, shape) for x in arrays]


def loop_dtypes(ufunc: np.ufunc, *arrays: Array) -> tuple[DType, ...]:
    """Return the operand dtypes of the loop that NumPy would pick, or raise what it would."""
    any_strong = not all(x.weak_type for x in arrays)
    offered: list[Any] = [
        PYTHON_TYPES[x._type.kind] if x.weak_type and any_strong and x.dtype != bool else x.dtype
        for x in arrays
    ]
    offered = [FLOAT32 if isinstance(x, np.dtype) and is_bfloat16(x) else x for x in offered]
    chosen = ufunc.resolve_dtypes((*offered, *[None] * ufunc.nout))[: ufunc.nin]
    if not follows_jax([x._type for x in arrays]):
        return tuple(narrow(as_dtype(dtype)) for dtype in chosen)
    # NumPy has still chosen each operand's kind.
    common = common_dtype(*arrays)
    by_kind = {"f": narrow(FLOAT64 if common.itemsize == 8 else FLOAT32), kind_of(common): common}
    return tuple(by_kind.get(dtype.kind, dtype) for dtype in chosen)


def ufunc_operands(ufunc: np.ufunc, *arrays: Array) -> list[Array]:
    """Cast and broadcast operands as `ufunc` does."""
    return broadcast_all(cast_all(arrays, loop_dtypes(ufunc, *arrays)[0]))


def apply_ufunc(primitive: Elementwise, *arrays: Array) -> Array:
    """Apply an elementwise primitive with the promotion of the NumPy ufunc of its name."""
    return apply(primitive, *ufunc_operands(getattr(np, primitive.name), *arrays))


def widen_half(x: Array) -> Array:
    """Cast a 16-bit float to float32, so that a formula of several steps is rounded only once."""
    return convert(x, FLOAT32, x.weak_type) if x._type.kind == "f" and x.itemsize == 2 else x


def real_operand(ufunc: np.ufunc, x: Array) -> Array:
    """Cast as `ufunc` does. A Python bool becomes float16, which would not last if left weak."""
    return convert(x, loop_dtypes(ufunc, x)[0], x.weak_type and x.dtype != BOOL)


def rounded_like(result: Array, model: Array) -> Array:
    return convert(result, model.dtype, result.weak_type)
