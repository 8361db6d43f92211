"""The primitives that only the compiler makes, and how it sorts all the others."""

from __future__ import annotations

from afarray.core.dtypes import BOOL, INT64, DType
from afarray.core.graph import Node
from afarray.core.primitive import primitive
from afarray.core.types import ArrayType, Shape, array_type
from afarray.ops import control, elementwise, fft, indexing, linalg, movement, reductions, sorting
from afarray.ops.attention import attention, attention_gradient


@primitive
def partial_reduce(x: ArrayType, *, axis: int, op: str, chunk: int, positions: bool) -> ArrayType:
    """Reduce each run of `chunk` elements of an axis; with `positions`, as `argreduce` does."""
    shape = (*x.shape[:axis], -(-x.shape[axis] // chunk), *x.shape[axis + 1 :])
    return array_type(shape, INT64 if positions else x.dtype)


@primitive
def partial_cumulate(
    x: ArrayType, totals: ArrayType, *, axis: int, op: str, chunk: int
) -> ArrayType:
    """`cumulate`, given its value at the end of each run of `chunk` elements."""
    return array_type(x.shape, x.dtype)


@primitive
def partial_scatter(
    values: ArrayType, *indices: ArrayType, shape: Shape, op: str, chunk: int
) -> ArrayType:
    """Scatter each run of `chunk` values into an array of its own, begun as `op`'s identity."""
    return array_type((-(-values.size // chunk), *shape), values.dtype)


@primitive
def rotate(x: ArrayType, *, axis: int, first: int) -> ArrayType:
    """Begin an axis at `first`, and go round."""
    return x


@primitive
def reread(x: ArrayType) -> ArrayType:
    """A factor of a tiled product, which is read so often that it must lie in memory as it is."""
    return x


@primitive
def half_matmul(a: ArrayType, b: ArrayType, *, dtype: DType) -> ArrayType:
    """A `matmul` of float16, or of bfloat16's bits, with float32 sums that are given as `dtype`."""
    return array_type(linalg.matmul.type_rule(a, b).shape, dtype)


@primitive
def qr_triangle(a: ArrayType) -> ArrayType:
    """The R of a `qr` that is not full."""
    return linalg.qr.type_rule(a, full=False)[1]


@primitive
def eigvalsh(a: ArrayType) -> ArrayType:
    """The eigenvalues of `eigh`."""
    return linalg.eigh.type_rule(a)[0]


@primitive
def beats_maximum(x: ArrayType, best: ArrayType) -> ArrayType:
    """Whether a later value takes the place of the greatest so far."""
    return array_type(x.shape, BOOL)


@primitive
def beats_minimum(x: ArrayType, best: ArrayType) -> ArrayType:
    """Whether a later value takes the place of the least so far."""
    return array_type(x.shape, BOOL)


BEATS = {elementwise.maximum: beats_maximum, elementwise.minimum: beats_minimum}
REDUCTIONS = {reductions.reduce, reductions.argreduce}
PRODUCTS = {linalg.matmul, half_matmul}
ELIMINATIONS = {linalg.cholesky, linalg.lu, linalg.triangular_solve}
# The other library calls wait for the device.
RECORDED_CALLS = {
    *(*PRODUCTS, fft.fft, fft.rfft, fft.irfft, attention, attention_gradient),
    *(sorting.sort, sorting.argsort, sorting.top_k, sorting.at_ranks),
    *ELIMINATIONS,
}
_MOVEMENT = {
    reread,
    rotate,
    movement.broadcast,
    movement.reshape,
    movement.transpose,
    indexing.slice_,
    control.barrier,
}
_FUSABLE = {
    *(*_MOVEMENT, *REDUCTIONS, *elementwise.ELEMENTWISE.values()),
    *(movement.iota, indexing.gather, elementwise.convert, elementwise.bitcast),
}


def is_movement(node: Node) -> bool:
    """Tell a node that only rewrites indices."""
    return node.primitive in _MOVEMENT


def is_fusable(node: Node) -> bool:
    """Tell a node whose elements can be computed one by one, wherever they are needed."""
    return node.primitive in _FUSABLE


def reduced_axis(node: Node) -> int:
    """Return the one axis that a reduction has once it is decomposed."""
    (axis,) = node.params.get("axes") or (node.params["axis"],)
    return axis


def reduced_extent(node: Node) -> int:
    return node.inputs[0].type.shape[reduced_axis(node)]


def combiner(node: Node) -> elementwise.Elementwise:
    """Return the primitive that a reduction, a running sum or a scatter combines values with."""
    return elementwise.ELEMENTWISE[node.params["op"]]


def reads_own_window(reader: Node, writer: Node) -> bool:
    """Tell a slice of just the window that an update replaces."""
    return (
        (reader.primitive, writer.primitive) == (indexing.slice_, indexing.update)
        and reader.inputs == (writer.inputs[0], *writer.inputs[2:])
        and reader.output.type.shape == writer.inputs[1].type.shape
        and reader.params["steps"] == writer.params["steps"]
    )
