"""The cost model: what work takes on a target, and the limits that keep kernels compilable.

Work is counted in additions of one lane. `schedule/timing.py` applies the same prices to schedules.
"""

from __future__ import annotations

from typing import NamedTuple

from afarray.compiler.target import Target

LOAD_COST = 3
CHOICE_COST = 4  # of testing a position and choosing by it
CHEAP_COST = 8  # a value this cheap is recomputed however often it is read
MAX_COST = 10_000  # estimates stop here, since a shared value is counted once per reader

MAX_KERNEL_OPERATIONS = 1200
MAX_KERNEL_REDUCTIONS = 8
MAX_REPEATED_CODE = 256  # operations that one value may add to a kernel by being written out again
MAX_INDEX_TERMS = 200
UNROLLED_COPIES = 64
STATE_PER_POINT = 16  # the longest axis that a loop inside a kernel writes out
STORES_PER_ITERATION = 256  # in a loop inside a kernel; C compilers are quadratic in its registers

UNKNOWN_EXTENT = 2**48  # of a loop whose bounds are not known; no program lives to see more
LIKELY_ITERATIONS = 100  # of such a loop
BATCH = 8  # iterations that Python starts together, where it drives a GPU's loop

SHORT_AXIS = 4  # an axis this short is always written out
SMALL_ROW = 8192  # a row this short may be a single group's work even when rows are few
SMALL_PRODUCT = 2**14  # multiplications below which a matrix product is fused, not called
SMALL_PRODUCT_RESULT = 256  # a long product with so few results is a split reduction
TILE_ROWS = 6  # that a CPU sums in its registers
TINY_BRANCHES = 512  # work of all branches together, up to which a loop runs them all
SMALL_SIDE = 32  # of the largest matrix that is factorised by generated kernels
MANY_MATRICES = 64  # in a stack whose factorisation is worth compiling, even outside a loop
NEAREST_CACHE = 2**15  # bytes, from which a CPU gains by storing a result over its operand
SPARE_BYTES = 2**25  # that work moved out of a loop may take, however little the loop holds

# Terms that one accumulator takes before it is added to the total, which bounds rounding errors.
SUM_BLOCK = 256
SERIAL_SCAN = 4096

_TILED_BYTES = 2**18  # of a product's right factor, which each tile reads from the cache
_THIN_RESULT, _THIN_FACTOR = 16, 64  # elements
_PRODUCT_PIECE, _TALL = 2**10, 2**17
_ROTATED_SIDE = 6  # up to which a CPU's vectors make up for the work of Jacobi's method
_LAUNCH_WORK = 2**23  # of a thread that has its lanes to itself: some tens of milliseconds
_STRIP = 256  # iterations that repay moving a loop's state through memory
_PIECES_PER_UNIT = 16  # so that the last to finish leaves the others idle only briefly
_PIECES_TO_STORE, _TERMS_PER_SUBTOTAL = 4, 32  # which repay a second kernel
_FINER_IN_LOOPS = 8
_SHARED_COLUMN = 512  # the side of a matrix whose columns a GPU sums sooner than it starts a kernel
_POINTS_PER_UNIT = 1024
_VALUES_PER_PRIVATE_PLACE = 8  # below this, combining the copies costs more than it saves
_REGISTERS_PER_TERM = 8  # of an axis that is written out: operands, a result, and temporaries


class Prices(NamedTuple):
    """What things take on one kind of machine, in cycles of a unit."""

    launch: float  # of a kernel
    call: float  # from Python
    read: float  # of a scalar, by what drives a loop
    stage: float  # to begin one, in a persistent kernel
    barrier: float  # of a group
    meeting: float  # of all units
    addition: float  # in all the lanes of a warp or a vector
    byte: float  # to or from main memory
    wait: float  # for a value from main memory
    store_work: int  # additions that take as long as storing an element and loading it again
    row_piece: int  # the fewest neighbouring elements that are worth a group
    column_piece: int  # the same for a lane whose neighbours have other columns
    call_work: int  # float32 multiplications in the time that calling a library from a loop loses


