"""`x[index]` and `x[index] = values`."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.dtypes import BOOL
from afarray.core.trace import is_traced, tracing
from afarray.dispatch.active import check_owner, thread, workers
from afarray.mutable import selections
from afarray.mutable.calls import SCALARS, Routine, call, present, quick, substitute, writable
from afarray.mutable.cells import lock, other_threads
from afarray.mutable.shortcuts import at_once
from afarray.mutable.views import NumpyArray, View, ndarray, scalar
from afarray.numpy.indexing.writing import write
from afarray.runtime.operands import as_operand

_INTEGERS = {kind for kind in SCALARS if issubclass(kind, np.integer)} - {np.timedelta64}
_BASIC = frozenset({int, slice, type(None), type(...), *_INTEGERS})
_new = object.__new__


def get_item(x: ndarray, index: Any) -> Any:
    # Written out, since a loop over elements spends most of its time here.
    if type(index) is not tuple:
        is_basic = type(index) in _BASIC
    elif len(index) == 2:
        is_basic = type(index[0]) in _BASIC and type(index[1]) in _BASIC
    else:
        is_basic = _BASIC.issuperset(map(type, index))
    if not is_basic:
        return _gather(x, index) if type(index) is ndarray else _get(x, index)
    cell, root, whole = x._cell, x._root, x._view
    is_current = root is cell.host or (cell.host is None and root is cell.stand_in)
    if not (is_current and cell.device is thread.selection().device):
        return _get(x, index)
    if type(part := whole[index]) is not NumpyArray:
        return part if root is cell.host else _get(x, index)
    view = _new(ndarray)
    view._cell, view._root, view._view = cell, root, part
    view._base = x if x._base is None else x._base
    return view


def set_item(x: ndarray, index: Any, values: Any) -> None:
    cell, host = x._cell, values
    if type(index) is not tuple:
        is_basic = type(index) in _BASIC
    elif len(index) == 2:
        is_basic = type(index[0]) in _BASIC and type(index[1]) in _BASIC
    else:
        is_basic = _BASIC.issuperset(map(type, index))
    if type(values) not in SCALARS:
        if type(values) is not ndarray or values._root is not values._cell.host:
            return _set(x, index, values)
        host, is_basic = values._view, is_basic and values._cell.device is cell.device
    if is_basic and cell.device is thread.selection().device and tracing.trace is None:
        if not (workers or other_threads()) and x._root is cell.host:
            x._view[index] = host
            return None
        with lock:
            if x._root is cell.host:
                x._view[index] = host
                return None
    return _set(x, index, values)


def _get(x: View, index: Any) -> Any:
    if (items := _basic(index)) is None:
        return _gather(*_by_mask_alone(x, index))
    check_owner(x._cell.device, None)
    with lock:
        if type(part := x._current()[items]) is np.ndarray:
            return x._derive(part)
        element = x._derive(x._view[*items, ...])
    return call(_ELEMENT, (element,), {})


def _set(x: View, index: Any, values: Any) -> None:
    x._check_writable()
    if (items := _basic(index)) is None:
        _scatter(*_by_mask_alone(x, index), values)
        return
    with lock:
        part = x._current()[items if ... in items else (*items, ...)]
        # Python ends `x[index] += y` by assigning the view to itself.
        is_itself = type(values) is ndarray and values._cell is x._cell
        if not (is_itself and values._current().__array_interface__ == part.__array_interface__):
            fill(x._derive(part), values)


def fill(x: ndarray, values: Any) -> None:
    """Do `x[...] = values`."""
    if type(values) in SCALARS:
        values = _converted(values, x._view.dtype)[()]
    loses_part = isinstance(values, View) and values._view.dtype.kind == "c" != x._view.dtype.kind
    if loses_part or type(x) is not ndarray or at_once(None, (values,), x) is None:
        _fill(x, values)


def _by_mask_alone(x: View, index: Any) -> tuple[View, Any]:
    """Spell `x[i, mask]` as `x[i][mask]`, which can wait as a selection."""
    *places, mask = index if type(index) is tuple and index else (index,)
    if places and type(mask) is ndarray and mask._view.dtype == BOOL and mask._view.ndim:
        fits = x._view.shape[len(places) :][: mask._view.ndim] == mask._view.shape
        if fits and all(type(item) is int or type(item) in _INTEGERS for item in places):
            return _get(x, tuple(places)), mask
    return x, index


def _basic(index: Any) -> tuple[Any, ...] | None:
    """Return the items of an index that gives a view or one element, and None for any other."""
    items = []
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) not in _BASIC:
            if type(item) is Array or type(item) is scalar:
                array = item._held() if isinstance(item, View) else item
                if item.ndim or item.dtype.kind not in "iu" or is_traced(array):
                    return None
            elif isinstance(item, View | np.ndarray | bool | np.bool_) or not hasattr(
                item, "__index__"
            ):
                return None
            item = operator.index(item)
        items.append(item)
    return tuple(items)


def indexed_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    """Estimate how many elements `args[0][args[1]]` looks at."""
    x, index = args[:2]
    items: list[Any] = []
    shapes = []
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) in _BASIC or not hasattr(item, "__len__"):
            items.append(item if type(item) in _BASIC else 0)
        else:
            shapes.append(item.shape if hasattr(item, "shape") else (len(item),))
            items += [0] * (item.ndim if getattr(item, "dtype", None) == BOOL else 1)
    try:
        rest = (x._view if isinstance(x, View) else x)[tuple(items)].size
        return rest * math.prod(np.broadcast_shapes(*shapes))
    except (IndexError, TypeError, ValueError):  # NumPy will say what is wrong
        return 0


def present_index(index: Any) -> Any:
    """Leave small indices on the host, where checking their bounds needs no wait."""

    def known(x: Any) -> Any:
        if not isinstance(x, View):
            return x
        return x._value() if x._reaches_device() else x._on_host()

    return substitute(index, known)


def _converted(values: Any, dtype: np.dtype[Any]) -> np.ndarray:
    """Have NumPy convert host data that is assigned, and so raise its errors."""
    host = np.empty(np.shape(values), dtype)
    host[...] = values
    return host


def _to_assign(values: Any, dtype: np.dtype[Any]) -> Array:
    arrays: list[Any] = []
    substitute(values, arrays.append)
    if not any(isinstance(x, View) for x in arrays):
        return as_operand(_converted(values, dtype))
    array = values._value() if isinstance(values, View) else xp.asarray(present(values))
    if array.dtype.kind == "c" and dtype.kind not in "bc":
        raise TypeError(f"cannot assign values of {array.dtype} to an array of {dtype}")
    return array


def _scatter_on_device(x: View, index: Any, values: Any) -> None:
    x._assign(write(x._value(), present_index(index), _to_assign(values, x._view.dtype), "set"))


def _fill_on_device(x: View, values: Any) -> None:
    x._assign(_to_assign(values, x._view.dtype))


def _gather_on_device(x: View, index: Any) -> Any:
    chosen = selections.select(x, index)
    return writable(x._value()[present_index(index)]) if chosen is None else chosen


_ELEMENT = Routine(operator.itemgetter(()), lambda x: writable(x._value()))
_gather = quick(Routine(operator.getitem, _gather_on_device, indexed_size))
_scatter = quick(
    Routine(operator.setitem, _scatter_on_device, indexed_size, True, selections.assign)
)
_fill = quick(Routine(lambda x, values: x.__setitem__(..., values), _fill_on_device, writes=True))
