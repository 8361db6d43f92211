"""Keys, and the bits that Threefry makes of them.

A key is a uint64 whose high half is Threefry's first word. Its raw form is the two uint32 words.
"""

from __future__ import annotations

import math

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import UINT32, UINT64
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape, chosen_dtype, narrow
from afarray.ops.elementwise import threefry
from afarray.ops.movement import iota
from afarray.runtime.bind import apply, broadcast, convert, reshape
from afarray.runtime.eager import staged


def key(seed: ArrayLike, *, impl: str | None = None) -> Array:
    """Make a key from an integer."""
    _check_generator(impl)
    return _from_seed(np.uint64(seed) if type(seed) is int and seed >= 0 else seed)


def PRNGKey(seed: ArrayLike, *, impl: str | None = None) -> Array:
    """Make a key in its raw form, which `split` and `fold_in` keep."""
    return key_data(key(seed, impl=impl))


@staged("seed")
def _from_seed(seed: ArrayLike) -> Array:
    _check_integer("a seed", seed)
    return convert(convert(seed, UINT32) if seed.dtype.itemsize < 8 else seed, UINT64)


@staged("keys")
def key_data(keys: ArrayLike) -> Array:
    """Return the two uint32 words of each key, along a new last axis."""
    if _is_raw(keys):
        return keys
    if keys.dtype != UINT64:
        raise _not_a_key(keys)
    return convert(keys[..., None] >> 32 * (1 - xp.arange(2, dtype=UINT64)), UINT32)


@staged("key_bits_array")
def wrap_key_data(key_bits_array: ArrayLike, *, impl: str | None = None) -> Array:
    """Make keys from what `key_data` returns."""
    _check_generator(impl)
    if not _is_raw(key_bits_array):
        raise TypeError(
            f"key data is uint32 with a last axis of length 2, not {key_bits_array._type}"
        )
    words = convert(key_bits_array, UINT64)
    return words[..., 0] << 32 | words[..., 1]


@staged("key")
def split(key: ArrayLike, num: ShapeLike = 2) -> Array:
    """Make `num` independent keys from one. `num` may be a shape."""
    return _in_form_of(key, _hashes(key, as_shape(num)))


def fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    """Make a new key from a key and the low 32 bits of an integer, such as a step number."""
    return _fold_in(key, np.uint64(data) if type(data) is int and data >= 2**31 else data)


@staged("key", "data")
def _fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    _check_integer("the data to fold in", data)
    counter = convert(convert(data, UINT32), UINT64)
    return _in_form_of(key, apply(threefry, single_key(key), counter))


@staged("key")
def bits(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw unsigned integers, by default uint64, whose bits are all random."""
    dtype = chosen_dtype(dtype, narrow(UINT64))
    if dtype.kind != "u":
        raise ValueError(f"bits draws unsigned integers, not {dtype}")
    hashes = _hashes(key, as_shape(shape))
    if dtype == UINT64:
        return hashes
    return convert(convert(hashes >> 32, UINT32) ^ convert(hashes, UINT32), dtype)


@staged("key")
def clone(key: ArrayLike) -> Array:
    """Return the same key. In JAX this marks a deliberate second use."""
    key_data(key)
    return key


def key_impl(keys: ArrayLike) -> str:
    """Return the name of the generator."""
    key_data(keys)
    return "threefry2x32"


def single_key(key: Array) -> Array:
    """Check that this is one key, in either form, and return it as a uint64."""
    packed = wrap_key_data(key) if _is_raw(key) else key
    if packed.dtype != UINT64:
        raise _not_a_key(key)
    if packed.ndim:
        raise ValueError(
            f"one key is needed, not an array of shape {packed.shape}; index it, or use vmap"
        )
    return packed


def _hashes(key: Array, shape: Shape) -> Array:
    counters = reshape(apply(iota, size=math.prod(shape), dtype=UINT64), shape)
    return apply(threefry, broadcast(single_key(key), shape), counters)


def _is_raw(keys: Array) -> bool:
    return keys.dtype == UINT32 and keys.shape[-1:] == (2,)


def _in_form_of(original: Array, keys: Array) -> Array:
    return key_data(keys) if _is_raw(original) else keys


def _not_a_key(value: Array) -> TypeError:
    return TypeError(
        f"a value of type {value._type} is not a random key; make one with random.key(seed)"
    )


def _check_integer(role: str, value: Array) -> None:
    if value.ndim or value.dtype.kind not in "iu":
        raise TypeError(f"{role} must be one integer, not {value._type}")


def _check_generator(impl: str | None) -> None:
    if impl not in (None, "threefry2x32"):
        raise ValueError(f"impl={impl!r} is not supported; the only generator is 'threefry2x32'")
