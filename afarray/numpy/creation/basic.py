"""Functions that make new arrays. With `device=` they may be called under any backend."""

from __future__ import annotations

import copy as copying
import math
import operator
from collections.abc import Callable
from typing import Any, Literal, overload

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT64, PYTHON_DTYPES, DType
from afarray.core.errors import AfError, ErrorCode
from afarray.core.out_of_memory import with_retry
from afarray.core.settings import settings
from afarray.core.trace import tracing
from afarray.core.types import Shape
from afarray.core.writable import Writable
from afarray.dispatch.active import (
    active_device,
    as_device,
    check_owner,
    current_device,
    use_backend,
)
from afarray.numpy.arguments import (
    DTypeLike,
    ShapeLike,
    as_axis,
    as_shape,
    check_order,
    chosen_dtype,
    common_shape,
)
from afarray.numpy.manipulation.shapes import stack
from afarray.numpy.promotion import broadcast_all, common_dtype
from afarray.ops import elementwise, movement
from afarray.runtime.bind import apply, broadcast, convert, move_axis, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import (
    as_operand,
    constant,
    first_array,
    host_array,
    is_constant,
)
from afarray.runtime.transfer import (
    borrow_array,
    from_host,
    import_array,
    is_foreign_cuda_array,
    put,
)
from afarray.transforms.shapes import ShapeDtypeStruct

__all__ = [
    "arange",
    "array",
    "asarray",
    "copy",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "identity",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]


def _on(device: Any, make: Callable[..., Any], *arguments: Any) -> Any:
    """Call `make` with the device that a `device=` argument names active."""
    if device is None:
        return make(*arguments)
    target, trace = as_device(device), tracing.trace
    if trace is not None and trace.device is not target:
        raise AfError(
            ErrorCode.NOT_SUPPORTED,
            f"{trace.name} runs on {trace.device}, so it cannot make an array on {target}",
        )
    with use_backend(target):
        return make(*arguments)


def asarray(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    copy: bool | None = None,
    device: Any = None,
) -> Array:
    """Convert to an Array. Other data is copied to the active device, or to `device`.

    With `copy=False`, another library's CUDA array is shared, as by `from_dlpack`.

    >>> xp.asarray([[1, 2], [3, 4]], dtype=xp.float32).sum(axis=0).tolist()
    [4.0, 6.0]
    """
    check_order(order)
    if device is not None and isinstance(a, Writable):
        a = put(a, device)
    if device is not None and isinstance(a, Array) and a.device is not as_device(device):
        if copy is False:
            raise ValueError(f"an array on {a.device} cannot reach {device} without a copy")
        a = put(a, device)
    return _on(device, _asarray, a, dtype, copy)


def _asarray(a: ArrayLike, dtype: DTypeLike, copy: bool | None) -> Array:
    target = None if dtype is None else chosen_dtype(dtype)
    if isinstance(a, Writable):
        a = a._value()
    keeps_weak = settings.as_jax and target is None
    if keeps_weak and type(a) in PYTHON_DTYPES:
        return put(a, None) if tracing.trace is None else as_operand(a)
    if isinstance(a, Array) and not (is_constant(a) and tracing.trace is None):
        if (target is None or target == a.dtype) and (keeps_weak or not a.weak_type):
            if a._is_placed:
                check_owner(a.device, None)
            return copying.deepcopy(a) if copy else a
        if copy is False:
            raise ValueError(f"converting {a.dtype} to {target} needs a copy, but copy is False")
        return _convert(a, a.dtype if target is None else target)
    if is_foreign_cuda_array(a):
        device = current_device()
        taken = borrow_array(a, device) if copy is False else put(a, device)
        if taken is None:
            raise ValueError(_needs_copy(a, device))
        return _asarray(taken, dtype, copy)
    if copy is False:
        raise ValueError("host data is always copied on its way in, but copy is False")
    if first_array(a) is not None:
        return stack([_asarray(item, target, None) for item in a])
    host = host_array(a, target)
    return (
        from_host(host, active_device())
        if tracing.trace is None
        else constant(with_retry(host.copy))
    )


@staged("x", keep_weak=True)
def _convert(x: Array, dtype: DType) -> Array:
    return convert(x, dtype)


