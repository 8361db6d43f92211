"""The table of elementwise primitives.

Operands share one shape and, except for the condition of `select`, one dtype: the namespace
inserts the casts and broadcasts. Each primitive gives the values of the NumPy or SciPy function of
its name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.dtypes import BOOL, FLOAT32, UINT16, DType, complex_dtype, kind_of, real_dtype
from afarray.core.primitive import Primitive, primitive, require
from afarray.core.settings import settings
from afarray.core.types import ArrayType, array_type
from afarray.ops import host_math

ELEMENTWISE: dict[str, Elementwise] = {}


class Elementwise(Primitive):
    """One row of the table.

    `kinds` lists the dtype kinds it takes, as NumPy's letters. `cost` is its rough price in
    additions. `code` maps groups of kinds to a C expression of the operands `a`, `b` and `c`, in
    the notation of the helper files; a kind with no entry calls the helper `af_<name>`.
    """

    def __init__(
        self,
        name: str,
        arity: int,
        kinds: str,
        *,
        result: Callable[[DType], DType] | None = None,
        cost: int = 1,
        evaluate: Callable[..., Any] | None = None,
        **code: str,
    ) -> None:
        super().__init__(name, self._result_type)
        self.arity = arity
        self.kinds = kinds
        self.result = result
        self.cost = cost
        self.evaluate: Callable[..., Any] = evaluate or getattr(np, name)
        self.code = {kind: text for group, text in code.items() for kind in group}
        ELEMENTWISE[name] = self

    def _result_type(self, *operands: ArrayType) -> ArrayType:
        last = operands[-1]
        values = operands[1:] if self is select else operands
        require(
            len(operands) == self.arity
            and last.kind in self.kinds
            and all(operand.shape == last.shape for operand in operands)
            and all(value.dtype == last.dtype for value in values),
            f"{self.name} needs {self.arity} operands of one shape and of one dtype it supports",
            *operands,
        )
        dtype = self.result(last.dtype) if self.result else last.dtype
        weak = all(operand.weak for operand in (values if settings.as_jax else operands))
        return array_type(last.shape, dtype, weak)


def _boolean(_: DType) -> DType:
    return BOOL


def _function(name: str, arity: int = 1, kinds: str = "fc", cost: int = 12) -> Elementwise:
    return Elementwise(name, arity, kinds, cost=cost)


def _special(name: str) -> Elementwise:
    return Elementwise(name, 1, "f", cost=30, evaluate=host_math.special(name))


def _comparison(name: str, operator: str) -> Elementwise:
    return Elementwise(name, 2, "biufc", result=_boolean, biuf=f"a {operator} b")


# Integer arithmetic goes through the unsigned type U, because signed overflow is undefined in C.
add = Elementwise("add", 2, "biufc", b="a | b", iu="(T)((U)a + (U)b)", f="a + b")
subtract = Elementwise("subtract", 2, "iufc", iu="(T)((U)a - (U)b)", f="a - b")
multiply = Elementwise("multiply", 2, "biufc", b="a & b", iu="(T)((U)a * (U)b)", f="a * b")
divide = Elementwise("divide", 2, "fc", cost=4, f="a / b")
# a * b + c rounded once, for results that must not depend on whether a compiler contracts.
fma = Elementwise("fma", 3, "f", evaluate=host_math.fma)
floor_divide = _function("floor_divide", 2, "iuf")
remainder = _function("remainder", 2, "iuf")
fmod = _function("fmod", 2, "iuf")
power = Elementwise("power", 2, "iufc", cost=30, evaluate=host_math.power)
negative = Elementwise("negative", 1, "iufc", iu="(T)(0 - (U)a)", f="-a")
absolute = Elementwise(
    "absolute", 1, "ifc", result=real_dtype, i="(T)(a < 0 ? 0 - (U)a : (U)a)", f="af_fabs(a)"
)
sign = Elementwise("sign", 1, "iufc", iu="(T)((a > 0) - (a < 0))")
maximum = Elementwise(
    "maximum", 2, "biufc", b="a | b", iu="a > b ? a : b", f="(a > b) | (a != a) ? a : b"
)
minimum = Elementwise(
    "minimum", 2, "biufc", b="a & b", iu="a < b ? a : b", f="(a < b) | (a != a) ? a : b"
)
copysign = Elementwise("copysign", 2, "f")
nextafter = _function("nextafter", 2, "f", cost=4)

floor = Elementwise("floor", 1, "f")
ceil = Elementwise("ceil", 1, "f")
trunc = Elementwise("trunc", 1, "f")
rint = Elementwise("rint", 1, "f")

sqrt = _function("sqrt", cost=4)
cbrt = _function("cbrt", kinds="f")
hypot = _function("hypot", 2, "f")
exp = _function("exp")
exp2 = _function("exp2", kinds="f")
expm1 = _function("expm1")
log = _function("log")
log2 = _function("log2", kinds="f")
log10 = _function("log10", kinds="f")
log1p = _function("log1p")
logaddexp = _function("logaddexp", 2, "f", cost=30)
sin = _function("sin")
cos = _function("cos")
tan = _function("tan")
asin = _function("asin")
acos = _function("acos")
atan = _function("atan")
atan2 = _function("atan2", 2, "f")
sinh = _function("sinh")
cosh = _function("cosh")
tanh = _function("tanh")
asinh = _function("asinh")
acosh = _function("acosh")
atanh = _function("atanh")

erf = _special("erf")
erfc = _special("erfc")
erfinv = _special("erfinv")
erfcinv = _special("erfcinv")
lgamma = Elementwise("lgamma", 1, "f", cost=30, evaluate=host_math.lgamma)
digamma = Elementwise("digamma", 1, "f", cost=30, evaluate=host_math.digamma)
# The first operand is the order, as a float. One that is not a whole number from 0 up gives NaN.
polygamma = Elementwise("polygamma", 2, "f", cost=300, evaluate=host_math.polygamma)

equal = _comparison("equal", "==")
not_equal = _comparison("not_equal", "!=")
less = _comparison("less", "<")
less_equal = _comparison("less_equal", "<=")
signbit = Elementwise("signbit", 1, "f", result=_boolean, f="af_copysign(K(1.0), a) < 0")

bitwise_and = Elementwise("bitwise_and", 2, "biu", biu="a & b")
bitwise_or = Elementwise("bitwise_or", 2, "biu", biu="a | b")
bitwise_xor = Elementwise("bitwise_xor", 2, "biu", biu="a ^ b")
invert = Elementwise("invert", 1, "biu", b="!a", iu="(T)~a")
left_shift = Elementwise("left_shift", 2, "iu", iu="(U)b < BITS ? (T)((U)a << b) : (T)0")
right_shift = Elementwise(
    "right_shift", 2, "iu", i="a >> ((U)b < BITS ? b : BITS - 1)", u="b < BITS ? a >> b : (T)0"
)

real = Elementwise("real", 1, "c", result=real_dtype, c="a.x")
imag = Elementwise("imag", 1, "c", result=real_dtype, c="a.y")
make_complex = Elementwise(
    "make_complex", 2, "f", result=complex_dtype, evaluate=host_math.make_complex
)

# gcc makes a branch of a choice between booleans.
select = Elementwise(
    "select", 3, "biufc", evaluate=np.where, b="(a & b) | (!a & c)", iufc="a ? b : c"
)

# Between float32 and the bits of bfloat16, which is all of it that `ops/bfloat16.py` leaves.
from_bfloat16 = Elementwise(
    "from_bfloat16", 1, "u", result=lambda _: FLOAT32, evaluate=host_math.from_bfloat16
)
to_bfloat16 = Elementwise(
    "to_bfloat16", 1, "f", result=lambda _: UINT16, cost=4, evaluate=host_math.to_bfloat16
)

# Threefry-2x32 of a key and a counter, each two 32-bit words packed with the first word high.
threefry = Elementwise("threefry", 2, "u", cost=80, evaluate=host_math.threefry)


@primitive
def convert(x: ArrayType, *, dtype: DType, weak: bool) -> ArrayType:
    """Cast as `astype` does. A complex number is never cast to a real one."""
    require(x.dtype.kind != "c" or dtype.kind == "c", "convert cannot drop an imaginary part", x)
    return array_type(x.shape, dtype, weak)


@primitive
def bitcast(x: ArrayType, *, dtype: DType) -> ArrayType:
    """Read the bits of each integer or real number as another such dtype of the same size."""
    require(
        x.dtype.itemsize == dtype.itemsize and {x.kind, kind_of(dtype)} <= set("iuf"),
        "bitcast needs integer or real dtypes of one size",
        x.dtype,
        dtype,
    )
    return array_type(x.shape, dtype)
