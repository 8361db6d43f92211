"""Functions that build index grids, diagonals, and arrays from a rule or from raw data."""

from numpy import index_exp, s_

from afarray.numpy.grids.coordinates import (
    indices,
    ix_,
    mgrid,
    ogrid,
    ravel_multi_index,
    unravel_index,
)
from afarray.numpy.grids.diagonals import (
    diag,
    diag_indices,
    diag_indices_from,
    diagflat,
    diagonal,
    fill_diagonal,
    tri,
)

__all__ = [
    "diag",
    "diag_indices",
    "diag_indices_from",
    "diagflat",
    "diagonal",
    "fill_diagonal",
    "index_exp",
    "indices",
    "ix_",
    "mgrid",
    "ogrid",
    "ravel_multi_index",
    "s_",
    "tri",
    "unravel_index",
]