def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
    *,
    device: Any = None,
) -> Array:
    """As `asarray`, with at least `ndmin` dimensions."""
    result = asarray(object, dtype, order, copy=copy, device=device)
    missing = ndmin - result.ndim
    return _on(device, result.reshape, (1,) * missing + result.shape) if missing > 0 else result


def copy(a: ArrayLike, order: str | None = None) -> Array:
    """Return an Array with the same values. It shares their memory, if that holds nothing else."""
    return asarray(a, order=order, copy=True)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """Bring an array of another library, or of another backend, to the active device.

    It shares its memory where it can, and must then not be changed; `copy=True` makes that safe.
    """
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"a {type(x).__name__} does not support DLPack; use asarray")
    target = as_device(device)
    if isinstance(x, Array):
        result = None if copy is False and x.device is not target else put(x, device)
        if copy and x._is_placed and x.device is target:  # `x` may itself be borrowed
            result = import_array(x, target, must_copy=True)
    elif copy is False:
        result = borrow_array(x, target)
    else:
        result = import_array(x, target, must_copy=bool(copy))
    if result is None:
        raise BufferError(_needs_copy(x, target))
    return result


def _needs_copy(x: Any, device: Any) -> str:
    return (
        f"{device} cannot use the memory of this {type(x).__name__}, because of where it is or of "
        "its layout. It needs a copy, but copy is False"
    )


@staged("value", "like", keep_weak=True)
def _full(value: Array, shape: Shape, dtype: DTypeLike, like: Array | None = None) -> Array:
    """`like` takes no part, but it is checked and its device is used."""
    weak = settings.as_jax and dtype is None and value.weak_type
    return broadcast(convert(value, chosen_dtype(dtype, value.dtype), weak), shape)


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    device: Any = None,
) -> Array:
    """Return an array filled with a value."""
    check_order(order)
    return _on(device, _full, fill_value, as_shape(shape), dtype)


def zeros(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", *, device: Any = None
) -> Array:
    """Return an array of zeros, by default of the default float dtype."""
    return full(shape, 0.0, float if dtype is None else dtype, order, device=device)


def ones(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", *, device: Any = None
) -> Array:
    """Return an array of ones, by default of the default float dtype."""
    return full(shape, 1.0, float if dtype is None else dtype, order, device=device)


def empty(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", *, device: Any = None
) -> Array:
    """Return an array of zeros: an immutable array has no use for unset memory."""
    return zeros(shape, dtype, order, device=device)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    shape: ShapeLike = None,
    *,
    device: Any = None,
) -> Array:
    """Return an array filled with a value, with the shape, dtype and device of `a`."""
    model = a if isinstance(a, Array | np.ndarray | ShapeDtypeStruct) else as_operand(a)
    extents = model.shape if shape is None else as_shape(shape)
    like = a if device is None and isinstance(a, Array) else None
    return _on(device, _full, fill_value, extents, model.dtype if dtype is None else dtype, like)


def zeros_like(
    a: ArrayLike, dtype: DTypeLike = None, shape: ShapeLike = None, *, device: Any = None
) -> Array:
    """Return zeros with the shape, dtype and device of `a`."""
    return full_like(a, 0, dtype, shape, device=device)


def ones_like(
    a: ArrayLike, dtype: DTypeLike = None, shape: ShapeLike = None, *, device: Any = None
) -> Array:
    """Return ones with the shape, dtype and device of `a`."""
    return full_like(a, 1, dtype, shape, device=device)


def empty_like(
    prototype: ArrayLike, dtype: DTypeLike = None, shape: ShapeLike = None, *, device: Any = None
) -> Array:
    """Return zeros with the shape, dtype and device of `prototype`."""
    return full_like(prototype, 0, dtype, shape, device=device)


