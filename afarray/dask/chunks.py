"""What `dask.array` must be told in order to make, measure, name and convert chunks."""

from __future__ import annotations

from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np
from dask.array import dispatch
from dask.array.backends import ArrayBackendEntrypoint, array_creation_dispatch, percentile
from dask.sizeof import sizeof
from dask.tokenize import normalize_token

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.dask import assignment
from afarray.numpy.indexing import item_assignment
from afarray.runtime.deferred import settle
from afarray.runtime.transfer import device_get, device_put


def _creator(name: str) -> Any:
    """Return one of Dask's creation functions, told to make its chunks like ours."""
    create = getattr(array_creation_dispatch.dispatch("numpy"), name)

    def create_chunks(*args: Any, meta: Any = None, **kwargs: Any) -> da.Array:
        if name == "arange":
            return create(*args, **{**kwargs, "like": xp.zeros(0)})
        return create(*args, meta=xp.zeros(0) if meta is None else meta, **kwargs)

    return staticmethod(create_chunks)


class ArrayBackend(ArrayBackendEntrypoint):
    """Dask's array backend "afarray", for `to_backend` and the setting `array.backend`."""

    ones = _creator("ones")
    zeros = _creator("zeros")
    empty = _creator("empty")
    full = _creator("full")
    arange = _creator("arange")

    @staticmethod
    def to_backend(data: da.Array) -> da.Array:
        """Put each chunk on the default device of the worker that holds it."""
        meta = xp.zeros((0,) * data.ndim, data.dtype)
        return data.map_blocks(device_put, meta=meta)

    @property
    def RandomState(self) -> NoReturn:
        raise NotImplementedError(
            "dask.array.random draws only NumPy chunks; draw them with array.backend unset, and "
            'call .to_backend("afarray") on the result'
        )

    default_bit_generator = RandomState


def _size(chunk: Array) -> int:
    # A worker asks as each task ends. Until it is computed, a deferred chunk holds its operands,
    # which Dask takes to be freed, and its work would fall to the thread that sends it.
    settle([chunk])
    return chunk.nbytes


def _token(chunk: Array) -> object:
    return "afarray", chunk.weak_type, normalize_token(np.asarray(chunk))


def register() -> None:
    """Enter the Array in Dask's tables."""
    assignment.permit()
    da.register_chunk_type(Array)
    sizeof.register(Array, _size)
    normalize_token.register(Array, _token)
    dispatch.to_numpy_dispatch.register(Array, device_get)
    dispatch.percentile_lookup.register(Array, item_assignment()(percentile))
    array_creation_dispatch.register_backend("afarray", ArrayBackend())
    # On a cluster Dask would choose "p2p" for a large rechunk, and that takes only host buffers.
    if not dask.config.get("array.rechunk.method", None):
        dask.config.set({"array.rechunk.method": "tasks"})
