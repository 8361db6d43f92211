"""All of afarray that a backend library may import.

The names in `__all__` are the graph-level contract, which later releases keep. The other names
are the kernel toolkit, on which the built-in libraries are built. It may change: a
library that uses it states `TOOLKIT_VERSION` as a number, and is refused when that differs.
"""

from afarray.compiler.cost import SERIAL_SCAN, SUM_BLOCK
from afarray.compiler.fusion.views import batch_stride
from afarray.compiler.graphs.matrices.unread import drop_factors
from afarray.compiler.primitives import RECORDED_CALLS
from afarray.compiler.render.dialect import Helpers
from afarray.compiler.render.rendered import Rendered, RenderedKernel
from afarray.compiler.stages.program import Buffer, Kernel, LibraryCall, Nested, Program, View
from afarray.compiler.stages.slots import Slots
from afarray.compiler.target import Target
from afarray.core import out_of_memory
from afarray.core.backend import Backend
from afarray.core.cache import BoundedCache, lazy
from afarray.core.contract import (
    CONTRACT_VERSION,
    TOOLKIT_VERSION,
    BackendDevice,
    Capabilities,
    Executable,
    Unavailable,
)
from afarray.core.errors import AfError, ErrorCode, OutOfMemoryError
from afarray.core.explanation import Explanation, KernelReport
from afarray.core.graph import Graph, Literal, Node, Variable, last_uses
from afarray.core.process import never_free, new_lock, uninterrupted
from afarray.core.quiet import quiet
from afarray.core.script import Script
from afarray.core.types import ArrayType, array_type
from afarray.ops.elementwise import ELEMENTWISE
from afarray.ops.host_math import cast
from afarray.ops.indexing import start_range
from afarray.ops.reductions import identity
from afarray.runtime.control_flow import control_rule
from afarray.toolkit.cores import together, usable_cores
from afarray.toolkit.disk_cache import build_failure, cached_build, is_cached
from afarray.toolkit.interpreter import interpreter, missing_operation
from afarray.toolkit.kernel_device import KernelDevice, render_program
from afarray.toolkit.lapack import FACTORISATIONS, is_many_small, matmul, tridiagonal_eigh
from afarray.toolkit.linker import link_call, link_nest
from afarray.toolkit.pool import Block, Pool
from afarray.toolkit.queue_device import QueueDevice
from afarray.toolkit.queues import LONG, Queue, load_of
from afarray.toolkit.sorting import plan_sort, sort_key_arguments
from afarray.toolkit.sources import load_dialect

__all__ = [
    "CONTRACT_VERSION",
    "AfError",
    "ArrayType",
    "Backend",
    "BackendDevice",
    "Capabilities",
    "Executable",
    "Explanation",
    "Graph",
    "KernelReport",
    "Literal",
    "Node",
    "Unavailable",
    "Variable",
    "array_type",
    "interpreter",
    "missing_operation",
]
