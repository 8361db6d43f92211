"""Stand-ins for `af`, `xp` and `lax` that evaluate a program with NumPy alone.

Loops are Python's, `vmap` is a loop, and derivatives are float64 differences. Nothing here imports
afarray.
"""

import functools
from types import SimpleNamespace

import numpy as np

from .balls import (
    Ball,
    Undecidable,
    cast,
    cholesky,
    elementwise,
    folded,
    middle,
    moved,
    ordered,
    product,
    rounding,
    solve,
    transformed,
)

STEP = 2.0**-20  # of a difference quotient
FUNCTIONS = """abs sign negative sqrt exp expm1 log log1p sin cos tanh asinh atan floor ceil trunc
    rint maximum minimum hypot real imag conjugate isnan isfinite""".split()
MOVEMENTS = "reshape transpose flip roll broadcast_to tile repeat pad tril triu diagonal".split()
TRANSFORMS = "fft ifft rfft irfft".split()
OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "pow": np.power,
    "mod": np.remainder,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}


def known(x):
    return x.certain() if isinstance(x, Ball) else x


def ball(x, dtype=None):
    x = x if isinstance(x, Ball) else Ball(x)
    return x if dtype is None else cast(x, dtype)


def promoted(*operands):
    dtype = np.result_type(*map(middle, operands))
    return [cast(x, dtype) for x in operands]


def from_start(index, extent):
    """Return int64 positions that count from the start. Those out of range stay so."""
    index = np.clip(index.astype(np.float64), -extent - 1, extent).astype(np.int64)
    return np.where(index < 0, index + extent, index)


class Part:
    """`x.at[key]`, as the flat positions that it names. One that is out of range is -1."""

    def __init__(self, x, key):
        self.x, self.key = x, key if isinstance(key, tuple) else (key,)

    def positions(self, clamp):
        table, key, axis = np.arange(self.x.size).reshape(self.x.shape), [], 0
        for entry in self.key:
            if isinstance(entry, Ball) and entry.dtype.kind != "b":
                extent = table.shape[axis]
                if not extent:
                    raise IndexError("an empty axis has no position to clamp to")
                entry = from_start(entry.certain(), extent)
                if clamp:
                    entry = np.clip(entry, 0, extent - 1)
                else:  # both -1 and the extent now name a border of -1
                    border = [(0, int(n == axis)) for n in range(table.ndim)]
                    table = np.pad(table, border, constant_values=-1)
            key.append(known(entry))
            axis += entry is not None
        return np.asarray(table[tuple(key)])

    def get(self, mode=None, fill_value=0):
        positions = self.positions(clamp=mode != "fill")
        fill = cast(fill_value, self.x.dtype)
        return moved(lambda x, fill: np.append(x, fill)[positions], self.x, fill)

    def update(self, ufunc, values, mode=None):
        positions = self.positions(clamp=mode == "clip")
        kept = positions >= 0

        def scatter(ufunc, x, values):
            result, values = x.flatten(), np.broadcast_to(values, positions.shape)[kept]
            if ufunc is None:
                result[positions[kept]] = values
            else:
                ufunc.at(result, positions[kept], values)
            return result.reshape(x.shape)

        operands = self.x, cast(values, self.x.dtype)
        if ufunc is None:
            return moved(functools.partial(scatter, None), *operands)
        return folded(scatter, ufunc, *operands)

    set = functools.partialmethod(update, None)
    add = functools.partialmethod(update, np.add)
    multiply = functools.partialmethod(update, np.multiply)
    max = functools.partialmethod(update, np.maximum)
    min = functools.partialmethod(update, np.minimum)


class At:
    def __init__(self, x):
        self.x = x

    def __getitem__(self, key):
        return Part(self.x, key)


def _give_balls_the_methods_of_arrays():
    for name, ufunc in OPERATORS.items():
        setattr(Ball, f"__{name}__", lambda a, b, f=ufunc: elementwise(f, a, b))
        setattr(Ball, f"__r{name}__", lambda a, b, f=ufunc: elementwise(f, b, a))
    Ball.__neg__ = lambda x: elementwise(np.negative, x)
    Ball.__invert__ = lambda x: elementwise(np.invert, x)
    Ball.__getitem__ = lambda x, key: Part(x, key).get()
    Ball.__matmul__, Ball.astype, Ball.at = product, cast, property(At)


def reduction(ufunc, x, axis=None, keepdims=False):
    def fold(ufunc, x):
        return ufunc.reduce(x, axis, keepdims=keepdims)

    return folded(fold, ufunc, x)


