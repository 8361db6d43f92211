"""NumPy arrays that carry a bound on their rounding error, and how operations widen that bound.

A result is right if it lies within `radius` of `middle`. The radius is zero wherever IEEE 754 and
docs/accuracy.md leave one answer, and infinite where they leave any, as when the two sides of a
comparison overlap. So ill-conditioned elements are excused one by one, and no others are.
"""

import itertools

import numpy as np

# Epsilons between two implementations of a function: twice the worst in docs/accuracy.md.
FUNCTION_ERROR = 8
CORRECTLY_ROUNDED = {np.add, np.subtract, np.divide, np.sqrt}
UNROUNDED = {np.negative, np.positive, np.conjugate, np.real, np.imag, np.maximum, np.minimum}
STEPS = {np.floor, np.ceil, np.trunc, np.rint}
COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
# These do not turn round between the ends of an interval, unless it holds a zero divisor.
MONOTONIC = CORRECTLY_ROUNDED | UNROUNDED | STEPS | {np.multiply, np.abs, np.sign, np.tanh}
NARROW = 0.25  # over an interval so short, the other functions turn round at most once
DOUBLE = np.finfo(np.float64).eps


class Undecidable(Exception):
    """Rounding decides which way the program goes, so it has no one result."""


class Ball:
    """An array of values, each known to within a radius."""

    __array_ufunc__ = None

    def __init__(self, middle, radius=None):
        self.middle = middle = np.asarray(middle)
        self.shape, self.dtype = middle.shape, middle.dtype
        self.ndim, self.size = middle.ndim, middle.size
        if self.dtype.kind == "c":  # where its infinities and NaNs go depends on the formula
            radius = np.where(np.isfinite(middle), 0 if radius is None else radius, np.inf)
        self.exact = radius is None or not np.any(radius)
        if self.exact:
            radius = 0.0
        elif self.dtype.kind in "fc":
            finite = np.isfinite(middle)
            gap = float(np.finfo(self.dtype).max) - np.where(finite, np.abs(wide(middle)), 0)
            radius = np.where((radius <= gap) | (radius == 0), np.where(finite, radius, 0), np.inf)
        else:
            radius = np.where(radius == 0, 0, np.inf)
        self.radius = np.broadcast_to(radius, self.shape)

    @property
    def unknown(self):
        return np.isinf(self.radius)

    def certain(self):
        """Return the values of an index or a condition."""
        if not self.exact:
            raise Undecidable
        return self.middle

    def count_sharp(self):
        """Count the elements that are known well enough for a wrong one to show."""
        if self.exact:
            return self.size
        size = np.nan_to_num(np.abs(wide(self.middle)), posinf=0)
        return int(np.sum(self.radius <= (1 + size) / 32))

    def excludes(self, values):
        """Mark the values that cannot be right."""
        same = (values == self.middle) | ((values != values) & (self.middle != self.middle))
        if self.exact:
            return ~same
        return ~(same | self.unknown | (np.abs(wide(values) - wide(self.middle)) <= self.radius))


def wide(x):
    return np.asarray(x, np.complex128 if np.iscomplexobj(x) else np.float64)


def middle(x):
    return x.middle if isinstance(x, Ball) else x


def unknown_where(mask, radius=0.0):
    return np.where(mask, np.inf, radius)


def rounding(values, epsilons):
    limits = np.finfo(values.dtype)
    size = np.nan_to_num(np.abs(wide(values)), posinf=0)
    return epsilons * (float(limits.eps) * size + float(limits.smallest_subnormal))


def distance(a, b):
    return np.where((a == b) | ((a != a) & (b != b)), 0, np.abs(a - b))


def moved(function, *operands):
    """Apply a function that only rearranges elements."""
    result = function(*(x.middle for x in operands))
    exact = all(x.exact for x in operands)
    return Ball(result, None if exact else function(*(x.radius for x in operands)))


def cast(x, dtype):
    """Convert to a dtype. A float that an integer dtype cannot hold gives any value."""
    dtype = np.dtype(dtype)
    if not isinstance(x, Ball):
        return Ball(np.asarray(x, dtype))
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError("a cast would drop the imaginary part")
    result = x.middle.astype(dtype)
    if dtype.kind in "fc":
        overflows = np.isfinite(x.middle) & ~np.isfinite(result)
        radius = unknown_where(overflows, x.radius + rounding(result, 1))
        return Ball(result, np.where(x.radius > 0, radius, 0))
    if x.dtype.kind != "f":
        return Ball(result, x.radius)
    low, high = wide(x.middle) - x.radius, wide(x.middle) + x.radius
    if dtype.kind == "b":
        return Ball(result, unknown_where(x.unknown | (x.radius > 0) & (low <= 0) & (high >= 0)))
    fits = (low > np.iinfo(dtype).min - 1.0) & (high < np.iinfo(dtype).max + 1.0)
    return Ball(result, unknown_where(~fits | (np.trunc(low) != np.trunc(high))))


