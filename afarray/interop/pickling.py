"""Restores pickled arrays."""

from __future__ import annotations

import numpy as np

from afarray.core.array import Array
from afarray.dispatch.active import active_device
from afarray.runtime.operands import host_array
from afarray.runtime.transfer import from_host


def restore_array(values: np.ndarray, weak: bool) -> Array:
    """Put an unpickled array on the active device.

    Stored pickles name this function, so its module, name and parameters are a file format.
    """
    return from_host(host_array(values), active_device(), weak)
