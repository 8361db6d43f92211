"""NumPy's own file formats, read and written by NumPy. What is read goes to the active device."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import SUPPORTED, is_bfloat16
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.creation.basic import asarray

__all__ = ["load", "loadtxt", "save", "savetxt", "savez", "savez_compressed"]


def save(file: Any, arr: ArrayLike, allow_pickle: bool = False) -> None:
    """Write an array to a `.npy` file. As in `load`, Python objects need `allow_pickle`."""
    np.save(file, _for_numpy(arr, allow_pickle))


def savez(file: Any, *args: ArrayLike, allow_pickle: bool = False, **kwds: ArrayLike) -> None:
    """Write arrays to a `.npz` file, under their keywords or as `arr_0`, `arr_1` and so on."""
    named = {name: _for_numpy(x, allow_pickle) for name, x in kwds.items()}
    np.savez(file, *[_for_numpy(x, allow_pickle) for x in args], **named)


def savez_compressed(
    file: Any, *args: ArrayLike, allow_pickle: bool = False, **kwds: ArrayLike
) -> None:
    """As `savez`, with compression."""
    named = {name: _for_numpy(x, allow_pickle) for name, x in kwds.items()}
    np.savez_compressed(file, *[_for_numpy(x, allow_pickle) for x in args], **named)


def savetxt(
    fname: Any,
    X: ArrayLike,
    fmt: str | Sequence[str] = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    """Write a vector or a matrix to a text file."""
    np.savetxt(fname, np.asarray(X), fmt, delimiter, newline, header, footer, comments, encoding)


def load(file: Any, mmap_mode: Any = None, allow_pickle: bool = False, **options: Any) -> Any:
    """Read a `.npy` file as an Array, or open a `.npz` file as a mapping of names to Arrays.

    Nothing is unpickled without `allow_pickle`. Strings, dates and records stay NumPy's arrays.
    """
    loaded = np.load(file, mmap_mode, allow_pickle, **options)
    return Archive(loaded) if isinstance(loaded, np.lib.npyio.NpzFile) else _from_numpy(loaded)


def loadtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: str | Sequence[str] | None = "#",
    delimiter: str | None = None,
    converters: Any = None,
    skiprows: int = 0,
    usecols: int | Sequence[int] | None = None,
    unpack: bool = False,
    ndmin: Any = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
    *,
    quotechar: str | None = None,
) -> Array:
    """Read a table of numbers from a text file."""
    layout = comments, delimiter, converters, skiprows, usecols, unpack, ndmin
    return asarray(
        np.loadtxt(fname, chosen_dtype(dtype), *layout, encoding, max_rows, quotechar=quotechar)
    )


class Archive(Mapping[str, Any]):
    """An open `.npz` file. Each look-up reads one member to the device that is active then."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.files: list[str] = source.files

    def __getitem__(self, name: str) -> Any:
        return _from_numpy(self._source[name])

    def __contains__(self, name: object) -> bool:
        return name in self._source

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def close(self) -> None:
        """Close the file."""
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self._source)


def _for_numpy(value: Any, allow_pickle: bool) -> Any:
    """Download before NumPy opens the file, so that a failure leaves the old file as it was."""
    host = np.asanyarray(value)
    if is_bfloat16(host.dtype):
        raise TypeError("NumPy's files have no bfloat16; cast it to float32, or pickle it")
    if host.dtype.hasobject and not allow_pickle:
        raise ValueError(
            f"this {type(value).__name__} can be stored only as a pickle, which `load` refuses. "
            "Save its arrays under names of their own, or pass allow_pickle=True here and to `load`"
        )
    return host


def _from_numpy(value: Any) -> Any:
    is_numeric = isinstance(value, np.ndarray) and value.dtype.newbyteorder("=") in SUPPORTED
    return asarray(value) if is_numeric else value
