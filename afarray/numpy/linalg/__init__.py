"""Linear algebra, as in `numpy.linalg`, on stacks of matrices in the last two axes.

A singular or indefinite matrix raises `LinAlgError`, or under a trace gives NaN or infinity.
"""

from numpy.linalg import LinAlgError

from afarray.numpy.linalg.factorisations import (
    cholesky,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    svd,
    svdvals,
)
from afarray.numpy.linalg.least_squares import lstsq, matrix_rank, pinv
from afarray.numpy.linalg.norms import cond, matrix_norm, norm, vector_norm
from afarray.numpy.linalg.products import (
    cross,
    diagonal,
    matrix_power,
    multi_dot,
    outer,
    tensordot,
    trace,
)
from afarray.numpy.linalg.systems import det, inv, slogdet, solve, tensorinv, tensorsolve
from afarray.numpy.products.matrices import matmul, matrix_transpose, vecdot

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
