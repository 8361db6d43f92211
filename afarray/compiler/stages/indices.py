"""Index arithmetic, simplified by the ranges of the loops."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from afarray.compiler.stages.expressions import Expr, Expressions, Loop, Op
from afarray.core.dtypes import FLOAT32, FLOAT64, INT32, INT64
from afarray.core.types import Shape
from afarray.ops import elementwise

Index = tuple[Expr, ...]

_DEEPEST_SUM = 16  # of operations that are followed to find an index


def coefficients(index: Expr) -> dict[Expr, int]:
    return dict(zip(index.args, index.detail[0], strict=True))


def offset(index: Expr) -> int:
    return index.detail[1]


def can_meet(first: Expr, second: Expr) -> bool:
    """Tell whether two indices may be equal, each in any iteration.

    The terms with the largest factors add up to a multiple of those factors' divisor, which the
    other terms have to make up for.
    """
    terms = [*coefficients(first).items(), *((x, -f) for x, f in coefficients(second).items())]
    low, high, divisor = first.low - second.high, first.high - second.low, 0
    if not low <= 0 <= high:
        return False
    for atom, factor in sorted(terms, key=lambda term: -abs(term[1])):
        ends, divisor = (atom.low * factor, atom.high * factor), math.gcd(divisor, factor)
        low, high = low - min(ends), high - max(ends)
        if (multiple := high // divisor * divisor) < low:
            return False
        if multiple - divisor < low:  # it is the only one that they reach
            low, high, divisor = low - multiple, high - multiple, 0
    return True


def dense_strides(shape: Shape) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


class Indices(Expressions):
    """Makes indices as well as other expressions."""

    def __init__(self) -> None:
        super().__init__()
        self._sums: dict[tuple[Expr, int], Expr | None] = {}

    def number(self, value: int) -> Expr:
        return self._affine({}, value)

    def linear(self, parts: Iterable[tuple[Expr, int]], constant: int = 0) -> Expr:
        """Return the sum of indices or atoms, each times a number."""
        terms: dict[Expr, int] = {}
        for part, factor in parts:
            if part.op is Op.AFFINE:
                constant += offset(part) * factor
                for atom, coefficient in coefficients(part).items():
                    terms[atom] = terms.get(atom, 0) + coefficient * factor
            else:
                terms[part] = terms.get(part, 0) + factor
        # n * (x // n) + x % n is x, which is how a reshape of a dense buffer costs nothing.
        for atom, factor in terms.items():
            if atom.op is Op.MOD and factor:
                whole, n = atom.args[0], atom.detail
                quotient = self.divide(whole, n)
                needed = coefficients(quotient).items()
                if needed and all(terms.get(other) == c * n * factor for other, c in needed):
                    change = [(atom, -factor), (quotient, -n * factor), (whole, factor)]
                    return self.linear([*terms.items(), *change], constant)
        return self._affine(terms, constant)

    def _affine(self, terms: dict[Expr, int], constant: int) -> Expr:
        atoms = sorted((atom for atom in terms if terms[atom]), key=lambda atom: atom.serial)
        factors = tuple(terms[atom] for atom in atoms)
        index = self.make(Op.AFFINE, atoms, INT64, (factors, constant))
        ends = [(a.low * f, a.high * f) for a, f in zip(atoms, factors, strict=True)]
        index.low, index.high = constant + sum(map(min, ends)), constant + sum(map(max, ends))
        return index

    def _atom(self, op: Op, argument: Expr, detail: object, low: int, high: int) -> Expr:
        atom = self.make(op, (argument,), INT64, detail)
        atom.low, atom.high = low, high
        return self._affine({atom: 1}, 0)

    def _separate(self, index: Expr, n: int) -> tuple[Expr, Expr]:
        """Return `whole` and `rest`, with index == n * whole + rest and rest never negative."""
        terms = coefficients(index).items()
        odd = {atom: factor for atom, factor in terms if factor % n}
        shift = self._affine(odd, offset(index)).low // n
        whole = self._affine({atom: factor // n for atom, factor in terms if not factor % n}, shift)
        return whole, self._affine(odd, offset(index) - shift * n)

    def _common_factor(self, index: Expr, n: int) -> tuple[int, Expr, Expr] | None:
        """Find a divisor g of n with index == g * upper + lower and 0 <= lower < g."""
        for factor in sorted(index.detail[0], reverse=True):
            if 1 < factor < n and n % factor == 0:
                upper, lower = self._separate(index, factor)
                if lower.high < factor:
                    return factor, upper, lower
        return None

    def divide(self, index: Expr, n: int) -> Expr:
        whole, rest = self._separate(index, n)
        if rest.high < n:
            return whole
        if found := self._common_factor(rest, n):
            part = self.divide(found[1], n // found[0])
        elif rest.detail == ((1,), 0) and rest.args[0].op is Op.DIV:
            part = self.divide(rest.args[0].args[0], rest.args[0].detail * n)
        else:
            part = self._atom(Op.DIV, rest, n, rest.low // n, rest.high // n)
        return self.linear([(whole, 1), (part, 1)])

    def modulo(self, index: Expr, n: int) -> Expr:
        _, rest = self._separate(index, n)
        if rest.high < n:
            return rest
        if found := self._common_factor(rest, n):
            factor, upper, lower = found
            return self.linear([(self.modulo(upper, n // factor), factor), (lower, 1)])
        return self._atom(Op.MOD, rest, n, 0, n - 1)

    def smaller(self, index: Expr, n: int) -> Expr:
        if index.low >= n:
            return self.number(n)
        return self._atom(Op.SMALLER, index, n, index.low, min(index.high, n))

    def in_piece(self, piece: Expr, within: Expr, chunk: int, extent: int) -> tuple[Expr, Expr]:
        """Return a place on an axis that is cut into runs of `chunk`, and its run's length."""
        left = self.linear([(piece, -chunk)], extent)
        return self.linear([(piece, chunk), (within, 1)]), self.smaller(left, chunk)

    def clamp(self, value: Expr, low: int, high: int) -> Expr:
        """Turn a computed integer into an index that stays from `low` to `high`."""
        if value.op is Op.CONSTANT:
            return self.number(min(max(int(value.detail.value), low), high))
        if low == high:
            return self.number(low)
        index = value.args[0] if value.op is Op.POSITION else self._as_index(value, _DEEPEST_SUM)
        if index and low <= index.low and index.high <= high:
            return index
        return self._atom(Op.CLAMP, value, (low, high), low, high)

    def _as_index(self, value: Expr, depth: int) -> Expr | None:
        """Recognise a sum of multiples of positions that fits 32 bits, and so never wraps."""
        if value.dtype not in (INT32, INT64) or not depth:
            return None
        if (value, depth) not in self._sums:  # operands may be shared, as in `i + i`
            index = self._sum(value, depth - 1)
            fits = index and index.low >= -(2**31) and index.high < 2**31
            self._sums[value, depth] = index if fits else None
        return self._sums[value, depth]

    def _sum(self, value: Expr, depth: int) -> Expr | None:
        match value.op:
            case Op.CONSTANT:
                return self.number(int(value.detail.value))
            case Op.POSITION:
                return value.args[0]
            case elementwise.convert:
                return self._as_index(value.args[0], depth)
            case elementwise.add | elementwise.subtract:
                a, b = (self._as_index(x, depth) for x in value.args)
                if a and b:
                    return self.linear([(a, 1), (b, 1 if value.op is elementwise.add else -1)])
            case elementwise.multiply:
                a, b = (self._as_index(x, depth) for x in value.args)
                if a and b and not (a.args and b.args):
                    return self.linear([(a, offset(b)) if a.args else (b, offset(a))])
            case elementwise.select if value.args[0].op is elementwise.less:  # counts from the end
                a, b = (self._as_index(x, depth) for x in value.args[0].args)
                if a and b and a.low >= b.high:
                    return self._as_index(value.args[2], depth)
        return None

    def address(self, index: Sequence[Expr], shape: Shape) -> Expr:
        """Return the place of an element in a dense buffer."""
        return self.linear(zip(index, dense_strides(shape), strict=True))

    def unravel(self, address: Expr, shape: Shape) -> Index:
        index = []
        outermost = True
        for extent, stride in zip(shape, dense_strides(shape), strict=True):
            if extent == 1:
                index.append(self.number(0))
                continue
            quotient = self.divide(address, stride)
            index.append(quotient if outermost else self.modulo(quotient, extent))
            outermost = False
        return tuple(index)

    def nest(self, shape: Shape) -> tuple[tuple[Loop, ...], Index]:
        """Return the loops that visit a shape, and the index they make. Size one needs no loop."""
        loops: list[Loop] = []
        index = []
        for extent in shape:
            if extent > 1:
                loops.append(self.loop(loops[-1] if loops else None, extent))
            index.append(self._affine({loops[-1]: 1} if extent > 1 else {}, 0))
        return tuple(loops), tuple(index)

    def remake(self, expr: Expr, args: Sequence[Expr]) -> Expr:
        """Return `expr` with new arguments, simplified again. An atom comes back as an index."""
        if all(new is old for new, old in zip(args, expr.args, strict=True)):
            return expr
        match expr.op:
            case Op.AFFINE:
                return self.linear(zip(args, expr.detail[0], strict=True), offset(expr))
            case Op.DIV:
                return self.divide(args[0], expr.detail)
            case Op.MOD:
                return self.modulo(args[0], expr.detail)
            case Op.SMALLER:
                return self.smaller(args[0], expr.detail)
            case Op.CLAMP:
                return self.clamp(args[0], *expr.detail)
            case elementwise.convert if _is_small_position(args[0]) and expr.dtype in (
                INT32,
                FLOAT32,
                FLOAT64,
            ):
                return self.make(Op.POSITION, args[0].args, expr.dtype)
        return self.make(expr.op, args, expr.dtype, expr.detail)


def _is_small_position(value: Expr) -> bool:
    """Tell an index that fits 32 bits, whose casts vectorise as those from 64 bits do not."""
    return value.op is Op.POSITION and value.dtype == INT64 and value.args[0].high < 2**31
