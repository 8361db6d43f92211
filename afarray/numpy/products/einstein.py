"""Einstein summation, as a sequence of matrix products."""

from __future__ import annotations

import math
import operator
import re
import string
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from afarray.core.array import Array
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, chosen_dtype, refuse_out
from afarray.numpy.creation.diagonals import diagonal
from afarray.numpy.manipulation.shapes import shape
from afarray.numpy.products.matrices import matmul
from afarray.numpy.products.precision import with_precision
from afarray.numpy.promotion import common_dtype
from afarray.numpy.statistics.totals import reduce_axes
from afarray.runtime.bind import convert, reshape, transpose
from afarray.runtime.eager import staged

__all__ = ["einsum", "einsum_path"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_SUBSCRIPTS = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_MOST_FOR_FULL_SEARCH = 5


class _Term(NamedTuple):
    """An array with a letter for each axis."""

    array: Array
    labels: str

    def arranged(self, *groups: Sequence[str]) -> Array:
        """Return the array with one axis for each group of labels that it has, or of size one."""
        axes = [[self.labels.index(x) for x in group if x in self.labels] for group in groups]
        extents = tuple(math.prod(self.array.shape[axis] for axis in group) for group in axes)
        return reshape(transpose(self.array, [axis for group in axes for axis in group]), extents)


@with_precision
def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: None = None,
    optimize: Any = "auto",
    dtype: DTypeLike = None,
    casting: Any = "safe",
) -> Array:
    """Sum products of elements over the labels that the output lacks.

    Operands are contracted two at a time. `optimize` chooses the order: False for left to right,
    "greedy", "optimal", or a path from `einsum_path`.

    >>> xp.einsum("ij,j->i", xp.eye(2), xp.asarray([3.0, 4.0])).tolist()
    [3.0, 4.0]
    """
    refuse_out(out)
    text, arrays = _as_text(subscripts, operands)
    return _einsum(text, optimize, dtype, casting, *arrays)


def einsum_path(subscripts: Any, /, *operands: Any, optimize: Any = "auto") -> tuple[Any, str]:
    """Return the order in which `einsum` contracts its operands, and a report of the cost."""
    text, arrays = _as_text(subscripts, operands)
    shapes = list(map(shape, arrays))
    return _search(*_parse(text, shapes), shapes, optimize)