def elementwise(function, *operands):
    """Apply a NumPy function. The radius is its spread over the operands', plus its rounding."""
    result = np.asarray(function(*map(middle, operands)))
    common = np.result_type(*map(middle, operands))
    if common.kind not in "fc" and (result.dtype.kind not in "fc" or function in COMPARISONS):
        return Ball(result, sum(x.radius for x in operands if isinstance(x, Ball)))
    if function in COMPARISONS and all(np.asarray(middle(x)).dtype.kind in "iu" for x in operands):
        return Ball(result, sum(x.radius for x in operands))
    operands = [cast(x, common if common.kind in "fc" else result.dtype) for x in operands]
    slack = sum(x.radius for x in operands)
    if function in COMPARISONS:
        gap = np.abs(wide(operands[0].middle) - wide(operands[1].middle))
        return Ball(result, unknown_where(np.isinf(slack) | (slack > 0) & (gap <= slack)))
    if result.dtype.kind == "b":  # isnan and its kin
        return Ball(result, unknown_where(np.isinf(slack)))
    if function in (np.remainder, np.floor_divide):
        return Ball(result, unknown_where((slack > 0) | (operands[1].middle == 0)))

    radius = rounding(result, _own_error(function, operands, result))
    if np.any(slack):
        spread = _spread(function, operands) + rounding(result, 0 if function in STEPS else 2)
        limit = np.inf if function in MONOTONIC and common.kind != "c" else NARROW
        radius = unknown_where(slack >= limit, radius + np.where(slack > 0, spread, 0))
    if function is np.divide:  # the sign of a zero depends on the order of a sum or a maximum
        radius = unknown_where(np.abs(operands[1].middle) <= 2 * operands[1].radius, radius)
    finite = np.all(np.broadcast_arrays(*(np.isfinite(x.middle) for x in operands)), axis=0)
    return Ball(result, unknown_where(finite & np.isinf(result), radius))


def _own_error(function, operands, result):
    """Return the epsilons by which results from the same operands may differ."""
    is_complex = operands[0].dtype.kind == "c"
    if function in UNROUNDED or function in (np.add, np.subtract):
        return 0
    if is_complex:
        return 2 * FUNCTION_ERROR
    if function in CORRECTLY_ROUNDED | STEPS | {np.abs, np.sign}:
        return 0
    if function is not np.multiply:
        return 2 if result.dtype == np.float16 else FUNCTION_ERROR
    if result.dtype == np.float16:
        return 0
    # A product may stay unrounded in a fused multiply-add, which matters unless it is exact.
    a, b = (x.middle for x in operands)
    short = (a.astype(np.float32) == a) & (b.astype(np.float32) == b)
    return ~(short & (wide(a) * wide(b) == result))


def _spread(function, operands):
    centres = [wide(x.middle) for x in operands]
    is_complex = np.iscomplexobj(centres[0])
    directions = (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j) if is_complex else (1, -1)
    ends = []
    for x, centre in zip(operands, centres, strict=True):
        reach = np.where(x.radius > 0, x.radius + DOUBLE * np.abs(centre), 0)
        ends.append([centre] if x.exact else [centre + way * reach for way in directions])
    centre, spread = function(*centres), 0.0
    for corner in itertools.product(*ends):
        spread = np.maximum(spread, distance(function(*corner), centre))
    return spread


def _grain(x):
    """Return a power of two that makes every element whole, or infinity."""
    values = np.nan_to_num(wide(x.middle), posinf=0, neginf=0)
    scales = (1, 4, 16, 256, 2**16) if x.exact else ()
    return next((s for s in scales if np.all(np.round(values * s) == values * s)), np.inf)


def _sum_of_terms(result, spread, size, count, grain):
    """Bound a sum in any order. It is exact if every partial sum is representable."""
    limits = np.finfo(result.dtype)
    share = (count + 2) * float(limits.eps) * (4 if result.dtype.kind == "c" else 1)
    error = unknown_where(share > 0.5, 2 * share * (size + spread + float(limits.tiny)))
    fits = (size * grain * float(limits.eps) <= 1) & (grain * float(limits.tiny) <= 1)
    radius = spread + np.where(fits, 0, error)
    return Ball(result, unknown_where(~(size + radius <= float(limits.max)), radius))


def _tainted(fold, result, operands):
    if all(x.exact for x in operands):
        return Ball(result)
    return Ball(result, fold(np.add, *(wide(x.unknown) for x in operands)))


