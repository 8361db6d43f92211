"""Linear algebra with the names and values of `scipy.linalg`.

Each function takes stacks of matrices. `check_finite` acts on concrete values, not under a trace.
The `overwrite` options only give a permission, which immutable arrays never use.
"""

from numpy.linalg import LinAlgError

from afarray.scipy.linalg.decompositions import eigh, eigh_tridiagonal, polar, qr, svd
from afarray.scipy.linalg.elimination import lu, lu_factor, lu_solve
from afarray.scipy.linalg.exponential import expm, expm_frechet
from afarray.scipy.linalg.patterns import (
    block_diag,
    circulant,
    companion,
    convolution_matrix,
    dft,
    fiedler,
    hadamard,
    hankel,
    helmert,
    hilbert,
    invhilbert,
    invpascal,
    leslie,
    pascal,
    toeplitz,
)
from afarray.scipy.linalg.systems import (
    cho_factor,
    cho_solve,
    cholesky,
    det,
    inv,
    solve,
    solve_triangular,
)
from afarray.scipy.linalg.triangular import hessenberg, rsf2csf, schur, solve_sylvester, sqrtm

__all__ = [
    "LinAlgError",
    "block_diag",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "circulant",
    "companion",
    "convolution_matrix",
    "det",
    "dft",
    "eigh",
    "eigh_tridiagonal",
    "expm",
    "expm_frechet",
    "fiedler",
    "hadamard",
    "hankel",
    "helmert",
    "hessenberg",
    "hilbert",
    "inv",
    "invhilbert",
    "invpascal",
    "leslie",
    "lu",
    "lu_factor",
    "lu_solve",
    "pascal",
    "polar",
    "qr",
    "rsf2csf",
    "schur",
    "solve",
    "solve_sylvester",
    "solve_triangular",
    "sqrtm",
    "svd",
    "toeplitz",
]