_CPU = Prices(100, 4000, 0, 5, 5, 10_000, 0.5, 1 / 5, 120, 24, 2**15, 512, 2**18)
_GPU = Prices(300, 15_000, 30_000, 15, 100, 3000, 0.25, 1 / 13, 600, 40, 2**13, 128, 2**22)


class CostModel:
    """Answers the questions of decomposition and fusion, for a loop's body if `repeated`."""

    def __init__(self, target: Target, repeated: bool = False) -> None:
        self.target = target
        self.repeated = repeated and not target.generic  # which no size may shape
        self.prices = prices = _GPU if target.is_gpu else _CPU
        self.launch_work = int(prices.launch / prices.addition) * target.lanes * target.units
        # A generic kernel that ends before Python can start another is not worth a new schedule.
        self.negligible = prices.call / 3 * target.generic
        self.enough_rows = target.units * (2 if target.is_gpu else 1)  # to keep the device busy
        self.longest_unrolled = target.registers // _REGISTERS_PER_TERM
        # On a CPU, a last axis that fills a vector is better as a loop over a transposed tile.
        self.longest_last_axis = self.longest_unrolled if target.is_gpu else target.lanes
        # A lane runs a reduction inside another loop well while its terms fit in local memory.
        self.longest_nested = target.local_bytes // (4 * target.lanes)

    def piece(self, rows: int, extent: int, columns: int) -> int | None:
        """Return the length to cut an axis into, if there is too little else to do side by side."""
        most = self.target.units * _PIECES_PER_UNIT
        if columns == 1:
            shortest, wanted = self.prices.row_piece, most // rows * (rows < self.enough_rows)
            if self.repeated and self.target.is_gpu:  # an iteration waits for its slowest group
                shortest //= _FINER_IN_LOOPS
        elif self.target.is_gpu and extent <= _SHARED_COLUMN and rows * columns <= _SHARED_COLUMN:
            return None
        else:
            shortest = self.prices.column_piece
            wanted = self.target.units * _POINTS_PER_UNIT // (rows * columns)
        pieces = min(extent // shortest, wanted, most)
        if pieces < 2 or rows * extent * columns < self.prices.row_piece * 2:
            return None
        return -(-extent // (pieces * 64)) * 64

    def stores_subtotals(self, terms: int, subtotals: int, results: int) -> bool:
        """Tell whether a reduction of several axes has too few results to be one kernel."""
        fewest = max(_PIECES_TO_STORE * self.prices.row_piece, subtotals * _TERMS_PER_SUBTOTAL)
        return 1 < results <= _POINTS_PER_UNIT and terms >= fewest

    def scan_piece(self, rows: int, extent: int, columns: int) -> int | None:
        """As `piece` for a running sum, whose operand is read twice if it is cut."""
        if rows * columns >= self.target.units * self.target.lanes:
            return None
        return self.piece(rows, extent, columns)

    def scatter_piece(self, values: int, places: int, itemsize: int) -> int | None:
        """Return how many values a group should scatter into a copy of its own, if any."""
        own_bytes = self.target.local_bytes if self.target.is_gpu else self.target.cache_bytes // 2
        shortest = max(self.prices.row_piece, places * _VALUES_PER_PRIVATE_PLACE)
        pieces = min(values // shortest, self.target.units * _PIECES_PER_UNIT // 2)
        return -(-values // pieces) if pieces > 1 and places * itemsize <= own_bytes else None

    def generates_product(self, count: int, rows: int, inner: int, columns: int, size: int) -> bool:
        """Tell whether `count` products, of elements of `size` bytes, are better not called."""
        work = rows * inner * columns
        # A CPU's vectors run along the rows of the result, and short ones leave lanes idle.
        width = columns if self.target.is_gpu else max(columns, 2 * self.target.lanes)
        return (
            min(rows, inner, columns) <= 1
            or (self.target.is_gpu and rows * columns <= SMALL_PRODUCT_RESULT)
            or (work <= SMALL_PRODUCT and not self.target.generic)
            or (self.repeated and count * rows * inner * width * size <= 4 * self.prices.call_work)
        )

    def is_thin_product(self, rows: int, inner: int, columns: int, is_complex: bool) -> bool:
        """Tell a product whose result or one factor is too small for the blocks of a CPU's BLAS."""
        factor = min(2 * rows * inner, inner * columns) * (4 if is_complex else 1)
        is_thin = rows * columns <= _THIN_RESULT or factor <= _THIN_FACTOR
        return is_thin and not (self.target.is_gpu or self.target.generic)

    def product_piece(self, rows: int, inner: int, columns: int) -> int | None:
        """Return the length to cut a tall product's inner axis into, for a GPU's library."""
        is_tall = max(rows, columns) <= SMALL_SIDE and inner >= _TALL
        return _PRODUCT_PIECE if self.target.is_gpu and is_tall else None

    def tiles_product(self, rows: int, inner: int, columns: int, size: int) -> bool:
        """Tell a middling product, in which a CPU's tiles of registers beat BLAS.

        A loop would run its rows as problems of their own, which share no tile.
        """
        fills_tiles = columns * size >= 2 * self.target.lanes * 4 and rows >= 4 * TILE_ROWS
        suits = not (self.target.is_gpu or self.target.generic or self.repeated)
        return suits and fills_tiles and inner * columns * size <= _TILED_BYTES

    def generates_factorisation(
        self, count: int, side: int, columns: int, written_out: bool
    ) -> bool:
        """The same for factorisations or substitutions. Steps pass over memory `side` times."""
        many = count >= MANY_MATRICES
        if written_out:
            return self.repeated or many
        if many and max(side, columns) <= SMALL_SIDE // (1 if self.target.is_gpu else 2):
            return True
        light = count * side * side * columns <= self.prices.call_work
        return self.repeated and side <= SMALL_SIDE and light

    def generates_spectrum(self, count: int, rows: int, columns: int, written_out: bool) -> bool:
        """The same for `eigh` and `svd`, where Jacobi's method does several times LAPACK's work."""
        if self.target.is_gpu and not self.target.emulated:
            slow_call = self.repeated or self.target.spectra_on_host
            suits = max(rows, columns) <= SMALL_SIDE // (1 if slow_call else 2)
        else:
            suits = written_out and min(rows, columns) <= _ROTATED_SIDE
        return suits and (self.repeated or count >= MANY_MATRICES)

    def launch_budget(self, groups: int, threads: int) -> int:
        """Return the work that a thread may do in one launch, well within a GPU's watchdog."""
        at_once = int(self.target.units * self.target.lanes / self.prices.addition)
        return _LAUNCH_WORK // -(-groups * threads // at_once)

    def strip(self, points: int, extent: int, work: int) -> int:
        """Return how many iterations of a loop inside a kernel one launch may take."""
        if not self.target.is_gpu:
            return extent
        affordable = self.launch_budget(points, 1) // (work + 1)
        return _STRIP if extent == UNKNOWN_EXTENT else max(affordable, _STRIP)

    def storing(self, size: int) -> int:
        """Return the work that takes as long as storing a value and loading it again."""
        return max(size * self.prices.store_work, self.launch_work)

    def stores_for_scatter(self, size: int, cost: int) -> bool:
        """Tell a value that all of a CPU's cores had better compute, ahead of a serial scatter."""
        is_shared = not (self.target.is_gpu or self.target.generic) and size > SMALL_ROW
        return is_shared and size * cost > 2 * self.storing(size)

    def recomputes(self, size: int, evaluations: int, cost: int) -> bool:
        """Tell whether computing a value's elements so often is quicker than storing them."""
        return cost <= CHEAP_COST or (evaluations - size) * cost <= self.storing(size)
