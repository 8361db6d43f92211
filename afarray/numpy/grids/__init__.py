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
    mask_indices,
    tri,
    tril_indices,
    tril_indices_from,
    triu_indices,
    triu_indices_from,
)
from afarray.numpy.grids.generated import (
    frombuffer,
    fromfile,
    fromfunction,
    fromiter,
    fromstring,
    geomspace,
    logspace,
    vander,
)

__all__ = [
    "diag",
    "diag_indices",
    "diag_indices_from",
    "diagflat",
    "diagonal",
    "fill_diagonal",
    "frombuffer",
    "fromfile",
    "fromfunction",
    "fromiter",
    "fromstring",
    "geomspace",
    "index_exp",
    "indices",
    "ix_",
    "logspace",
    "mask_indices",
    "mgrid",
    "ogrid",
    "ravel_multi_index",
    "s_",
    "tri",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
    "vander",
]
