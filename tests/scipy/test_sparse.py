"""`afarray.scipy.sparse` against SciPy."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy import sparse

CLASSES = [f"{form}_{kind}" for form in ("csr", "csc", "coo") for kind in ("array", "matrix")]
CLOSE = {"ulps": 32, "scale": 4}


def thinned(shape, dtype="float64", seed=0):
    return sample(shape, dtype, seed) * (np.random.default_rng(seed + 9).random(shape) < 0.4)


def from_lengths(lengths, dtype="float64", columns=50):
    """Return the parts of a CSR matrix with unsorted and repeated columns."""
    starts = np.append(0, np.cumsum(lengths))
    indices = np.random.default_rng(0).integers(0, columns, starts[-1])
    return sample(starts[-1], dtype), indices, starts


def assert_like(ours, theirs):
    assert sparse.issparse(ours) == scipy.sparse.issparse(theirs)
    if sparse.issparse(ours):
        assert type(ours).__name__[3:] == type(theirs).__name__[3:]
        assert_same(ours.to_scipy().toarray(), ours.toarray(), **CLOSE)
        ours, theirs = ours.toarray(), theirs.toarray()
    assert_same(ours, theirs, **CLOSE)


def operations(a, b, x):
    square = a @ b.T
    return [
        *(a.T, a.tocsr(), a.tocsc(), a.tocoo(), a.astype("complex128"), a.conj(), a.copy()),
        *(
            -a,
            abs(a),
            a + b,
            a - b,
            sum([a, b]),
            a + x,
            x - a,
            a - x,
            2 * a,
            a * 3,
            a / 4,
            a.power(2),
        ),
        *(a.multiply(b), a.multiply(x), a.multiply(x[0]), square, square * square, a * 2 @ x[0]),
        *(a @ x.T, x.T @ a, x[:, 0] @ a, a.dot(x[0]), a.sum(), a.sum(0), a.sum(-1), a.trace()),
        *(a.diagonal(k) for k in (-9, -1, 0, 2)),
    ]


@pytest.mark.parametrize(
    ("name", "dtype"), list(zip(CLASSES, ["f8", "i8", "c16", "f8", "i8", "f8"], strict=True))
)
def test_operations(name, dtype):
    a, b, x = thinned((4, 6), dtype), thinned((4, 6), dtype, 1), sample((4, 6), dtype)
    ours, theirs = (
        operations(kind(a), kind(b), x)
        for kind in (getattr(m, name) for m in (sparse, scipy.sparse))
    )
    for mine, wanted in zip(ours, theirs, strict=True):
        assert_like(mine, wanted)


@pytest.mark.parametrize("name", CLASSES[::2])
def test_every_way_to_construct(name):
    ours, theirs = getattr(sparse, name), getattr(scipy.sparse, name)
    entries = ([1.0, 2, 3, 4], ([2, 0, 2, 1], [1, 3, 1, 0]))
    runs = ([1.0, 2, 3, 9], [1, 0, 1, 0], [0, 2, 2, 3])
    given = [entries, (3, 0), (2, 5), [[0, 1], [2, 0]], scipy.sparse.eye_array(3, k=1)]
    for argument in given + [runs] * (name != "coo_array"):
        made = ours(argument)
        assert_like(made, theirs(argument))
        assert made.nnz == theirs(argument).nnz
        assert_like(pickle.loads(pickle.dumps(made)), theirs(argument))
        assert_like(made @ np.ones(made.shape[1]), theirs(argument) @ np.ones(made.shape[1]))
    assert_like(ours(entries, (4, 4), "float32"), theirs(entries, (4, 4), "float32"))
    assert_like(abs(ours(([1, -3], ([0, 0], [0, 0])))), theirs([[2]]))


def test_builders():
    def build(m):
        a, b = m.csr_array(thinned((3, 3))), m.coo_matrix(thinned((2, 2), seed=3))
        return [
            m.diags([1.0, -2, 1], [-1, 0, 1], shape=(4, 5)),
            m.diags([[1.0, 2, 3], [4, 5]], [0, -1], format="coo"),
            m.diags_array(np.arange(3.0), offsets=2, dtype="float32"),
            *(m.eye(3), m.eye_array(2, 4, k=1, dtype="int32"), m.identity(2, format="csc")),
            *(m.kron(a, b), m.kron(b, np.ones((1, 2))), m.kronsum(a, b), m.block_diag([a, b])),
            *(m.hstack([a, a]), m.vstack([b, b]), m.bmat([[b, None], [None, b]], dtype="float32")),
            m.block_array([[None, b], [a, np.ones((3, 2))]]),
        ]

    for ours, theirs in zip(build(sparse), build(scipy.sparse), strict=True):
        assert_like(ours, theirs)


MALFORMED = [
    (([1.0], [3], [0, 1, 1]), "indices must be from 0 to 2"),
    (([1.0], [-1], [0, 1, 1]), "indices must be from 0 to 2"),
    (([1.0], [2**32], [0, 1, 1]), "indices must be from 0 to 2"),
    (([1.0], [0.5], [0, 1, 1]), "integers"),
    (([1.0], [0], [0, 1]), "3 elements"),
    (([1.0], [0], [1, 1, 1]), "start with 0"),
    (([1.0], [0], [0, 1, 0]), "non-decreasing"),
    (([1.0], [0], [0, 1, 2]), "indptr must be from 0 to 1"),
    (([1.0, 2.0], [0], [0, 1, 1]), "one length"),
    (([1.0], ([2], [0])), "row must be from 0 to 1"),
    (([1.0], ([0], [-1])), "col must be from 0 to 2"),
    (np.ones((3, 2)), "inconsistent shapes"),
    (np.ones((2, 3, 1)), "two axes"),
]


@pytest.mark.parametrize(("argument", "message"), MALFORMED)
def test_malformed_input_raises_even_while_tracing(argument, message, mode):
    with pytest.raises(ValueError, match=message):
        mode(lambda: sparse.csr_array(argument, shape=(2, 3)))()


def test_mistakes():
    a = sparse.eye_array(3)
    for mistake in (lambda: a @ np.ones(2), lambda: a + sparse.eye(2), lambda: a.asformat("lil")):
        with pytest.raises(ValueError, match=r"mismatch|inconsistent|format"):
            mistake()
    with pytest.raises(ValueError, match="does not fit"):
        sparse.diags([[1, 2]], [0], shape=(3, 3))
    with pytest.raises(NotImplementedError, match="scalar"):
        a + 1
    with pytest.raises(TypeError, match="cannot be traced"):
        af.jit(lambda a: a @ a)(a)


def product(data, indices, starts, x):
    return sparse.csr_array((data, indices, starts), shape=(len(starts) - 1, len(x))) @ x


UNEVEN = [0, 3, 29, 0, 0, 32, 1, 2100, 31, 1, 1, 64, 0, 5, 37] + [0, 1] * 12


@pytest.mark.parametrize("lengths", [UNEVEN, [0, 0], [32], [1024, 0], [1000, 24, 33], [1] * 70])
@pytest.mark.parametrize("right", [(50,), (50, 3), (50, 19), (50, 0)])
def test_products_of_uneven_rows(numpy_only, lengths, right, mode):
    parts, x = from_lengths(lengths, "int32"), sample(right, "int64")
    expected = scipy.sparse.csr_array(parts, shape=(len(lengths), 50)) @ x
    assert_same(mode(product)(*parts, x), expected)


def test_products_on_each_backend_stay_in_bounds(backend):
    parts, x = from_lengths(UNEVEN, "float32"), sample(50)
    host, compiled = scipy.sparse.csr_array(parts, dtype="float64"), af.jit(product)
    assert_same(compiled(*parts, x), (host @ x).astype("float32"), ulps=8, scale=50)
    wild = [np.random.default_rng(0).integers(-(2**40), 2**40, part.shape) for part in parts[1:]]
    assert np.isfinite(compiled(parts[0], *wild, x)).all()
    even, x = scipy.sparse.csr_array(thinned((50, 50), "float32")), sample((50, 2))
    results = af.jit(lambda a, x: (a @ x, a.T @ x))(sparse.csr_array(even), x)
    assert_same(results, [even @ x, even.T @ x], ulps=8, scale=8)


def test_a_row_is_accurate_however_long_and_whatever_its_neighbours_hold(numpy_only):
    data = np.concatenate([[1e30, np.nan], np.full(200_000, 0.1), [1e-30]]).astype("float32")
    starts = np.array([0, 1, 2, 200_002, 200_003, 200_003])
    result = product(data, np.zeros(len(data), int), starts, np.ones(1, "float32"))
    assert_same(result, np.array([1e30, np.nan, 20_000, 1e-30, 0], "float32"), ulps=8)
    assert (sparse.csr_array([[0, 2.0], [1, 1]]) @ np.array([np.inf, 1])).tolist() == [2, np.inf]


@pytest.mark.parametrize("lengths", [UNEVEN, [3, 0, 2]])
def test_derivatives_and_batches(numpy_only, lengths, mode):
    (data, indices, starts), xs = from_lengths(lengths), sample((3, 50), "float64")
    host, weights = (
        scipy.sparse.csr_array((data, indices, starts), (len(lengths), 50)),
        sample(len(lengths), "float64"),
    )
    loss = lambda data, indices, starts, x: weights @ product(data, indices, starts, x)
    by_data, by_x = mode(af.grad(loss, (0, 3)))(data, indices, starts, xs[0])
    assert_same(by_data, np.repeat(weights, lengths) * xs[0][indices], **CLOSE)
    assert_same(by_x, host.T @ weights, ulps=64, scale=30)
    batched = mode(af.vmap(product, (None, None, None, 0)))(data, indices, starts, xs)
    assert_same(batched, (host @ xs.T).T, ulps=64, scale=30)


def test_traced_matrices_are_converted_added_and_returned(numpy_only):
    a, b = thinned((4, 6)), thinned((4, 6), seed=1)
    program = lambda a, b: [abs(a + b), a.multiply(b), a.T.tocsr(), sparse.kron(a, b)]
    results = af.jit(program)(sparse.coo_array(a), sparse.csc_array(b))
    for ours, theirs in zip(results, [abs(a + b), a * b, a.T, np.kron(a, b)], strict=True):
        assert_same(ours.toarray(), theirs, **CLOSE)
    squared = af.grad(lambda v: ((d := sparse.diags(v, 1)) @ d.T).sum())
    assert_same(af.jit(squared)(np.array([1.0, 2.0])), [2.0, 4.0])


def test_a_changed_matrix_is_laid_out_again():
    a, x = sparse.eye_array(2), np.ones(2)
    assert (a @ x).tolist() == [1, 1]
    a.data = a.data * 2
    assert (a @ x).tolist() == [2, 2]
    with af.item_assignment():
        a.data[0] = 0
    assert (a @ x).tolist() == [0, 2]
    a.eliminate_zeros()
    assert (a.nnz, (a @ x).tolist()) == (1, [0, 2])


def test_a_loop_of_products_neither_scatters_nor_lays_out_again():
    def steps(a, x):
        return af.lax.fori_loop(0, 9, lambda _, x: a @ x, x)

    a = sparse.csr_array(from_lengths(UNEVEN, columns=len(UNEVEN)))
    dumps = af.explain(steps, a, xp.ones(len(UNEVEN))).dumps
    inside = str(dumps).split("# ")[1].partition("repeat")[2]
    assert "gather" in inside and "scatter" not in inside


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_large_product_under_every_transformation(real_backend, dtype):
    theirs = scipy.sparse.random(700, 300, 0.2, "csr", dtype, rng=0)
    x, y = sample(300, dtype), sample(700, dtype)

    def product(data, x):
        return sparse.csr_array((data, theirs.indices, theirs.indptr), shape=theirs.shape) @ x

    def program(data, x, y):
        (transposed,) = af.linear_transpose(lambda x: product(data, x), x)(y)
        stacked = af.vmap(product, (None, 0))(data, xp.stack([x, 2 * x]))
        return stacked, transposed, *af.vjp(product, data, x)[1](y)

    rows = theirs.tocoo().row
    expected = np.stack([theirs @ x, theirs @ (2 * x)]), y @ theirs, y[rows] * x[theirs.indices]
    for pair in zip(af.jit(program)(theirs.data, x, y), [*expected, y @ theirs], strict=True):
        assert_same(*pair, ulps=16, scale=10)
    dense = sample((300, 37), dtype)
    assert_same(af.jit(product)(theirs.data, dense), theirs @ dense, ulps=16, scale=10)


def test_scaling_by_a_vector_makes_no_dense_matrix(numpy_only):
    size = 2**20
    scaled = sparse.eye(size, format="csr").multiply(np.arange(size, dtype=float))
    assert_same(scaled.data, np.arange(size, dtype=float))
    with pytest.raises(ValueError, match="inconsistent shapes"):
        sparse.eye(3).multiply(np.ones((2, 3, 3)))
