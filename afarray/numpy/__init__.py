"""NumPy's functions, for afarray's arrays. Each chapter lists its own public names."""

from numpy import e, euler_gamma, inf, nan, newaxis, pi

from afarray.core.array import Array as ndarray
from afarray.numpy import (
    creation,
    data_types,
    elementwise,
    linear_algebra,
    logic,
    manipulation,
    searching,
    statistical,
)
from afarray.numpy.arguments import broadcast_shapes
from afarray.numpy.creation import *
from afarray.numpy.data_types import *
from afarray.numpy.elementwise import *
from afarray.numpy.linear_algebra import *
from afarray.numpy.logic import *
from afarray.numpy.manipulation import *
from afarray.numpy.searching import *
from afarray.numpy.statistical import *

__all__ = ["broadcast_shapes", "e", "euler_gamma", "inf", "nan", "ndarray", "newaxis", "pi"]
__all__ += creation.__all__
__all__ += data_types.__all__
__all__ += elementwise.__all__
__all__ += linear_algebra.__all__
__all__ += logic.__all__
__all__ += manipulation.__all__
__all__ += searching.__all__
__all__ += statistical.__all__
