"""NumPy's namespace with NumPy's meaning: `import afarray.mutable as np`.

Arrays are writable and have views. Large calls run on the active backend, and small ones in NumPy.

>>> import afarray.mutable as mp
>>> x = mp.zeros((2, 3))
>>> x[0][1:] += 5
>>> x
array([[0., 5., 5.],
       [0., 0., 0.]])
"""

from typing import TYPE_CHECKING

from afarray.mutable import methods, operators
from afarray.mutable.namespace import mirror

if TYPE_CHECKING:
    from afarray.mutable import fft, linalg, random

    from numpy import *  # type: ignore[no-redef]  # isort: skip
else:
    from afarray.mutable.views import ndarray

    __getattr__, __dir__ = mirror(__name__, "numpy")
