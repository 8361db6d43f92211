"""Offers arrays to other libraries, through DLPack and the CUDA array interface.

An export holds its buffer, so that it is not reused, and is known to its storage.
"""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.contract import DLPACK_CUDA, DLPACK_HOST
from afarray.core.dtypes import is_bfloat16
from afarray.core.out_of_memory import with_retry
from afarray.runtime.operands import from_host

_VERSIONED = b"dltensor_versioned"
_FLAGS_OFFSET = 8 + 2 * ctypes.sizeof(ctypes.c_void_p)  # after the version, context and deleter
_READ_ONLY, _IS_COPIED = 1, 2

_NAMED = ctypes.py_object, ctypes.c_char_p
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, *_NAMED)(("PyCapsule_IsValid", ctypes.pythonapi))
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, *_NAMED)(("PyCapsule_GetPointer", ctypes.pythonapi))

# By the address of an Array, then of a buffer that it had.
_interfaces: dict[int, dict[int, Any]] = {}


def dlpack_capsule(x: Array, stream: Any, max_version: Any, dl_device: Any, copy: Any) -> Any:
    """`Array.__dlpack__`."""
    if is_bfloat16(x.dtype):
        raise BufferError("bfloat16 is not exported; cast it, or export x.view('uint16')")
    if not x._is_placed:
        x = from_host(x._to_host(), x.device)
    driver = x.device._driver
    place = tuple(driver.dlpack_device())
    wanted = place if dl_device is None else tuple(dl_device)
    if wanted not in (place, (DLPACK_HOST, 0)):
        raise BufferError(f"an array on {x.device} cannot be exported to DLPack device {wanted}")
    if wanted[0] == DLPACK_HOST and stream not in (None, -1):
        raise ValueError(f"an export to the host takes no stream, and got {stream!r}")
    options = {"stream": None if wanted[0] == DLPACK_HOST else stream, "max_version": max_version}
    # A consumer from before DLPack 1.0 cannot be told not to write, so it shares only on demand.
    knows_flags = max_version is not None and max_version[0] >= 1
    if wanted == place and (knows_flags if copy is None else not copy):
        shared = _share(x)
        if shared is not None:
            return _flagged(shared.__dlpack__(**options), _READ_ONLY)
    if copy is not None and not copy:
        raise BufferError(
            f"this array on {x.device} cannot reach DLPack device {wanted} without a copy, because "
            "of where it is or of its layout, but copy is False"
        )
    if wanted == place:
        duplicate = with_retry(driver.export_dlpack, x._computed(), x._type)
    else:
        duplicate = with_retry(x._to_host().copy)
    return _flagged(duplicate.__dlpack__(**options), _IS_COPIED)


def _share(x: Array) -> Any:
    """Return the library's export of an array's own memory, if it has one."""
    shared = x.device._driver.share_dlpack(x._computed(), x._type)
    if type(shared) is np.ndarray:
        return x._lend(shared)
    if shared is not None:
        x._own_storage().pinned = True  # nothing says when its capsules end
    return shared


def _flagged(capsule: Any, flag: int) -> Any:
    """Set a flag in a capsule that has them. Neither NumPy nor CuPy can be asked to."""
    if _is_capsule(capsule, _VERSIONED):
        ctypes.c_uint64.from_address(_contents(capsule, _VERSIONED) + _FLAGS_OFFSET).value |= flag
    return capsule


def require_cuda(x: Array, attribute: str) -> None:
    """Hide an attribute of an array that is not in CUDA's memory."""
    if is_bfloat16(x.dtype):
        raise AttributeError(f"an array of bfloat16 has no {attribute}")
    if not x._is_placed or x.device._driver.dlpack_device()[0] != DLPACK_CUDA:
        raise AttributeError(f"only an array in CUDA's memory has {attribute}")


def cuda_interface(x: Array) -> dict[str, Any]:
    """`Array.__cuda_array_interface__`.

    Its consumer holds the Array, which donation and item assignment part from its buffer. So the
    export lasts as long as the Array object does.
    """
    require_cuda(x, "__cuda_array_interface__")
    fresh: dict[int, Any] = {}
    held = _interfaces.setdefault(id(x), fresh)
    if held is fresh:
        weakref.finalize(x, _interfaces.pop, id(x))
    buffer = x._computed()
    if id(buffer) not in held:
        held.setdefault(id(buffer), (buffer, _share(x)))
    return held[id(buffer)][1].__cuda_array_interface__


def to_jax(x: Array) -> Any:
    """`Array.__jax_array__`. Without it JAX takes the CUDA array interface and holds nothing."""
    import jax.numpy

    return jax.numpy.from_dlpack(x)
