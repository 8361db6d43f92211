"""NumPy's functions, for afarray's arrays. Each chapter lists its own public names."""

import inspect as _inspect

from numpy import (
    e,
    euler_gamma,
    get_printoptions,
    index_exp,
    inf,
    iterable,
    nan,
    newaxis,
    pi,
    printoptions,
    s_,
    set_printoptions,
)

from afarray.core.array import Array as ndarray
from afarray.numpy import fft, linalg, pickled_names
from afarray.numpy.arguments import broadcast_shapes
from afarray.numpy.creation.basic import *
from afarray.numpy.creation.coordinates import *
from afarray.numpy.creation.diagonals import *
from afarray.numpy.creation.files import *
from afarray.numpy.creation.generated import *
from afarray.numpy.creation.windows import *
from afarray.numpy.data_types import *
from afarray.numpy.elementwise.arithmetic import *
from afarray.numpy.elementwise.complex_parts import *
from afarray.numpy.elementwise.exponents import *
from afarray.numpy.elementwise.floating import *
from afarray.numpy.elementwise.integers import *
from afarray.numpy.elementwise.logic import *
from afarray.numpy.elementwise.rounding import *
from afarray.numpy.elementwise.special import *
from afarray.numpy.elementwise.trigonometry import *
from afarray.numpy.functional import ufuncs
from afarray.numpy.functional.cases import *
from afarray.numpy.functional.describing import *
from afarray.numpy.functional.mapping import *
from afarray.numpy.functional.python_ufuncs import *
from afarray.numpy.functional.ufuncs import *
from afarray.numpy.indexing.taking import *
from afarray.numpy.inspection import *
from afarray.numpy.manipulation.editing import *
from afarray.numpy.manipulation.padding import *
from afarray.numpy.manipulation.rearranging import *
from afarray.numpy.manipulation.shapes import *
from afarray.numpy.manipulation.stacking import *
from afarray.numpy.numerical.calculus import *
from afarray.numpy.numerical.polynomials import *
from afarray.numpy.ordering.searching import *
from afarray.numpy.ordering.sets import *
from afarray.numpy.ordering.sorting import *
from afarray.numpy.products.convolution import *
from afarray.numpy.products.einstein import *
from afarray.numpy.products.matrices import *
from afarray.numpy.statistics.averages import *
from afarray.numpy.statistics.cumulative import *
from afarray.numpy.statistics.histograms import *
from afarray.numpy.statistics.nan_functions import *
from afarray.numpy.statistics.quantiles import *
from afarray.numpy.statistics.totals import *

# isort: split
# Jedi reads `import *` without `__all__`, and other chapters use helpers of these names.
from afarray.numpy.creation.basic import identity
from afarray.numpy.indexing.taking import put
from afarray.numpy.manipulation.shapes import reshape, transpose

# Type checkers take a name that is imported singly as public only if it is written out here.
__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "broadcast_shapes",
    "e",
    "euler_gamma",
    "fft",
    "get_printoptions",
    "index_exp",
    "inf",
    "iterable",
    "linalg",
    "nan",
    "ndarray",
    "newaxis",
    "pi",
    "printoptions",
    "s_",
    "set_printoptions",
]
__all__ += sorted(
    name
    for name, value in globals().items()
    if not (name.startswith("_") or name in __all__ or _inspect.ismodule(value))
)

ufuncs.equip((name, globals()[name]) for name in __all__)
pickled_names.install()