def folded(fold, ufunc, *operands):
    """Bound `fold(ufunc, *arrays)`: a reduction, an accumulation or a scatter, in any order."""
    result = np.asarray(fold(ufunc, *(x.middle for x in operands)))
    if result.dtype.kind not in "fc":
        return _tainted(fold, result, operands)

    def over(ufunc, part):
        return fold(ufunc, *map(part, operands))

    def size(x):
        return np.abs(wide(x.middle))

    if ufunc in (np.maximum, np.minimum):
        return Ball(result, over(np.maximum, lambda x: x.radius))
    count = over(np.add, lambda x: np.ones(x.shape))
    if ufunc is np.add:
        total = over(np.add, lambda x: np.nan_to_num(size(x), posinf=0))
        spread = over(np.add, lambda x: x.radius)
        return _sum_of_terms(result, spread, total, count, max(map(_grain, operands)))
    limits = np.finfo(result.dtype)
    largest = over(ufunc, lambda x: size(x) + x.radius)
    share = 8 * count * float(limits.eps)
    # Some order of the factors might overflow or underflow on the way.
    highest = over(ufunc, lambda x: np.maximum(size(x) + x.radius, 1))
    lowest = over(ufunc, lambda x: np.where(size(x) == 0, 1, np.minimum(size(x), 1)))
    safe = (highest < float(limits.max) / 2) & (lowest > float(limits.tiny) * 2) & (share < 1)
    return Ball(result, unknown_where(~safe, largest * (1 + share) - over(ufunc, size)))


def product(a, b):
    """Bound a matrix product."""
    result = np.asarray(a.middle @ b.middle)
    if result.dtype.kind not in "fc":
        if a.exact and b.exact:
            return Ball(result)
        return Ball(result, wide(a.unknown) @ np.ones(b.shape) + np.ones(a.shape) @ wide(b.unknown))
    a, b = cast(a, result.dtype), cast(b, result.dtype)
    left, right = np.abs(wide(a.middle)), np.abs(wide(b.middle))
    spread = a.radius.copy() @ (right + b.radius) + left @ b.radius.copy()
    return _sum_of_terms(result, spread, left @ right, a.shape[-1], _grain(a) * _grain(b))


def _perturbation(a):
    """Return the norm of a small matrix's inverse, and of the error that factorising it adds."""
    if a.ndim != 2 or a.dtype.kind != "f" or not a.size or not np.isfinite(a.middle).all():
        raise Undecidable
    inverse = np.linalg.norm(np.linalg.inv(wide(a.middle)), 2)
    error = np.linalg.norm(a.radius + rounding(np.abs(a.middle).max(), 4 * len(a.middle)))
    if not inverse * error < 0.25:
        raise Undecidable
    return inverse, error


def solve(a, b):
    """Bound the solution of a small, well conditioned system, column by column."""
    (inverse, error), result = _perturbation(a), np.linalg.solve(a.middle, b.middle)
    size = np.linalg.norm(wide(result), axis=0)
    radius = 2 * inverse * (error * size + np.linalg.norm(b.radius, axis=0)) + rounding(result, 1)
    return Ball(result, unknown_where(~np.isfinite(radius), radius))


def cholesky(a):
    (inverse, error), result = _perturbation(a), np.linalg.cholesky(a.middle)
    if a.excludes(a.middle.T).any():  # NumPy reads one triangle, and JAX the mean of both
        raise ValueError("the matrix is not symmetric")
    return Ball(result, np.tri(len(result)) * 2 * inverse * error * np.linalg.norm(result, 2))


def ordered(function, x, axis):
    """Bound `sort`, `argsort`, `argmax` or `argmin` along an axis."""
    options = {"stable": True} if function in (np.sort, np.argsort) else {"keepdims": True}
    result = function(x.middle, axis, **options)
    if x.exact:
        return Ball(result)
    worst = x.radius.max(axis, keepdims=True)
    if function is np.sort:
        return Ball(result, worst)
    if function is np.argsort:
        close = np.diff(np.sort(wide(x.middle), axis), axis=axis) <= 2 * worst
        rivals = close.any(axis, keepdims=True)
    else:
        best = np.take_along_axis(wide(x.middle), result, axis)
        rivals = (np.abs(wide(x.middle) - best) <= 2 * worst).sum(axis, keepdims=True) > 1
    return Ball(result, unknown_where(np.isinf(worst) | rivals & (worst > 0)))


def transformed(function, x, length, axis):
    """Bound a Fourier transform, each term of which is a sum of all the elements, turned."""
    if x.dtype.kind not in "fc" or x.dtype == np.float16 or not np.isfinite(x.middle).all():
        raise Undecidable
    result = function(wide(x.middle), length, axis)
    if not x.shape[axis]:  # where NumPy's `irfft` reads memory that it has not set
        result = np.zeros_like(result)
    count = max(result.shape[axis], x.shape[axis])
    terms = x.radius + rounding(x.middle, 4 * np.log2(2 * count))
    dtype = np.result_type(x.dtype, np.complex64)
    result = result.astype(dtype if np.iscomplexobj(result) else np.finfo(dtype).dtype)
    overflows = count * np.abs(wide(x.middle)).sum(axis, keepdims=True) > np.finfo(dtype).max / 16
    return Ball(result, unknown_where(overflows, 2 * terms.sum(axis, keepdims=True)))
