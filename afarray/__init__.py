"""NumPy-style arrays that run as fused kernels on CUDA, OpenCL and the CPU."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from afarray import numpy, tree, tree_util
from afarray._version import __version__
from afarray.configuration import clear_caches, config, debug_nans, disable_jit
from afarray.core.array import Array
from afarray.core.backend import Backend
from afarray.core.device import Device
from afarray.core.errors import AfError, BackendMismatchError
from afarray.dispatch.active import (
    devices,
    get_active_backend,
    get_backend_library,
    get_device,
    get_device_count,
    set_backend,
    set_backend_library,
    set_default_backend,
    set_device,
    use_backend,
)
from afarray.dispatch.registry import (
    add_backend_library,
    check_unified_backend,
    get_available_backends,
    get_backend_count,
)
from afarray.jax_mode.importing import as_jax
from afarray.numpy import dot
from afarray.numpy.functional.kernels import kernel
from afarray.numpy.indexing import item_assignment
from afarray.runtime.deferred import fusion
from afarray.runtime.memory import device_gc, memory_info
from afarray.runtime.transfer import (
    block_until_ready,
    device_get,
    device_put,
    get_backend_id,
    sync,
)
from afarray.tools.compare import compare_backends
from afarray.tools.report import info
from afarray.tools.scripting import constant, randn, randu, set_seed
from afarray.transforms.callbacks import pure_callback
from afarray.transforms.custom import checkpoint, custom_gradient, custom_jvp, custom_vjp
from afarray.transforms.grad import (
    grad,
    hessian,
    jacfwd,
    jacrev,
    jvp,
    linear_transpose,
    linearize,
    value_and_grad,
    vjp,
)
from afarray.transforms.jit import explain, jit
from afarray.transforms.naming import named_call, named_scope
from afarray.transforms.shapes import ShapeDtypeStruct, eval_shape, typeof
from afarray.transforms.vmap import vmap

# isort: split
# Importing these attaches their methods to the Array and to the Explanation.
from afarray.interop import methods as _exchange_methods  # noqa: F401
from afarray.interop.display import explanations as _explanations  # noqa: F401
from afarray.numpy import methods as _methods  # noqa: F401
from afarray.numpy import operators as _operators  # noqa: F401

if TYPE_CHECKING:
    from afarray import debug, dtypes, flatten_util, image, lax, mutable, nn, random, scipy, typing
else:

    def __getattr__(name: str) -> object:
        """Import these namespaces on first use, which keeps `import afarray` short."""
        if name in __all__:
            return importlib.import_module(f"afarray.{name}")
        raise AttributeError(f"module 'afarray' has no attribute {name!r}")


jacobian, remat = jacrev, checkpoint


def load_ipython_extension(shell: object) -> None:
    """`%load_ext afarray`: from now on, `import numpy` in a cell gives `afarray.mutable`."""
    scripts = importlib.import_module("afarray.mutable.scripts")
    scripts.redirect_numpy(scripts.OwnCode(Path.cwd()))


__all__ = [
    "AfError",
    "Array",
    "Backend",
    "BackendMismatchError",
    "Device",
    "ShapeDtypeStruct",
    "__version__",
    "add_backend_library",
    "as_jax",
    "block_until_ready",
    "check_unified_backend",
    "checkpoint",
    "clear_caches",
    "compare_backends",
    "config",
    "constant",
    "custom_gradient",
    "custom_jvp",
    "custom_vjp",
    "debug",
    "debug_nans",
    "device_gc",
    "device_get",
    "device_put",
    "devices",
    "disable_jit",
    "dot",
    "dtypes",
    "eval_shape",
    "explain",
    "flatten_util",
    "fusion",
    "get_active_backend",
    "get_available_backends",
    "get_backend_count",
    "get_backend_id",
    "get_backend_library",
    "get_device",
    "get_device_count",
    "grad",
    "hessian",
    "image",
    "info",
    "item_assignment",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jit",
    "jvp",
    "kernel",
    "lax",
    "linear_transpose",
    "linearize",
    "memory_info",
    "mutable",
    "named_call",
    "named_scope",
    "nn",
    "numpy",
    "pure_callback",
    "randn",
    "random",
    "randu",
    "remat",
    "scipy",
    "set_backend",
    "set_backend_library",
    "set_default_backend",
    "set_device",
    "set_seed",
    "sync",
    "tree",
    "tree_util",
    "typeof",
    "typing",
    "use_backend",
    "value_and_grad",
    "vjp",
    "vmap",
]
