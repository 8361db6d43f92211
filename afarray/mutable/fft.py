"""`numpy.fft` for writable arrays."""

from typing import TYPE_CHECKING

from afarray.mutable.namespace import mirror

if TYPE_CHECKING:
    from numpy.fft import *
else:
    __getattr__, __dir__ = mirror(__name__, "numpy.fft")
