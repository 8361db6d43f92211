"""The operations of `jax.lax` for one device: control flow, convolution, and strict arithmetic."""

# ruff: noqa: F403
from afarray.lax import (
    control,
    convolution,
    elementwise,
    indexing,
    linalg,
    ordering,
    products,
    reductions,
    shapes,
    slicing,
    solvers,
)
from afarray.lax.control import *
from afarray.lax.convolution import *
from afarray.lax.elementwise import *
from afarray.lax.indexing import *
from afarray.lax.ordering import *
from afarray.lax.products import *
from afarray.lax.reductions import *
from afarray.lax.shapes import *
from afarray.lax.shapes import broadcast as broadcast  # or jedi finds helpers of these names
from afarray.lax.shapes import transpose as transpose
from afarray.lax.slicing import *
from afarray.lax.solvers import *
from afarray.numpy.products.precision import Precision, PrecisionLike

__all__ = ["Precision", "PrecisionLike", "linalg"]
__all__ += control.__all__
__all__ += convolution.__all__
__all__ += elementwise.__all__
__all__ += indexing.__all__
__all__ += ordering.__all__
__all__ += products.__all__
__all__ += reductions.__all__
__all__ += shapes.__all__
__all__ += slicing.__all__
__all__ += solvers.__all__
