"""Chooses the tiles and the pieces of the matrix product in `matmul.cl`."""

from __future__ import annotations

from typing import NamedTuple

from .matrices import Matrix, Steps

_SHORTEST_PIECE, _LONGEST_PIECE = 256, 2**30  # of the inner axis
_MOST_GROUPS = 1024  # that cutting it makes
_THREADS_PER_UNIT = 512  # that keep one busy


class _Tile(NamedTuple):
    """The shape of a group, and of what each of its threads sums. See `matmul.cl`."""

    down: int
    across: int
    rows: int
    runs: int
    run: int
    depth: int

    @property
    def sides(self) -> tuple[int, int]:
        return self.down * self.rows, self.across * self.runs * self.run

    def count(self, c: Matrix) -> int:
        height, width = self.sides
        return -(-c.rows // height) * -(-c.columns // width)


def _tile(steps: Steps, c: Matrix) -> _Tile:
    """A GPU loads 16 bytes at once, and a CPU 64. A tile is large if that leaves no unit idle."""
    size, is_real = steps.dtype.itemsize, steps.dtype.kind == "f"
    if steps.target.emulated:
        return _Tile(1, 1, 8, 2, 64 // size, 32) if is_real else _Tile(1, 1, 4, 4, 1, 32)
    side, run = 1 << (steps.threads.bit_length() - 1) // 2, 16 // size if is_real else 1
    each = 4 if size <= 8 else 2
    # Half a group, since a unit has registers for only one whole one, and would wait with it.
    tile = _Tile(max(side // 2, 1), side, 2 * each, (8 if size == 4 else each) // run, run, 8)
    if min(c.rows, c.columns) < max(tile.sides) or steps.count * tile.count(c) < steps.target.units:
        down, across = (side >> (1 < side >= 2 * n / each) for n in (c.rows, c.columns))
        tile = _Tile(down, across, each, each // run, run, 16)
    while (
        tile.depth > 1
        and (sum(tile.sides) + 2 * run) * tile.depth * size > steps.target.local_bytes
    ):
        tile = tile._replace(depth=tile.depth // 2)
    return tile


def multiply(
    steps: Steps, c: Matrix, a: Matrix, b: Matrix, subtracts: bool = False, lower: bool = False
) -> Matrix:
    """Set `c` to the product, or take that off it. With `lower`, only its lower triangle counts."""
    if c.across != 1:
        return multiply(steps, c.transposed, b.transposed, a.transposed, subtracts).transposed
    tile = _tile(steps, c)
    threads, groups = tile.down * tile.across, steps.count * tile.count(c)
    if not groups:
        return c
    wanted = min(steps.target.units * _THREADS_PER_UNIT // threads, _MOST_GROUPS) // groups
    piece = min(max(-(-a.columns // max(wanted, 1)), _SHORTEST_PIECE), _LONGEST_PIECE)
    piece = -(-piece // tile.depth) * tile.depth
    pieces = -(-a.columns // piece)
    is_cut = pieces > 1
    sums = steps.new("pieces", pieces * c.rows, c.columns) if is_cut else c
    steps.launch(
        "matmul",
        groups * pieces,
        *(sums, a, b, piece, subtracts and not is_cut, lower and not is_cut),
        **{name.upper(): value for name, value in tile._asdict().items()},
        THREADS=threads,
        VECTOR=_vector_type(steps, tile.run),
        A_BY_TERMS=int(a.across == 1),
        B_BY_TERMS=int(b.across != 1),
    )
    if is_cut:
        steps.for_each("add_pieces", c.rows * c.columns, [c, sums], subtracts)
    return c


def _vector_type(steps: Steps, run: int) -> str:
    name = "float" if steps.dtype.char in "fF" else "double"
    return f"{name}{run if steps.dtype.kind == 'f' else 2}"


def matmul(steps: Steps) -> None:
    multiply(steps, steps.results[0], steps.operands[0], steps.operands[1])