def accumulation(ufunc, x, axis):
    return folded(lambda ufunc, x: ufunc.accumulate(x, axis), ufunc, x)


def mean(x, axis=None, keepdims=False):
    dtype = x.dtype if x.dtype.kind in "fc" else np.float64
    total = reduction(np.add, cast(x, np.promote_types(dtype, np.float32)), axis, keepdims)
    result = cast(total / (x.size // max(total.size, 1)), dtype)
    return Ball(result.middle, result.radius + np.finfo(dtype).eps * np.abs(result.middle))


def position_of(function, x, axis):
    return moved(lambda found: found.squeeze(axis), ordered(function, x, axis))


def where(condition, a, b):
    chosen = moved(functools.partial(np.where, condition.middle), *promoted(a, b))
    return Ball(chosen.middle, chosen.radius + condition.radius)


def joined(function, pieces, axis=0):
    return moved(lambda *arrays: function(arrays, axis), *promoted(*pieces))


def taken(function, x, indices, axis, **options):
    return moved(lambda x: function(x, indices.certain(), axis, **options), x)


def movement(name):
    return lambda x, *args, **kwargs: moved(lambda x: getattr(np, name)(x, *args, **kwargs), x)


def ranked(x, axis, ranks):
    return moved(lambda x: x.take(ranks, axis), ordered(np.sort, x, axis))


def median(x, axis):
    x, count = cast(x, x.dtype if x.dtype.kind == "f" else np.float64), x.shape[axis]
    low, high, last = (ranked(x, axis, n) for n in ((count - 1) // 2, count // 2, -1))
    between = low if count % 2 else mean(joined(np.stack, [low, high]), 0)
    return where(last != last, last, between)


def top_k(x, k, axis):
    backwards = ordered(np.argsort, moved(lambda x: np.flip(x, axis), x), axis)
    positions = moved(lambda order: order.take(~np.arange(k), axis), x.shape[axis] - 1 - backwards)
    return ranked(x, axis, ~np.arange(k)), cast(positions, np.int32)


def searchsorted(table, x, side):
    if not np.array_equal(np.sort(table.certain()), table.middle, equal_nan=True):
        raise ValueError("the table is not sorted")
    return Ball(np.searchsorted(table.middle, x.certain(), side))


def flatnonzero(x, size):
    return Ball(np.append(np.flatnonzero(x.certain()), np.zeros(size, np.int64))[:size])


def window(x, starts, sizes):
    firsts = (
        int(np.clip(from_start(ball(start).certain(), extent), 0, extent - size))
        for start, extent, size in zip(starts, x.shape, sizes, strict=True)
    )
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))


def like(results, state):
    """Refuse what shrinking can make and afarray rightly refuses: a state that changes type."""
    if [(x.shape, x.dtype) for x in results] != [(x.shape, x.dtype) for x in state]:
        raise TypeError("the state changes its type")
    return results


def fori_loop(lower, upper, body, state):
    like(body(Ball(np.int64(0)), state), state)
    for iteration in range(int(known(lower)), int(known(upper))):
        state = body(Ball(np.int64(iteration)), state)
    return state


def while_loop(condition, body, state):
    like(body(state), state)
    for _ in range(100):
        if not condition(state).certain():
            return state
        state = body(state)
    raise Undecidable


def switch(index, branches, *operands):
    results = [branch(*operands) for branch in branches]
    for result in results:
        like(result, results[0])
    return results[np.clip(int(index.certain().item()), 0, len(branches) - 1)]


def rows(x, axis=0):
    """Return an array's rows, or if it has none a row of zeros, which shows the result's type."""
    x = moved(lambda x: np.moveaxis(x, axis, 0), x)
    found = [moved(lambda x, n=n: x[n], x) for n in range(x.shape[0])]
    return found or [Ball(np.zeros(x.shape[1:], x.dtype))]


def stacked(results, count, axis=0):
    return moved(lambda *rows: np.moveaxis(np.stack(rows)[:count], 0, axis), *results)


def scan(body, first, xs, reverse=False):
    state, results, way = first, [], -1 if reverse else 1
    for row in rows(xs)[::way]:
        state, result = body(state, row)
        results.append(result)
    like(state, first)
    return state if xs.shape[0] else first, stacked(results[::way], xs.shape[0])


def vmap(function, in_axes, out_axes):
    def mapped(*operands):
        pairs = list(zip(operands, in_axes, strict=True))
        (count,) = {x.shape[axis] for x, axis in pairs}
        results = [function(*row) for row in zip(*(rows(*pair) for pair in pairs), strict=True)]
        return [stacked(column, count, out_axes) for column in zip(*results, strict=True)]

    return mapped


def slope(function, x, direction, centre, step=STEP):
    """Bound a derivative by the two one-sided quotients, which a kink or a jump drives apart."""
    if x.dtype != np.float64 or centre.dtype != np.float64:
        raise TypeError("differences need float64")
    # These points have a radius, so that rounding which would swallow the step is counted.
    points = (x.middle + way * step * direction for way in (-1, 1))
    before, after = (function(Ball(p, x.radius + rounding(p, 1))) for p in points)
    left, right = (centre.middle - before.middle) / step, (after.middle - centre.middle) / step
    noise = before.radius + centre.radius + after.radius + 2.0**-48 * (1 + np.abs(centre.middle))
    found = (left + right) / 2
    radius = np.abs(right - left) + noise / step + step * np.abs(found)
    return Ball(found, np.where(np.isfinite(found), radius, np.inf))


def grad(function):
    def gradient(x):
        centre = function(x)
        if centre.shape:
            raise TypeError("a gradient needs a scalar")
        slopes = [slope(function, x, unit.reshape(x.shape), centre) for unit in np.eye(x.size)]
        return moved(lambda *slopes: np.reshape(slopes, x.shape), *slopes)

    return gradient


def hessian(function):
    """Differentiate twice by a scalar. The second step is longer, to outweigh the first's error."""
    first = grad(function)
    return lambda x: slope(first, x, 1.0, first(x), STEP**0.5)


def jvp(function, primals, tangents):
    (x,), (direction,) = primals, like(tangents, primals)
    centre = function(x)
    return centre, slope(function, x, direction.certain(), centre)


_give_balls_the_methods_of_arrays()
partial = functools.partial
xp = SimpleNamespace(
    **{name: partial(elementwise, getattr(np, name)) for name in FUNCTIONS},
    **{name: movement(name) for name in MOVEMENTS},
    asarray=ball,
    arange=lambda *args: Ball(np.arange(*args)),
    full=lambda *args: Ball(np.full(*args)),
    eye=lambda n, dtype: Ball(np.eye(n, dtype=dtype)),
    linalg=SimpleNamespace(solve=solve, cholesky=cholesky),
    fft=SimpleNamespace(
        **{name: partial(transformed, getattr(np.fft, name)) for name in TRANSFORMS}
    ),
    where=where,
    concatenate=partial(joined, np.concatenate),
    stack=partial(joined, np.stack),
    take=partial(taken, np.take),
    take_along_axis=partial(taken, np.take_along_axis),
    sum=partial(reduction, np.add),
    prod=partial(reduction, np.multiply),
    max=partial(reduction, np.maximum),
    min=partial(reduction, np.minimum),
    any=lambda x, *args, **kwargs: reduction(np.maximum, x != 0, *args, **kwargs),
    all=lambda x, *args, **kwargs: reduction(np.minimum, x != 0, *args, **kwargs),
    mean=mean,
    cumsum=partial(accumulation, np.add),
    cumprod=partial(accumulation, np.multiply),
    argmax=partial(position_of, np.argmax),
    argmin=partial(position_of, np.argmin),
    sort=partial(ordered, np.sort),
    argsort=partial(ordered, np.argsort),
    partition=lambda x, rank, axis: ordered(np.sort, x, axis),  # programs read only that rank
    median=median,
    searchsorted=searchsorted,
    flatnonzero=flatnonzero,
)
xp.maximum.accumulate = partial(accumulation, np.maximum)
xp.minimum.accumulate = partial(accumulation, np.minimum)
lax = SimpleNamespace(
    dynamic_slice=lambda x, starts, sizes: x[window(x, starts, sizes)],
    dynamic_update_slice=lambda x, new, starts: x.at[window(x, starts, new.shape)].set(new),
    top_k=top_k,
    fori_loop=fori_loop,
    while_loop=while_loop,
    scan=scan,
    switch=switch,
    cond=lambda condition, yes, no, *operands: switch(condition, [no, yes], *operands),
)
af = SimpleNamespace(
    vmap=vmap,
    grad=grad,
    hessian=hessian,
    jvp=jvp,
    jit=lambda function: function,
    checkpoint=lambda function: function,
    block_until_ready=lambda x: x,
)
