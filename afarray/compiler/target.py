"""What the compiler knows about a device."""

from __future__ import annotations

from dataclasses import dataclass

from afarray.core.dtypes import DType
from afarray.core.primitive import Primitive


@dataclass(frozen=True)
class Target:
    """A device runs groups: work groups of threads on a GPU, and tasks of one thread on a CPU.

    The defaults describe a CPU. They do not follow the cores at hand, so that no result does.
    """

    group_size: int = 0  # threads in a work group, a power of two; 0 for a CPU
    lanes: int = 16  # that run in step: a warp, or the float32 elements of a vector
    units: int = 16  # multiprocessors or cores
    resident: int = 2048  # threads that a multiprocessor holds
    largest_group: int = 1  # of a persistent kernel
    cooperative: bool = False  # a launch can have a group resident on every unit at once
    replays: bool = False  # launches and library calls can be recorded, and started as one
    replays_conditions: bool = False  # and so can loops and branches of them
    half_products: tuple[DType, ...] = ()  # float16, or bfloat16's uint16: what `half_matmul` takes
    registers: int = 256  # 4-byte values that a lane keeps at hand
    tile_bytes: int = 256  # of one row of the sums that a CPU keeps in its registers
    local_bytes: int = 2**17  # of fast memory that a group has to itself
    cache_bytes: int = 2**21  # of the largest cache that is still fast
    max_arguments: int = 1000
    atomics_64: bool = True
    exchanges: bool = False  # the lanes of a warp can read one another's registers
    emulated: bool = False  # one core runs all the threads of a work group, one after another
    spectra_on_host: bool = False  # a call of `eigh` or `svd` leaves the device
    block_functions: tuple[Primitive, ...] = ()  # vectorised only over a whole array
    # Sizes, strides and constants become arguments, so that one kernel serves every shape.
    generic: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.group_size > 0
