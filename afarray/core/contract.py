"""What a backend library must offer.

A library is a module with three names: `CONTRACT_VERSION` (the number of the contract it was
written against), `KIND` (a Backend) and `devices()`, which returns its BackendDevices or raises
`Unavailable`. One that uses the kernel toolkit also states `TOOLKIT_VERSION`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from afarray.core.explanation import Explanation
from afarray.core.graph import Graph
from afarray.core.types import ArrayType

CONTRACT_VERSION = 1
TOOLKIT_VERSION = 4

DLPACK_HOST, DLPACK_CUDA, DLPACK_PINNED = 1, 2, 3  # DLPack's types of device

Buffer: TypeAlias = object  # whatever its library likes

# Takes a buffer for each input of its graph and returns one for each output. It changes no input
# that is not donated, and many threads may call it at once.
Executable: TypeAlias = Callable[..., Sequence[Any]]


class Unavailable(Exception):
    """Raised by `devices()` to say why there is none, and what would mend that.

    `broken` means that a device was found and does not work, which earns a warning.
    """

    def __init__(self, reason: str, cure: str = "", *, broken: bool = False) -> None:
        super().__init__(f"{reason}. {cure}" if cure else reason)
        self.broken = broken


@dataclass(frozen=True)
class Capabilities:
    """What a device can do."""

    float64: bool = True
    is_cpu: bool = False  # it computes on the host's processor
    host_memory: bool = False  # an upload costs no more than a copy in host memory


class BackendDevice(ABC):
    """One device of a library. A buffer is any object it likes; afarray never looks inside."""

    name: str = "device"
    capabilities: Capabilities = Capabilities()
    # Whether large calls outside `jit` should be gathered and given to `compile` together.
    fuses: bool = False
    # Whether a result that shares another buffer's memory always is that buffer, or leads to the
    # same object through `base`, as NumPy's views do. If not, few buffers can be overwritten.
    views_have_base: bool = False
    # The optional primitives that it runs, by name. Without one, it is given a composition.
    extensions: frozenset[str] = frozenset()
    versions: Mapping[str, str] = MappingProxyType({})

    @abstractmethod
    def upload(self, host: np.ndarray) -> Any:
        """Return a buffer holding a copy of `host`, which is native-endian and may be strided."""

    def adopt(self, host: np.ndarray) -> Any:
        """As `upload`, for a dense array that nothing else will use, so it need not be copied."""
        return self.upload(host)

    @abstractmethod
    def download(self, buffer: Any, type: ArrayType) -> np.ndarray:
        """Wait for a buffer and return its values. The caller will not write to them."""

    @abstractmethod
    def prepare(self, graph: Graph) -> Executable:
        """Return an executable that is quick to obtain. Calls outside `jit` use it."""

    def compile(self, graph: Graph) -> Executable:
        """Return an executable that is quick to run. `jit` uses it."""
        return self.prepare(graph)

    def explain(self, graph: Graph) -> Explanation:
        """Describe what `compile` makes of a graph."""
        return Explanation(library_calls=tuple(node.primitive.name for node in graph.nodes))

    def synchronize(self) -> None:
        """Wait for all queued work."""
        return

    def wait_for(self, buffers: Iterable[Any]) -> None:
        """Wait for the work that computes some buffers."""
        self.synchronize()

    def pinned_bytes(self) -> int:
        """Return the bytes of host memory that it keeps pinned for its copies."""
        return 0

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        """Return the bytes in use and pooled. `buffers` yields those of all live arrays, slowly."""
        return sum(getattr(buffer, "nbytes", 0) for buffer in buffers), 0

    def release_memory(self) -> None:
        """Give pooled memory back to the system."""
        return

    def can_overwrite(self, buffer: Any) -> bool:
        """Tell whether a buffer that no other array holds may be a `donated` input."""
        return False

    def export_dlpack(self, buffer: Any, type: ArrayType) -> Any:
        """Return an object with `__dlpack__` and `__dlpack_device__` for a copy of a buffer."""
        return self.download(buffer, type).copy()

    def share_dlpack(self, buffer: Any, type: ArrayType) -> Any:
        """As `export_dlpack` with no copy, or None. Its capsules must hold `buffer` itself.

        In CUDA's memory, the object may have `__cuda_array_interface__` too.
        """
        return None

    def dlpack_device(self) -> tuple[int, int]:
        """Return the DLPack device type and number of what `export_dlpack` gives."""
        return DLPACK_HOST, 0

    def import_dlpack(self, source: Any) -> tuple[Any, ArrayType] | None:
        """Copy a DLPack producer's array without passing through the host, if this device can."""
        return None

    def borrow_dlpack(self, source: Any) -> tuple[Any, ArrayType] | None:
        """As `import_dlpack` with no copy. `can_overwrite` must be false of the buffer."""
        return None

    def view_cuda_interface(self, source: Any) -> Any:
        """Return a DLPack producer for an object with only `__cuda_array_interface__`, or None."""
        return None
