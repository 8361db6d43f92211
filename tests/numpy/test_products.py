"""einsum and the products of vectors and matrices, against NumPy."""

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp

SUMS = [
    ("", [()]),
    ("i", [(3,)]),
    ("ba", [(2, 3)]),
    ("aB", [(2, 3)]),
    ("ii", [(3, 3)]),
    ("iji->ji", [(3, 2, 3)]),
    ("iii->i", [(3, 3, 3)]),
    ("ij->", [(2, 3)]),
    ("i,i", [(4,), (4,)]),
    ("i,j", [(2,), (3,)]),
    (",ij", [(), (2, 3)]),
    (" ij, jk -> ki ", [(2, 3), (3, 4)]),
    ("ij,ij->ij", [(2, 1), (1, 3)]),
    ("ij,jk", [(2, 1), (3, 4)]),
    ("ij,jk", [(2, 0), (0, 4)]),
    ("ij,jk", [(0, 3), (3, 4)]),
    ("bhqd,bhkd->bqhk", [(2, 3, 4, 2), (2, 3, 5, 2)]),
    ("...ij,...jk", [(2, 1, 2, 3), (4, 3, 2)]),
    ("i...j,j...->...i", [(2, 3, 4), (4,)]),
    ("...ii->...i", [(2, 3, 3)]),
    ("ab,cd->a", [(2, 3), (2, 2)]),
    ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 2)]),
    ("i,i,i->", [(3,), (3,), (3,)]),
    ("ab,bc,cd,de,ef,fa", [(2, 2)] * 6),
]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float32", "complex128"])
@pytest.mark.parametrize(("subscripts", "shapes"), SUMS, ids=str)
def test_einsum(subscripts, shapes, dtype):
    arrays = [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    expected = np.einsum(subscripts, *arrays)
    for optimize in ("auto", False, "greedy"):
        assert_same(xp.einsum(subscripts, *arrays, optimize=optimize), expected, ulps=16, scale=16)


def test_einsum_with_lists_of_labels_and_dtypes():
    def program(xp, a, b):
        return [
            xp.einsum(a, [0, 30], b, [30, 2]),
            xp.einsum(a, [..., 1], b, [1, 2], [2, ...]),
            xp.einsum(a, [27, 1]),
            xp.einsum("ij,jk", a, b, dtype="f8"),
            xp.einsum("ij->i", a, dtype="u1", casting="unsafe"),
        ]

    check(program, sample((2, 3), "int8"), sample((3, 4), "uint8"))


def test_einsum_path_finds_the_cheap_order():
    arrays = sample((20, 20), "int64"), sample((20, 20), "int64", 1), sample(20, "int64")
    path, report = xp.einsum_path("ij,jk,k", *map(xp.asarray, arrays))
    assert path == ["einsum_path", (1, 2), (0, 1)]
    assert "Optimized FLOP count" in report
    for optimize in (path, [(0, 2), (0, 1)]):
        assert_same(xp.einsum("ij,jk,k", *arrays, optimize=optimize), np.einsum("ij,jk,k", *arrays))


def products(xp, a, v):
    return [
        [xp.vecdot(a, v), xp.vecdot(a, a, axis=0), xp.linalg.vecdot(v, v), xp.vdot(a, a[::-1])],
        [xp.matvec(a, v), xp.matvec(a[0], a), xp.vecmat(v, a.mT), xp.vecmat(a, a[0].T)],
        [xp.inner(a, a), xp.inner(v[0], a), xp.kron(a, v), xp.kron(a[0], a[1].T), xp.kron(v[0], v)],
        [xp.trace(a), xp.trace(a, 1, 2, 1), xp.linalg.trace(a, offset=-1), xp.linalg.outer(v, v)],
        [xp.linalg.diagonal(a, offset=offset) for offset in (-5, -2, 0, 1, 3)],
        [xp.linalg.tensordot(a, a.T, axes=1), xp.vecdot(a[..., :0], v[:0]), xp.kron(a[:0], v)],
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("other", ["bool", "int8", "float32"])
def test_products(dtype, other):
    check(products, sample((2, 4, 3), dtype), sample(3, other, 1), ulps=4, scale=8)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_cross(dtype):
    def program(xp, a, b):
        return xp.cross(a, b), xp.cross(a, b.T, -1, 0, 0), xp.linalg.cross(a.mT, b.T, axis=-2)

    check(program, sample((2, 1, 3), dtype), sample((4, 3), dtype, 1), ulps=2, scale=8)


def test_cross_of_plane_vectors():
    assert xp.cross([1, 2], [4, 5]).tolist() == -3
    assert xp.cross([1, 2], [4, 5, 6]).tolist() == [12, -6, -3]
    assert xp.cross([4, 5, 6], [1, 2]).tolist() == [-12, 6, 3]


A = np.ones((2, 3))
MISTAKES = {
    "too few labels": lambda m: m.einsum("i", A),
    "too many labels": lambda m: m.einsum("ijk...", A),
    "operand count": lambda m: m.einsum("ij,jk", A),
    "no operand": lambda m: m.einsum("ij"),
    "digit": lambda m: m.einsum("i1", A),
    "two dots": lambda m: m.einsum("i..", A),
    "unknown output": lambda m: m.einsum("ij->k", A),
    "repeated output": lambda m: m.einsum("ij->ii", A),
    "lost ellipsis": lambda m: m.einsum("i...->i", A),
    "oblong diagonal": lambda m: m.einsum("ii", A[:1]),
    "sizes": lambda m: m.einsum("ij,jk", A, A),
    "label range": lambda m: m.einsum(A, [0, 52]),
    "cast": lambda m: m.einsum("ij,ij", A, A, dtype="f4"),
    "vecdot": lambda m: m.vecdot(A, A[:, :1]),
    "vecdot scalar": lambda m: m.vecdot(A, 1.0),
    "matvec": lambda m: m.matvec(A[0], A[0]),
    "vecmat": lambda m: m.vecmat(A[0], A),
    "vdot": lambda m: m.vdot(A, A[0]),
    "inner": lambda m: m.inner(A, A.T),
    "cross": lambda m: m.cross(np.ones(4), np.ones(4)),
    "trace": lambda m: m.trace(A[0]),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_what_numpy_raises(name):
    with pytest.raises((TypeError, ValueError)) as expected:
        MISTAKES[name](np)
    with pytest.raises(expected.type):
        MISTAKES[name](xp)


def test_on_each_backend(backend):
    def program(xp, a, v):
        sums = xp.einsum("bij,bkj,k->ib", a, a, a[0, :, 0]), xp.einsum("iij->j", a[:, :2])
        return products(xp, a, v), xp.cross(a, v), sums

    check(program, sample((2, 4, 3)), sample(3, seed=1), mode=af.jit, ulps=8, scale=8)
