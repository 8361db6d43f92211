"""The convolutions of neural networks, each as one matrix product with the windows of its input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.types import Shape
from afarray.lax.arguments import matched, per_axis, summing_dtype
from afarray.lax.products import dot_general, product_dtypes
from afarray.lax.shapes import collapse, pad, spread_extent
from afarray.lax.windows import (
    Padding,
    Window,
    Windows,
    fold,
    fused_when_large,
    lay_windows,
    padtype_to_pads,
    unfold,
)
from afarray.numpy.arguments import DTypeLike
from afarray.numpy.products.precision import PrecisionLike
from afarray.runtime.bind import convert, filled, transpose
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand
from afarray.transforms.custom import checkpoint
from afarray.transforms.shapes import ShapeDtypeStruct, eval_shape

__all__ = [
    "ConvDimensionNumbers", "ConvGeneralDilatedDimensionNumbers", "conv", "conv_dimension_numbers",
    "conv_general_dilated", "conv_general_dilated_local", "conv_general_dilated_patches",
    "conv_general_permutations", "conv_general_shape_tuple", "conv_shape_tuple", "conv_transpose",
    "conv_transpose_shape_tuple", "conv_with_general_padding", "padtype_to_pads",
]  # fmt: skip


class ConvDimensionNumbers(NamedTuple):
    """The axes of a convolution's input, kernel and output, with the spatial ones last.

    Before those come the batch and the features, or in the kernel the output and input features.
    """

    lhs_spec: Sequence[int]
    rhs_spec: Sequence[int]
    out_spec: Sequence[int]


ConvGeneralDilatedDimensionNumbers: TypeAlias = ConvDimensionNumbers | Sequence[str] | None


def conv_general_permutations(dimension_numbers: Sequence[str]) -> tuple[Shape, ...]:
    """Return the axes that layouts such as ("NHWC", "HWIO", "NHWC") name."""
    spatial = "".join(letter for letter in dimension_numbers[1] if letter not in "OI")
    pairs = list(
        zip(dimension_numbers, ("NC" + spatial, "OI" + spatial, "NC" + spatial), strict=True)
    )
    for layout, letters in pairs:
        if sorted(layout) != sorted(set(letters)):
            raise TypeError(f"the layout {layout!r} must have each letter of {letters!r} once")
    return tuple(tuple(map(layout.index, letters)) for layout, letters in pairs)


def conv_dimension_numbers(
    lhs_shape: Sequence[int], rhs_shape: Sequence[int], dimension_numbers: Any
) -> ConvDimensionNumbers:
    """Return three layouts as axes. None means ("NCHW", "OIHW", "NCHW"), at any rank."""
    axes = list(range(len(lhs_shape)))
    specs: Any = [axes] * 3 if dimension_numbers is None else dimension_numbers
    specs = conv_general_permutations(specs) if isinstance(specs[0], str) else specs
    if not 2 <= len(rhs_shape) == len(axes) or list(map(sorted, specs)) != [axes] * 3:
        shapes = f"{tuple(lhs_shape)} and {tuple(rhs_shape)}"
        raise TypeError(f"shapes {shapes} do not have the axes of layouts {dimension_numbers}")
    return ConvDimensionNumbers(*map(tuple, specs))


def conv_shape_tuple(
    lhs_shape: Sequence[int],
    rhs_shape: Sequence[int],
    strides: Sequence[int],
    pads: Padding,
    batch_group_count: int = 1,
) -> Shape:
    """Return the shape of a convolution in the default layouts."""
    windows = lay_windows(lhs_shape[2:], rhs_shape[2:], strides, pads)
    return (lhs_shape[0] // batch_group_count, rhs_shape[0], *(w.places for w in windows))


def conv_general_shape_tuple(
    lhs_shape: Sequence[int],
    rhs_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    dimension_numbers: Any,
) -> Shape:
    """Return the shape of a convolution in any layouts."""
    left, right, out = conv_dimension_numbers(lhs_shape, rhs_shape, dimension_numbers)
    shapes = [lhs_shape[axis] for axis in left], [rhs_shape[axis] for axis in right]
    shape = conv_shape_tuple(*shapes, window_strides, padding)
    return tuple(shape[out.index(axis)] for axis in range(len(shape)))


def _features_last(x: Array, spec: Sequence[int]) -> Array:
    return transpose(x, [spec[0], *spec[2:], spec[1]])


def _laid_out(x: Array, spec: Sequence[int]) -> Array:
    """Undo `_features_last`."""
    return xp.moveaxis(x, range(x.ndim), [spec[0], *spec[2:], spec[1]])


def _windows(x: Array, spec: Sequence[int], *description: Any) -> Windows:
    windows = lay_windows([x.shape[axis] for axis in spec[2:]], *description)
    if isinstance(description[2], str) and any(w.spacing > 1 for w in windows):
        raise ValueError("lhs_dilation needs padding as (low, high) pairs; or use conv_transpose")
    if any(w.padded < 0 for w in windows):
        raise ValueError(f"padding {description[2]} removes more than there is of {x.shape}")
    return windows


def conv_general_dilated(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: Any = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """Slide the kernel `rhs` over `lhs`, without reversing it, and sum over the input features.

    Each group of output features reads only its own group of the input features, or of the batch.

    >>> x, kernel = xp.arange(4.0).reshape(1, 1, 4), xp.ones((1, 1, 2))
    >>> af.lax.conv_general_dilated(x, kernel, [1], "SAME").tolist()
    [[[1.0, 3.0, 5.0, 3.0]]]
    """
    x, kernel = matched("conv_general_dilated", as_operand(lhs), as_operand(rhs))
    dtypes = product_dtypes(x, kernel, precision, preferred_element_type)
    specs = conv_dimension_numbers(x.shape, kernel.shape, dimension_numbers)
    batch, features = (x.shape[axis] for axis in specs.lhs_spec[:2])
    outputs, inputs, *sizes = (kernel.shape[axis] for axis in specs.rhs_spec)
    groups = feature_group_count, batch_group_count
    if min(groups) != 1 or outputs % max(groups) or batch % batch_group_count:
        raise ValueError(
            f"of the group counts {groups} one must be 1, and the other must divide the {outputs} "
            f"output features; batch_group_count must also divide the batch of {batch}"
        )
    if features != inputs * feature_group_count:
        raise ValueError(
            f"lhs has {features} features, but rhs takes {inputs} in each of {groups[0]} group(s)"
        )
    windows = _windows(
        x, specs.lhs_spec, sizes, window_strides, padding, lhs_dilation, rhs_dilation
    )
    return _convolve(windows, (specs, batch_group_count, *dtypes), x, kernel)


@fused_when_large
def _convolve(windows: Windows, options: Any, *arrays: Array) -> Array:
    (lhs_spec, rhs_spec, out_spec), batch_groups, working, dtype = options
    x = _features_last(convert(arrays[0], working), lhs_spec)
    kernel = transpose(convert(arrays[1], working), [*rhs_spec[2:], rhs_spec[1], rhs_spec[0]])
    if batch_groups > 1:  # they become groups of features
        x = x.reshape(batch_groups, len(x) // batch_groups, *x.shape[1:])
        x = collapse(xp.moveaxis(x, 0, -2), -2)
    shape = (len(x), *(w.places for w in windows), kernel.shape[-1])
    spreads = any(w.spacing > 1 for w in windows) and all(w.stride == 1 for w in windows)
    if 0 in shape or not x.size:
        result = filled(0, shape, dtype)
    elif spreads and x.shape[-1] == kernel.shape[-2]:
        result = _spread_products(x, kernel, windows)
    else:
        result = _window_products(x, kernel, windows).reshape(shape)
    return _laid_out(convert(result, dtype), out_spec)


def _window_products(x: Array, kernel: Array, windows: Windows) -> Array:
    *sizes, inputs, outputs = kernel.shape
    groups, places = x.shape[-1] // inputs, (len(x), *(w.places for w in windows))
    elements = range(len(places), len(places) + len(sizes))

    def grouped(x: Array) -> Array:
        return unfold(x, (Window(len(x)), *windows), False).reshape(*places, *sizes, groups, inputs)

    if inputs == 1 and (groups > 1 or outputs == 1):
        # A stencil fuses with its windows, unless a gradient shares them.
        wide = summing_dtype(x.dtype)
        weights = convert(kernel, wide).reshape(*sizes, groups, -1)
        return checkpoint(lambda x: (convert(grouped(x), wide) * weights).sum(elements, wide))(x)
    parts = grouped(x)
    if groups == 1:  # with no transposition, the product reads and writes its arrays in place
        return xp.tensordot(parts[..., 0, :], kernel, kernel.ndim - 1)
    summed = [*elements, parts.ndim - 1], range(len(sizes) + 1)
    numbers = summed, ([parts.ndim - 2], [len(sizes) + 1])
    return xp.moveaxis(
        dot_general(parts, kernel.reshape(*sizes, inputs, groups, -1), numbers), 0, -2
    )


def _spread_products(x: Array, kernel: Array, windows: Windows) -> Array:
    """Add a copy of the kernel in for each input, rather than multiply the zeros between them."""
    wide = summing_dtype(x.dtype)
    kernel = xp.flip(convert(kernel, wide), range(len(windows)))
    parts = xp.tensordot(convert(x, wide), kernel[None], (-1, -2))
    copies = (
        Window((w.extent - 1) * w.spacing + w.reach, w.size, w.spacing, w.dilation) for w in windows
    )
    edges = [(w.low - w.reach + 1, w.high - w.reach + 1, 0) for w in windows]
    return pad(fold((Window(len(x)), *copies), parts), False, [(0, 0, 0), *edges, (0, 0, 0)])


def conv(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """`conv_general_dilated` in the default layouts, with no dilation."""
    options = None, None, precision, preferred_element_type
    return conv_with_general_padding(lhs, rhs, window_strides, padding, *options)


def conv_with_general_padding(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int] | None,
    rhs_dilation: Sequence[int] | None,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """`conv_general_dilated` in the default layouts."""
    options = lhs_dilation, rhs_dilation, None, 1, 1, precision, preferred_element_type
    return conv_general_dilated(lhs, rhs, window_strides, padding, *options)


def conv_transpose(
    lhs: ArrayLike,
    rhs: ArrayLike,
    strides: Sequence[int],
    padding: Padding,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: Any = None,
    transpose_kernel: bool = False,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
    use_consistent_padding: bool = False,
) -> Array:
    """Convolve an input whose elements are moved `strides` apart, by default with features last.

    With `transpose_kernel` this is the gradient of the strided convolution by the same kernel. A
    name as `padding` is that convolution's, and so are pairs with `use_consistent_padding`.
    """
    rank = xp.ndim(lhs) - 2
    if dimension_numbers is None:
        data = (0, rank + 1, *range(1, rank + 1))
        dimension_numbers = data, (rank + 1, rank, *range(rank)), data
    specs = conv_dimension_numbers(xp.shape(lhs), xp.shape(rhs), dimension_numbers)
    outputs, inputs, *spatial = specs.rhs_spec
    sizes = (xp.shape(rhs)[axis] for axis in spatial)
    reaches = list(map(spread_extent, sizes, per_axis("dilations", rhs_dilation, rank)))
    if isinstance(padding, str) or use_consistent_padding:
        sides = [padding] * rank if isinstance(padding, str) else padding
        padding = list(map(_transposed_padding, reaches, per_axis("strides", strides, rank), sides))
    if transpose_kernel:
        rhs = xp.flip(rhs, spatial).swapaxes(outputs, inputs)
    options = strides, rhs_dilation, specs, 1, 1, precision, preferred_element_type
    return conv_general_dilated(lhs, rhs, (1,) * rank, padding, *options)


def conv_transpose_shape_tuple(
    lhs_shape: Sequence[int],
    rhs_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    dimension_numbers: Any,
) -> Shape:
    """Return the shape of the result of `conv_transpose`."""
    arrays = (ShapeDtypeStruct(shape, xp.float32) for shape in (lhs_shape, rhs_shape))
    options = window_strides, padding, None, dimension_numbers
    return eval_shape(lambda x, kernel: conv_transpose(x, kernel, *options), *arrays).shape


def _transposed_padding(reach: int, stride: int, padding: Any) -> tuple[int, int]:
    """Return the padding of an axis that undoes a strided convolution's."""
    spare = 0
    if isinstance(padding, str):
        (padding,) = padtype_to_pads([stride], [reach], [stride], padding)
        spare = max(stride - reach, 0)  # which the last window did not reach
    return reach - 1 - padding[0], reach - 1 - padding[1] + spare


