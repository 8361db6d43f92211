"""`kernel`, which makes a function of arrays from a body of C-like text."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from typing import Any

from afarray.compiler.render.dialect import type_name
from afarray.core.array import Array
from afarray.core.dtypes import BOOL, FLOAT32, SUPPORTED, DType, kind_of
from afarray.core.errors import AfError, ErrorCode
from afarray.numpy.arguments import offers
from afarray.numpy.promotion import common_dtype
from afarray.ops.user_kernel import Definition, Parameter, user_kernel
from afarray.runtime.bind import bind, convert
from afarray.runtime.eager import run_staged

_DTYPES = {type_name(x): x for x in SUPPORTED if x.kind in "biuf" and type_name(x) != "f16"}
_NAME = r"[A-Za-z]\w*"
_SIZE = rf"\s*(?:{_NAME}|\d+)\s*"
_PARAMETER = rf"({'|'.join(sorted(_DTYPES))}|[A-Z])\s+({_NAME})\s*(?:\[({_SIZE}(?:,{_SIZE})*)\])?"
_INDEX = rf"({_NAME})\s*<({_SIZE})"


def kernel(inputs: str, outputs: str, body: str, *, over: str = "", preamble: str = "") -> Kernel:
    """Return a function of arrays that runs `body`, which is C, on whichever backend is active.

    `inputs` and `outputs` list a type and a name for each array. A capital letter stands for the
    dtype that its inputs promote to. The body sees one element of each:

    >>> hinge = af.kernel("T x, T margin", "T y", "y = x < margin ? margin - x : 0;")
    >>> hinge(xp.arange(3.0), 1.5).tolist()
    [1.5, 0.5, 0.0]

    A name with sizes in brackets is a pointer to those last axes, in C order, and **the body must
    keep within its bounds**. Such outputs begin as zeros. The body runs once for each value of
    the indices in `over`, in any order. Sizes that no input has are given by keyword.

    >>> count = af.kernel("i64 x[n]", "i32 y[m]", "atomic_add(&y[x[i] % m], 1);", over="i < n")
    >>> count(xp.arange(5), m=2).tolist()
    [3, 2]

    `preamble` holds helper functions, each of which begins with `FUNCTION`.
    """
    indices = _parsed(over, _INDEX, "an index and its bound, such as 'i < n'")
    bounds = tuple((name, _size(bound)) for name, bound in indices)
    return Kernel(Definition(_parameters(inputs), _parameters(outputs), bounds, body, preamble))


def _parsed(text: str, pattern: str, wanted: str) -> list[tuple[str, ...]]:
    items = []
    for item in re.split(r",(?![^\[]*\])", text) if text.strip() else ():
        if not (match := re.fullmatch(pattern, item.strip(), re.ASCII)):
            raise ValueError(f"a kernel needs {wanted}, not {item.strip()!r}")
        items.append(match.groups(""))
    return items


def _size(text: str) -> str | int:
    return int(text) if text.strip().isdigit() else text.strip()


def _parameters(text: str) -> tuple[Parameter, ...]:
    types = ", ".join(sorted(_DTYPES))
    wanted = f"a type ({types} or a capital letter) and a name, such as 'T x' or 'f32 a[m, n]'"
    return tuple(
        Parameter(name, type_, tuple(map(_size, axes.split(","))) if axes else ())
        for type_, name, axes in _parsed(text, _PARAMETER, wanted)
    )


def _size_names(parameters: Sequence[Parameter], *others: str | int) -> set[str]:
    sizes = (*others, *(axis for parameter in parameters for axis in parameter.axes))
    return {size for size in sizes if isinstance(size, str)}


class Kernel:
    """A function from its inputs to its one output, or to a tuple of them."""

    def __init__(self, definition: Definition) -> None:
        inputs, outputs, over, *_ = self._definition = definition
        sizes = _size_names(inputs + outputs, *dict(over).values())
        self._keywords = sizes - _size_names(inputs)
        types = {x.type for x in inputs}
        names = [*types, *sizes, *(x.name for x in inputs + outputs), *(name for name, _ in over)]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"a kernel uses the name {repeated[0]!r} twice")
        if not outputs:
            raise ValueError("a kernel needs an output")
        for output in outputs:
            if output.type not in types and output.type not in _DTYPES:
                raise ValueError(f"no input has the type {output.type} of {output.name}")
            if over and not output.axes:
                raise ValueError(
                    f"all values of the indices would write {output.name}; give it sizes in "
                    f"brackets, such as {output.name}[1]"
                )

    def __call__(self, /, *inputs: Any, **sizes: int) -> Any:
        if len(inputs) != len(self._definition.inputs) or sizes.keys() != self._keywords:
            wanted = [x.name for x in self._definition.inputs]
            wanted += [f"{name}=..." for name in sorted(self._keywords)]
            raise TypeError(
                f"this kernel takes ({', '.join(wanted)}), not {len(inputs)} input(s) and the "
                f"keywords {[*sizes]}"
            )
        given = tuple((name, operator.index(size)) for name, size in sizes.items())
        return run_staged((_call, self._definition, given), inputs)


def _call(definition: Definition, given: tuple[tuple[str, int], ...], *inputs: Array) -> Any:
    if not offers(user_kernel.name):
        raise AfError(
            ErrorCode.MISSING_OPERATION,
            "the active backend library cannot build the text of af.kernel, since it does not use "
            "afarray's kernel toolkit; use a built-in backend",
        )
    pairs = list(zip(definition.inputs, inputs, strict=True))
    dtypes, sizes = _dtypes(pairs), _sizes(pairs, dict(given))
    dtypes |= {x.type: _DTYPES[x.type] for x in definition.outputs if x.type in _DTYPES}
    held = {name: _held(dtype) for name, dtype in dtypes.items()} | {"u8": _DTYPES["u8"]}
    operands = [convert(x, held[parameter.type]) for parameter, x in pairs]
    # A body could store any byte through a pointer, and a truth value must be 0 or 1.
    outputs = tuple(
        x._replace(type="u8") if x.axes and dtypes[x.type] == BOOL else x
        for x in definition.outputs
    )
    params = {
        "definition": definition._replace(outputs=outputs),
        "dtypes": tuple(held.items()),
        "sizes": tuple(sorted(sizes.items())),
    }
    made = zip(definition.outputs, bind(user_kernel, operands, params), strict=True)
    results = tuple(convert(x, dtypes[parameter.type]) for parameter, x in made)
    return results if results[1:] else results[0]


def _held(dtype: DType) -> DType:
    return FLOAT32 if kind_of(dtype) == "f" and dtype.itemsize == 2 else dtype


def _dtypes(pairs: Sequence[tuple[Parameter, Array]]) -> dict[str, DType]:
    dtypes = {}
    for (name, type_, _), x in pairs:
        if kind_of(x.dtype) == "c":
            raise TypeError(f"a kernel takes no complex numbers; pass the two parts of {name}")
        alike = [y for other, y in pairs if other.type == type_]
        dtypes[type_] = _DTYPES[type_] if type_ in _DTYPES else common_dtype(*alike)
        if kind_of(x.dtype) == "f" != kind_of(dtypes[type_]):
            raise TypeError(f"a kernel's input {name} is declared {type_}, but is {x.dtype}")
    return dtypes


def _sizes(pairs: Sequence[tuple[Parameter, Array]], sizes: dict[str, int]) -> dict[str, int]:
    if min(sizes.values(), default=0) < 0:
        raise ValueError(f"a kernel's sizes cannot be negative; got {sizes}")
    for parameter, x in pairs:
        name, _, axes = parameter
        last, known = x.shape[len(parameter.leading(x.shape)) :], dict(sizes)
        for axis, extent in zip(axes, last, strict=False):
            if isinstance(axis, str):
                sizes.setdefault(axis, extent)
        if x.ndim < len(axes) or last != parameter.shape(sizes):
            where = "".join(f", where {axis} is {known[axis]}" for axis in known if axis in axes)
            raise ValueError(
                f"a kernel's input {name}[{', '.join(map(str, axes))}] cannot have the shape "
                f"{x.shape}{where}"
            )
    return sizes
