"""Elementwise functions that neither promote dtypes nor broadcast between ranks."""

from __future__ import annotations

import enum
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype
from afarray.lax.arguments import kind_of, matched
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.promotion import broadcast_all
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply, convert
from afarray.runtime.eager import binary, staged, unary
from afarray.transforms.custom import custom_jvp

__all__ = [
    "RoundingMethod", "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh",
    "bitcast_convert_type", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "cbrt",
    "ceil", "clamp", "clz", "complex", "conj", "convert_element_type", "cos", "cosh", "digamma",
    "div", "eq", "erf", "erf_inv", "erfc", "exp", "exp2", "expm1", "floor", "ge", "gt", "imag",
    "integer_pow", "is_finite", "le", "lgamma", "log", "log1p", "logistic", "lt", "max", "min",
    "mul", "mulhi", "ne", "neg", "nextafter", "polygamma", "population_count", "pow", "real",
    "reciprocal", "reduce_precision", "rem", "round", "rsqrt", "select", "select_n", "shift_left",
    "shift_right_arithmetic", "shift_right_logical", "sign", "sin", "sinh", "sqrt", "square",
    "sub", "tan", "tanh",
]  # fmt: skip


def _broadcast(name: str, *operands: Array) -> list[Array]:
    shapes = [x.shape for x in operands if x.ndim]
    columns = zip(*shapes, strict=False)
    if len(set(map(len, shapes))) > 1 or any(len({1, *sizes}) > 2 for sizes in columns):
        raise TypeError(f"lax.{name} broadcasts only scalars and axes of length 1, not {shapes}")
    return broadcast_all(operands)


def _strict(name: str, kinds: str, formula: Any, summary: str = "") -> Callable[..., Array]:
    """Make a primitive or a function take only operands that agree, of these kinds of dtype."""

    def function(*operands: Array) -> Array:
        values = _broadcast(name, *matched(name, *operands, kinds=kinds))
        return formula(*values) if callable(formula) else apply(formula, *values)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary or formula.__doc__
    return function


class _Unary(Protocol):
    def __call__(self, x: ArrayLike, /) -> Array: ...


class _Binary(Protocol):
    def __call__(self, x: ArrayLike, y: ArrayLike, /) -> Array: ...


def _unary(*row: Any) -> _Unary:
    return unary(_strict(*row))


def _binary(*row: Any) -> _Binary:
    return binary(_strict(*row))