def _as_text(first: Any, others: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Return subscripts and operands, also from a call that gives each operand a list of labels."""
    if isinstance(first, str):
        return first, others
    if not others:
        raise ValueError("einsum needs subscripts and at least one operand")

    def letter(label: Any) -> str:
        if label is Ellipsis:
            return "..."
        if not 0 <= operator.index(label) < len(_LETTERS):
            raise ValueError(f"subscript {label} is not within the valid range [0, 52)")
        return _LETTERS[label]

    text = ",".join("".join(map(letter, labels)) for labels in others[::2])
    if len(others) % 2:
        return text, (first, *others[1::2])
    return f"{text}->{''.join(map(letter, others[-1]))}", (first, *others[1:-1:2])


def _parse(text: str, shapes: Sequence[Shape]) -> tuple[list[str], str]:
    """Return the labels of each operand and of the output, with spare letters for the ellipses."""
    left, arrow, output = text.replace(" ", "").partition("->")
    inputs = left.split(",")
    if not all(map(_SUBSCRIPTS.fullmatch, (*inputs, output))):
        raise ValueError(f"subscripts must be letters and at most one ellipsis each, not {text!r}")
    if len(inputs) != len(shapes):
        raise ValueError(f"{text!r} names {len(inputs)} operands, but there are {len(shapes)}")
    unnamed = [len(x) - len(term.replace(".", "")) for term, x in zip(inputs, shapes, strict=True)]
    for labels, extents, count in zip(inputs, shapes, unnamed, strict=True):
        if count < 0 or (count and "..." not in labels):
            raise ValueError(f"subscripts {labels!r} do not fit an operand of shape {extents}")
    spare = "".join(x for x in _LETTERS if x not in text)[: max(unnamed)]
    if len(spare) < max(unnamed):
        raise ValueError(f"einsum takes at most {len(_LETTERS)} different axes")
    if not arrow:
        output = "..." + "".join(x for x in _LETTERS if left.count(x) == 1)
    if spare and "..." not in output:
        raise ValueError(f"the output of {text!r} needs an ellipsis for the axes without labels")
    for label in output.replace(".", ""):
        if label not in left or output.count(label) > 1:
            raise ValueError(f"output subscript {label!r} must appear in an input, and only once")
    inputs = [
        labels.replace("...", spare[len(spare) - count :])
        for labels, count in zip(inputs, unnamed, strict=True)
    ]
    return inputs, output.replace("...", spare)


def _search(
    inputs: Sequence[str], output: str, shapes: Sequence[Shape], optimize: Any
) -> tuple[Any, str]:
    """Have NumPy order the contractions. It looks only at shapes."""
    if optimize is True or optimize == "auto":
        optimize = "optimal" if len(inputs) <= _MOST_FOR_FULL_SEARCH else "greedy"
    if isinstance(optimize, str):
        optimize = (optimize, sys.maxsize)  # a limit on memory only leaves steps unordered
    elif optimize and not isinstance(optimize[0], str):  # JAX's paths have no heading
        optimize = ["einsum_path", *optimize]
    models = [np.broadcast_to(False, extents) for extents in shapes]
    return np.einsum_path(f"{','.join(inputs)}->{output}", *models, optimize=optimize)


@staged("arrays")
def _einsum(text: str, optimize: Any, dtype: DTypeLike, casting: Any, *arrays: Array) -> Array:
    shapes = [x.shape for x in arrays]
    inputs, output = _parse(text, shapes)
    target = chosen_dtype(dtype, common_dtype(*arrays))
    for x in arrays:
        if dtype is not None and not np.can_cast(x.dtype, target, casting):
            raise TypeError(f"cannot cast {x.dtype} to {target} under the rule {casting!r}")
    sizes = _sizes(inputs, shapes)
    terms = [
        _without_repeats(_Term(convert(x, target), labels), sizes)
        for x, labels in zip(arrays, inputs, strict=True)
    ]
    # NumPy's report divides by the cost, which is zero if an operand is empty.
    costed = [tuple(max(sizes[x], 1) for x in term.labels) for term in terms]
    (_, *path), _ = _search([term.labels for term in terms], output, costed, optimize)
    for step in path:
        result, *group = (terms[position] for position in step)
        terms = [term for position, term in enumerate(terms) if position not in step]
        while group:
            other = group.pop(0)
            needed = output + "".join(term.labels for term in (*terms, *group))
            result = _contract(result, other, needed, sizes)
        terms.append(result)
    (result,) = terms
    return _summed(result, output).arranged(*output)


def _sizes(inputs: Sequence[str], shapes: Sequence[Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for labels, extents in zip(inputs, shapes, strict=True):
        for label, extent in zip(labels, extents, strict=True):
            known = sizes.get(label, 1)
            if extent != extents[labels.index(label)] or (known != 1 and extent not in (1, known)):
                raise ValueError(f"operands of shapes {shapes} do not fit the subscripts {inputs}")
            sizes[label] = extent if known == 1 else known
    return sizes


def _without_repeats(term: _Term, sizes: dict[str, int]) -> _Term:
    """Take the diagonal for each repeated label, and drop the axes that only broadcast."""
    x, labels = term
    while label := next((label for label in labels if labels.count(label) > 1), None):
        first = labels.index(label)
        x = diagonal(x, 0, first, labels.index(label, first + 1))
        labels = labels.replace(label, "", 2) + label
    kept = "".join(label for label, n in zip(labels, x.shape, strict=True) if n == sizes[label])
    return _Term(reshape(x, tuple(sizes[label] for label in kept)), kept)


def _summed(term: _Term, needed: str) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    kept = "".join(label for label in term.labels if label in needed)
    return _Term(reduce_axes("add", term.array, axes, keepdims=False), kept)


def _contract(a: _Term, b: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    a, b = _summed(a, needed + b.labels), _summed(b, needed + a.labels)
    batch = [x for x in a.labels if x in b.labels and x in needed]
    inner = [x for x in a.labels if x not in needed]
    rows = [x for x in a.labels if x not in b.labels]
    columns = [x for x in b.labels if x not in a.labels]
    labels = "".join(batch + rows + columns)
    if not inner:
        return _Term(a.arranged(*labels) * b.arranged(*labels), labels)
    product = matmul(a.arranged(*batch, rows, inner), b.arranged(*batch, inner, columns))
    return _Term(reshape(product, tuple(sizes[x] for x in labels)), labels)