@staged("lhs")
def conv_general_dilated_patches(
    lhs: ArrayLike,
    filter_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: Any = None,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """Return the windows that a convolution reads. Each feature becomes a run of their elements."""
    spec, _, out_spec = conv_dimension_numbers(lhs.shape, (1, 1, *filter_shape), dimension_numbers)
    windows = _windows(lhs, spec, filter_shape, window_strides, padding, lhs_dilation, rhs_dilation)
    x = convert(lhs, product_dtypes(lhs, lhs, precision, preferred_element_type)[1])
    parts = unfold(_features_last(x, spec), (Window(x.shape[spec[0]]), *windows), False)
    return _laid_out(collapse(xp.moveaxis(parts, -1, x.ndim - 1), x.ndim - 1), out_spec)


@staged("lhs", "rhs")
def conv_general_dilated_local(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    filter_shape: Sequence[int],
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: Any = None,
    precision: PrecisionLike = None,
) -> Array:
    """Multiply each patch by a kernel of its own. The spatial axes of `rhs` are the output's."""
    _, right, out = specs = conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    options = window_strides, padding, lhs_dilation, rhs_dilation, specs
    patches = conv_general_dilated_patches(lhs, filter_shape, *options)
    result = dot_general(patches, rhs, ((out[1:2], right[1:2]), (out[2:], right[2:])), precision)
    return _laid_out(xp.moveaxis(result, -2, 0), out)