def _divide(x: Array, y: Array) -> Array:
    """Return x / y. Integers round towards zero, and a divisor of zero sets all their bits."""
    if x.dtype.kind not in "iu":
        return x / y
    return xp.where(y == 0, ~y, (x - xp.fmod(x, y)) // y)


def _remainder(x: Array, y: Array) -> Array:
    """Return what `div` leaves over, which has the sign of x."""
    return xp.where(y == 0, x, xp.fmod(x, y)) if x.dtype.kind in "iu" else xp.fmod(x, y)


def _logistic(x: Array) -> Array:
    """Return 1 / (1 + exp(-x))."""
    small = xp.exp(xp.where(x.real < 0, x, -x))  # an overflow would make the derivative NaN
    return xp.where(x.real < 0, small, 1) / (1 + small)


def _as_kind(x: Array, kind: str) -> Array:
    return x.astype(f"{kind}{x.itemsize}")


def _count_ones(x: Array) -> Array:
    """Count the bits that are set."""
    return convert(xp.bitwise_count(_as_kind(x, "u")), x.dtype)


def _count_leading_zeros(x: Array) -> Array:
    """Count the zeros above the highest bit that is set."""
    for power in range(int(math.log2(8 * x.itemsize))):
        x |= x >> 2**power
    return _count_ones(~x)


def _high_product(x: Array, y: Array) -> Array:
    """Return the upper half of the bits of the whole product."""
    half = 4 * x.itemsize
    (a, b), (c, d) = (divmod(_as_kind(z, "u"), 2**half) for z in (x, y))
    middle = a * d + (b * d >> half)
    high = convert(a * c + (middle >> half) + (b * c + middle % 2**half >> half), x.dtype)
    return high - xp.where(x < 0, y, 0) - xp.where(y < 0, x, 0)


def _shift_right(kind: str) -> Callable[[Array, Array], Array]:
    return lambda x, y: convert(_as_kind(x, kind) >> _as_kind(y, kind), x.dtype)


neg = _unary("neg", "iufc", xp.negative)
abs = _unary("abs", "ifc", xp.abs)
sign = _unary("sign", "iufc", xp.sign)
square = _unary("square", "iufc", xp.square)
floor = _unary("floor", "f", xp.floor)
ceil = _unary("ceil", "f", xp.ceil)
is_finite = _unary("is_finite", "f", xp.isfinite)
reciprocal = _unary("reciprocal", "fc", xp.reciprocal)
sqrt = _unary("sqrt", "fc", xp.sqrt)
rsqrt = _unary("rsqrt", "fc", lambda x: 1 / xp.sqrt(x), "Return 1 / sqrt(x).")
cbrt = _unary("cbrt", "f", xp.cbrt)
exp = _unary("exp", "fc", xp.exp)
exp2 = _unary("exp2", "fc", xp.exp2)
expm1 = _unary("expm1", "fc", xp.expm1)
log = _unary("log", "fc", xp.log)
log1p = _unary("log1p", "fc", xp.log1p)
logistic = _unary("logistic", "fc", _logistic)
sin = _unary("sin", "fc", xp.sin)
cos = _unary("cos", "fc", xp.cos)
tan = _unary("tan", "fc", xp.tan)
asin = _unary("asin", "fc", xp.asin)
acos = _unary("acos", "fc", xp.acos)
atan = _unary("atan", "fc", xp.atan)
sinh = _unary("sinh", "fc", xp.sinh)
cosh = _unary("cosh", "fc", xp.cosh)
tanh = _unary("tanh", "fc", xp.tanh)
asinh = _unary("asinh", "fc", xp.asinh)
acosh = _unary("acosh", "fc", xp.acosh)
atanh = _unary("atanh", "fc", xp.atanh)
erf = _unary("erf", "f", ops.erf, "Return the error function.")
erfc = _unary("erfc", "f", ops.erfc, "Return 1 - erf(x), accurate where that is tiny.")
erf_inv = _unary("erf_inv", "f", ops.erfinv, "Return the inverse of `erf`.")
lgamma = _unary("lgamma", "f", ops.lgamma, "Return log(abs(gamma(x))).")
digamma = _unary("digamma", "f", ops.digamma, "Return the derivative of `lgamma`.")
real = _unary("real", "c", xp.real)
imag = _unary("imag", "c", xp.imag)
conj = _unary("conj", "fc", lambda x: convert(x, complex_dtype(x.dtype)).conj(), xp.conj.__doc__)
bitwise_not = _unary("bitwise_not", "biu", xp.invert)
population_count = _unary("population_count", "iu", _count_ones)
clz = _unary("clz", "iu", _count_leading_zeros)

add = _binary("add", "iufc", xp.add)
sub = _binary("sub", "iufc", xp.subtract)
mul = _binary("mul", "iufc", xp.multiply)
mulhi = _binary("mulhi", "iu", _high_product)
div = _binary("div", "iufc", _divide)
rem = _binary("rem", "iuf", _remainder)
max = _binary("max", "biufc", xp.maximum)
min = _binary("min", "biufc", xp.minimum)
atan2 = _binary("atan2", "f", xp.atan2)
nextafter = _binary("nextafter", "f", xp.nextafter)
polygamma = _binary("polygamma", "f", ops.polygamma, "Return a derivative of `digamma`.")
complex = _binary("complex", "f", ops.make_complex, "Join real and imaginary parts.")
eq = _binary("eq", "biufc", xp.equal)
ne = _binary("ne", "biufc", xp.not_equal)
lt = _binary("lt", "biuf", xp.less)
le = _binary("le", "biuf", xp.less_equal)
gt = _binary("gt", "biuf", xp.greater)
ge = _binary("ge", "biuf", xp.greater_equal)
bitwise_and = _binary("bitwise_and", "biu", xp.bitwise_and)
bitwise_or = _binary("bitwise_or", "biu", xp.bitwise_or)
bitwise_xor = _binary("bitwise_xor", "biu", xp.bitwise_xor)
shift_left = _binary("shift_left", "iu", xp.left_shift)
shift_right_logical = _binary("shift_right_logical", "iu", _shift_right("u"), "Shift zeros in.")
shift_right_arithmetic = _binary(
    "shift_right_arithmetic", "iu", _shift_right("i"), "Shift copies of the highest bit in."
)


@staged("x", "y", keep_weak=True)
def pow(x: ArrayLike, y: ArrayLike) -> Array:
    """Return x ** y, for an exponent of the dtype of x or of integers."""
    y = convert(y, x.dtype, x.weak_type) if y.dtype.kind in "iu" else y
    return xp.power(*_broadcast("pow", *matched("pow", x, y, kinds="fc")))


@staged("x", keep_weak=True)
def integer_pow(x: ArrayLike, y: int) -> Array:
    """Return x ** y for a fixed integer, by multiplying."""
    if operator.index(y) < 0:
        return reciprocal(integer_pow(x, -y))
    if y < 2:
        return x if y else xp.ones_like(x)
    return x * integer_pow(x, y - 1) if y % 2 else square(integer_pow(x, y // 2))


class RoundingMethod(enum.IntEnum):
    """Where `round` takes a value that is halfway between two integers."""

    AWAY_FROM_ZERO = 0
    TO_NEAREST_EVEN = 1


@staged("x", keep_weak=True)
def round(x: ArrayLike, rounding_method: int = RoundingMethod.AWAY_FROM_ZERO) -> Array:
    """Return the nearest whole number."""
    nearest = xp.rint(*matched("round", x, kinds="f"))
    if RoundingMethod(rounding_method) == RoundingMethod.TO_NEAREST_EVEN:
        return nearest
    return xp.where(abs(x - nearest) == 0.5, xp.trunc(x) + xp.sign(x), nearest)


@staged("min", "x", "max", keep_weak=True)
def clamp(min: ArrayLike, x: ArrayLike, max: ArrayLike) -> Array:
    """Limit x to bounds that are scalars or have its shape. At a bound the derivative is zero."""
    if not {min.shape, max.shape} <= {(), x.shape}:
        raise TypeError(f"bounds of shapes {min.shape} and {max.shape} do not fit {x.shape}")
    min, x, max = matched("clamp", min, x, max)
    raised = xp.where(x <= min, min, x)
    return xp.where(raised >= max, max, raised)


@staged("pred", "on_true", "on_false", keep_weak=True)
def select(pred: ArrayLike, on_true: ArrayLike, on_false: ArrayLike) -> Array:
    """`where`, for choices of one shape and a condition of that shape or none."""
    if on_true.shape != on_false.shape or pred.shape not in ((), on_true.shape):
        shapes = f"{pred.shape}, {on_true.shape} and {on_false.shape}"
        raise TypeError(f"select does not broadcast, and has shapes {shapes}; use xp.where")
    return xp.where(pred, on_true, on_false)


@staged("which", "cases", keep_weak=True)
def select_n(which: ArrayLike, *cases: ArrayLike) -> Array:
    """Take each element from the case that `which` numbers, or from the nearest one."""
    if not cases or which.dtype.kind not in "biu":
        raise TypeError(f"select_n needs integers and cases, not {which.dtype} and {len(cases)}")
    result, *others = matched("select_n", *cases)
    for number, case in enumerate(others):
        result = select(which > number, case, result)
    return result


@staged("operand")
def convert_element_type(operand: ArrayLike, new_dtype: DTypeLike) -> Array:
    """Cast as `astype` does."""
    return convert(operand, chosen_dtype(new_dtype))


@staged("operand")
def bitcast_convert_type(operand: ArrayLike, new_dtype: DTypeLike) -> Array:
    """Read the bits as another dtype. A narrower one adds a last axis, and a wider one takes it."""
    dtype = chosen_dtype(new_dtype)
    if dtype.itemsize <= operand.itemsize:
        return (operand[..., None] if dtype.itemsize < operand.itemsize else operand).view(dtype)
    if operand.shape[-1:] != (dtype.itemsize // operand.itemsize,):
        raise TypeError(f"the last axis of {operand._type} is not the size of one {dtype}")
    return operand.view(dtype)[..., 0]


@staged("operand")
def reduce_precision(operand: ArrayLike, exponent_bits: int, mantissa_bits: int) -> Array:
    """Round as a narrower float with no subnormals would, keeping the dtype."""
    if kind_of(operand.dtype) != "f" or exponent_bits < 1 or mantissa_bits < 0:
        raise ValueError("reduce_precision needs floats, an exponent bit and no negative count")
    return _narrowed(operand, exponent_bits, mantissa_bits)


@functools.partial(custom_jvp, nondiff_argnums=(1, 2))
def _narrowed(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    limits, bits = xp.finfo(x.dtype), x.view(f"u{x.itemsize}")
    if (spare := limits.nmant - mantissa_bits) > 0:
        bits = (bits + (2 ** (spare - 1) - 1) + (bits >> spare & 1)) >> spare << spare
    rounded = bits.view(x.dtype)
    if exponent_bits < limits.nexp:
        top = 2 ** (exponent_bits - 1)
        rounded = xp.where(abs(rounded) >= 2.0**top, rounded * math.inf, rounded)
        rounded = xp.where(abs(rounded) < 2.0 ** (2 - top), rounded * 0, rounded)
    return xp.where(xp.isnan(x), x, rounded)


_narrowed.defjvp(lambda e, m, x, tangent: (_narrowed(*x, e, m), *tangent))