def arange(
    start: Any, stop: Any = None, step: Any = None, dtype: DTypeLike = None, *, device: Any = None
) -> Array:
    """Return evenly spaced values from `start` up to, but not including, `stop`."""
    if stop is None:
        start, stop = 0, start
    bounds = [x.item() if hasattr(x, "item") else x for x in (start, stop, step)]
    start, stop, step = bounds[0], bounds[1], 1 if step is None else bounds[2]
    whole = all(isinstance(x, int) for x in (start, stop, step))
    count = max(0, -((start - stop) // step) if whole else math.ceil((stop - start) / step))
    if dtype is None:
        dtype = int if whole else float
    # Like NumPy, take the spacing from the first two values, each rounded to the dtype.
    second = start + step if count > 1 else start
    return _on(device, _arange, start if count else 0, second if count else 0, count, dtype)


@staged("first", "second", keep_weak=True)
def _arange(first: Array, second: Array, count: int, dtype: DTypeLike) -> Array:
    target = chosen_dtype(dtype)
    if target.kind == "b" and count > 2:
        raise TypeError("arange() is only supported for booleans when the result has at most 2")
    working = np.dtype({"?": "i1", "e": "f4", "E": "f4"}.get(target.char, target))
    first, second = (convert(convert(x, target), working) for x in (first, second))
    return convert(first + _positions(count, working) * (second - first), target)


def _positions(count: int, dtype: DType = INT64) -> Array:
    return convert(apply(movement.iota, size=count, dtype=INT64), dtype)


@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: Literal[False] = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Array: ...
@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any: ...
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`; with `retstep`, the spacing too."""
    if operator.index(num) < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    return _on(device, _linspace, start, stop, operator.index(num), endpoint, retstep, dtype, axis)


@staged("start", "stop", keep_weak=True)
def _linspace(
    start: Array, stop: Array, num: int, endpoint: bool, retstep: bool, dtype: DTypeLike, axis: int
) -> Any:
    working = common_dtype(start, stop, as_operand(1.0))
    start, stop = convert(start, working), convert(stop, working)
    column = (num,) + (1,) * len(common_shape(start, stop))
    intervals = num - 1 if endpoint else num
    step = (stop - start) / max(intervals, 1)
    values = reshape(_positions(num, working), column) * step + start
    if endpoint and num > 1:
        is_last = reshape(_positions(num), column) == num - 1
        values = apply(elementwise.select, *broadcast_all([is_last, stop, values]))
    target = chosen_dtype(dtype, working)
    if target.kind in "iu":
        values = apply(elementwise.floor, values)
    values = move_axis(convert(values, target), 0, as_axis(axis, values.ndim))
    return (values, step if intervals > 0 else step * math.nan) if retstep else values


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, *, device: Any = None
) -> Array:
    """Return a matrix with ones on diagonal `k` and zeros elsewhere."""
    shape = as_shape((N, N if M is None else M))
    return _on(device, _eye, max(-shape[0], min(operator.index(k), shape[1])), shape, dtype)


@staged("k")
def _eye(k: Array, shape: Shape, dtype: DTypeLike) -> Array:
    return convert(_diagonal_numbers(shape) == k, chosen_dtype(dtype))


def _diagonal_numbers(shape: Shape) -> Array:
    rows, columns = shape
    return _positions(columns) - reshape(_positions(rows), (rows, 1))


def identity(n: int, dtype: DTypeLike = None) -> Array:
    """Return the n-by-n identity matrix."""
    return eye(n, dtype=dtype)


@staged("m", "k")
def tril(m: ArrayLike, k: ArrayLike = 0) -> Array:
    """Zero the elements above diagonal `k` of the last two axes."""
    return _keep(m, _diagonal_numbers(_matrix_shape(m)) <= k)


@staged("m", "k")
def triu(m: ArrayLike, k: ArrayLike = 0) -> Array:
    """Zero the elements below diagonal `k` of the last two axes."""
    return _keep(m, _diagonal_numbers(_matrix_shape(m)) >= k)


def _matrix_shape(m: Array) -> Shape:
    if not m.ndim:
        raise TypeError("a 0-d array has no triangle")
    return m.shape[-2:] if m.ndim > 1 else m.shape * 2


def _keep(x: Array, mask: Array) -> Array:
    return apply(elementwise.select, *broadcast_all([mask, x, convert(as_operand(0), x.dtype)]))


@staged("arrays")
def meshgrid(
    *arrays: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """Return coordinate grids from coordinate vectors. Being immutable, they need no `copy`."""
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        reshape(x, tuple(x.size if other == axis else 1 for other in range(len(arrays))))
        for axis, x in zip(axes, arrays, strict=True)
    ]
    return tuple(grids if sparse else broadcast_all(grids))
