"""Indexing, `.at` and item assignment."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp
from afarray.numpy.indexing import bounds, layout, selection

UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "min": np.minimum,
    "max": np.maximum,
}


def updated(x, index, op, values):
    """`x.at[index].<op>(values)`, for NumPy arrays too."""
    if isinstance(x, af.Array):
        return getattr(x.at[index], op)(values)
    result = np.array(x)
    if op == "set":
        result[index] = values
    else:
        UFUNCS[op].at(result, index, np.broadcast_to(values, x[index].shape).astype(x.dtype))
    return result


def random_index(random, shape):
    """Return an index of every kind of entry, now and then one that is out of range."""
    entries, axis = [], 0
    while axis < len(shape) and random.random() < 0.9:
        extent, kind = shape[axis], random.integers(9)
        reach = extent + (random.random() < 0.03 or not extent)
        bound = lambda extent=extent: random.choice([None, *range(-extent - 1, extent + 2)])
        if kind == 0:
            entries.append([None, None, True, np.False_][random.integers(4)])
        elif kind == 1 and not any(entry is ... for entry in entries):
            entries.append(...)
            axis += random.integers(2)
        elif kind == 2:
            rank = random.integers(1, 3)
            entries.append(random.random(shape[axis : axis + rank]) < 0.6)
            axis += rank
        else:
            if kind == 3:
                entries.append(int(random.integers(-reach, reach)))
            elif kind < 6:
                size = [(), (1,), (2,), (2,), (3, 1), (0,)][random.integers(6)]
                entries.append(np.asarray(random.integers(-reach, reach, size), "int8"))
            else:
                entries.append(slice(bound(), bound(), random.choice([None, 1, 2, -1, -2])))
            axis += 1
    return tuple(entries)


def on_device(index):
    return tuple(xp.asarray(x) if isinstance(x, np.ndarray) else x for x in index)


@pytest.fixture(params=["by rows", "by elements"])
def either_scatter(request, monkeypatch):
    if request.param == "by elements":
        monkeypatch.setattr(selection.Selection, "is_sparse", lambda self: True)


@pytest.mark.parametrize("shape", [(), (5,), (3, 4), (2, 0, 3), (3, 1, 4), (3, 4, 2, 3)])
def test_random_indices_read_and_write_as_in_numpy(either_scatter, shape):
    random, host = np.random.default_rng(0), sample(shape, "int32")
    x = xp.asarray(host)
    for trial in range(400 if shape else 1):
        index = random_index(random, shape)
        ours = on_device(index) if trial % 2 else index
        try:
            expected = host[index]
        except IndexError:
            for attempt in (x.at[ours].get, lambda ours=ours: x.at[ours].set(np.int32([1, 2]))):
                with pytest.raises(IndexError):
                    attempt()
            continue
        assert_same(x[ours], expected, label=str(index))
        for values in (7, sample(expected.shape, "int32"), sample(expected.shape[-1:], "int8")):
            for op in ("set", "add"):
                result = updated(x, ours, op, values)
                assert_same(result, updated(host, index, op, values), label=str(index))


def test_mixed_indices_in_kernels(backend, either_scatter):
    def program(xp, x, rows, columns, i):
        return (
            x[rows, ::-1, columns],
            x[None, 1:, rows[:, None], columns],
            x[i, ..., -i],
            x[np.array([True, False, True]), 2],
            updated(x, (slice(None, None, -2), rows), "add", 1.5),
            updated(x, (i, slice(1, None, 2)), "set", x[0, :2]),
            updated(x, (x[:, :, 0] > 0, 1), "multiply", 2),
        )

    inputs = sample((3, 4, 5)), np.int8([2, -1, 0]), np.uint64([4, 0, 1]), 1
    check(program, *inputs, mode=af.jit)


@pytest.mark.parametrize("index", [np.s_[:, [5, 2, 5]], np.s_[1:-1, [7]], np.s_[[3, 9], 1:]])
def test_a_few_rows_or_columns_are_written_with_no_copy_of_the_array(backend, index):
    x = sample((300, 400), "int32")
    program = af.jit(lambda x: x.at[index].add(1), donate_argnums=0)
    report = af.explain(program, xp.asarray(x))
    assert not report.copies and all(buffer.size < 1000 for buffer in report.buffers)
    assert_same(program(xp.asarray(x)), updated(x, index, "add", 1))


def test_updates_that_read_their_own_target(backend):
    def program(xp, x, order):
        x = x + 1  # a buffer of the program's own, which may be updated in place
        x = updated(x, slice(1, None), "set", x[:-1] * 2)
        x = updated(x, slice(None, None, -1), "add", x)
        x = updated(x, order, "set", x)
        return updated(x, x % 50, "add", x), x

    order = np.random.default_rng(0).permutation(50)
    check(program, sample(50, "int64"), order, mode=af.jit)


def test_masks_and_checks_op_by_op(backend):
    x = sample((4, 5))
    check(lambda xp, x: (x[x > 0], updated(x, x > 0, "set", -x[x > 0])), x)
    with pytest.raises(IndexError, match="index 4 is out of bounds for axis 0 with size 4"):
        xp.asarray(x)[xp.asarray([0, 4])]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["set", *UFUNCS])
def test_every_update_of_every_dtype(op, dtype):
    kind = np.dtype(dtype).kind
    x, values = sample((6, 2), dtype), sample((4, 2), dtype, seed=1)
    if op == "power":
        x, values = (
            abs(array).astype(dtype) for array in (x, values % 3 if kind in "iu" else values)
        )
    for index in (np.array([1, 4, 1, -2]), slice(1, 5)):
        if op == "subtract" and kind == "b":
            with pytest.raises(TypeError):
                updated(xp.asarray(x), index, op, values)
            continue
        start = x.astype((x / x.dtype.type(1)).dtype) if op == "divide" else x
        with np.errstate(all="ignore"):
            expected = updated(start, index, op, values)
        assert_same(updated(xp.asarray(x), index, op, values), expected, ulps=8)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex64"])
def test_scatter_with_repeated_indices(backend, dtype):
    def program(xp, x, positions, values, signs):
        results = [updated(x, positions, op, values) for op in ("set", "add", "min", "max")]
        return *results, updated(x, positions, "multiply", signs)

    positions = np.random.default_rng(0).integers(-7, 6, 600)
    values = sample((600, 3), "int8").astype(dtype)
    signs = np.where(sample((600, 3), "bool"), 1, -1).astype(dtype)
    check(program, sample((7, 3), "int8").astype(dtype), positions, values, signs, mode=af.jit)


def test_traced_reads_clamp_and_writes_drop(backend):
    @af.jit
    def program(x, i, positions):
        return x[i], x.at[i].set(9), x[positions], x.at[positions].add(10)

    results = program(xp.arange(4), 7, xp.asarray([-9, -1, 2**40]))
    assert [x.tolist() for x in results] == [3, [0, 1, 2, 3], [0, 3, 3], [0, 1, 2, 13]]


@pytest.mark.parametrize("index", [4, -5, [0, 4], np.array([-5]), np.uint64([2**64 - 1]), 2**70])
def test_known_indices_are_checked(mode, index):
    for form in (index, index if isinstance(index, int) else xp.asarray(index)):
        for function in (lambda x, i=form: x[i], lambda x, i=form: x.at[i].set(0)):
            with pytest.raises(IndexError, match="out of bounds"):
                mode(function)(xp.arange(4))


def test_modes(mode):
    @mode
    def program(x, i):
        return (
            x.at[i].get(mode="clip"),
            x.at[i].get(mode="fill", fill_value=-7),
            x.at[i].get(mode="fill", fill_value=-7, wrap_negative_indices=False),
            x.at[9].get(mode="fill"),
            x.at[i].add(10, mode="clip"),
            x.at[i].set(10, mode="drop", unique_indices=True, indices_are_sorted=True),
            x.at[9].set(10, mode="clip"),
            x.at[9].set(10, mode="drop"),
            x.at[-1].set(10, mode="promise_in_bounds"),
        )

    assert [x.tolist() for x in program(xp.arange(3), xp.asarray([-9, -2, 5]))] == [
        [0, 1, 2],
        [-7, 1, -7],
        [-7, -7, -7],
        -(2**63),
        [10, 11, 12],
        [0, 10, 2],
        [0, 1, 10],
        [0, 1, 2],
        [0, 1, 10],
    ]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x[1.0], IndexError, "only integers"),
        (lambda x: x["a"], IndexError, "only integers"),
        (lambda x: x[x / 2], IndexError, "integer"),
        (lambda x: x[0, 0], IndexError, "too many"),
        (lambda x: x[..., ...], IndexError, "single ellipsis"),
        (lambda x: x[[True]], IndexError, "did not match"),
        (lambda x: x[::0], ValueError, "zero"),
        (lambda x: x[x > 1], TypeError, "xp.where"),
        (lambda x: x[x[0] : 2], TypeError, "lax.dynamic_slice"),
        (lambda x: x.at[:2].set(x), ValueError, "broadcast"),
        (lambda x: x.at[0].add(0.5), TypeError, "cast"),
        (lambda x: x.at[0].set(1j), TypeError, "cast"),
        (lambda x: x.at[0].set(2**70), OverflowError, None),
        (lambda x: x.at[0].get(mode="wrap"), ValueError, "mode"),
        (lambda x: x.at[0].get(fill_value=1), ValueError, "mode='fill'"),
        (lambda x: x.at[0].set(1, fill_value=1), TypeError, "fill_value"),
    ],
)
def test_errors(function, error, message):
    with pytest.raises(error, match=message):
        af.jit(function)(xp.arange(4))


def test_the_same_positions_are_searched_for_their_extremes_once(backend, monkeypatch):
    searches, search = [], bounds._extremes
    monkeypatch.setattr(bounds, "_extremes", lambda x: searches.append(1) or search(x))
    x, rows = xp.arange(5), xp.asarray([[0, 4, -1], [0, 5, 1]])
    first = rows[0]
    assert [x[first].tolist() for _ in range(3)] == [[0, 4, 4]] * 3 and len(searches) == 1
    with pytest.raises(IndexError, match="index 4"):
        x[:4][first]
    for other in (rows[1], af.jit(lambda x: x + 1, donate_argnums=0)(first)):
        with pytest.raises(IndexError, match="index 5"):
            x[other]


@pytest.mark.parametrize("step", [2, 20])
def test_the_same_mask_is_counted_once(backend, monkeypatch, step):
    counts = []
    monkeypatch.setattr(layout, "count_nonzero", lambda x: counts.append(1) or xp.count_nonzero(x))
    x = xp.arange(100)
    mask = x % step == 0
    for function in (af.jit(lambda x: x[mask]), lambda x: x[mask], lambda x: x[None][:, mask][0]):
        assert function(x).tolist() == list(range(0, 100, step))
    assert len(counts) == 1
    assert x[mask.at[1].set(True)][:2].tolist() == [0, 1]


def test_an_index_of_another_backend_is_refused(need):
    x = xp.arange(3)
    for index in (1, [1], [True, False, True]):
        with pytest.raises(af.BackendMismatchError):
            x[xp.asarray(index, device=need("opencl"))]


@pytest.mark.parametrize("op", ["set", *UFUNCS])
@pytest.mark.parametrize("index", [np.s_[[2, 0, 2], 1:], np.s_[::-1, :2], np.s_[[True] * 3, :2]])
def test_derivatives_of_updates(op, index):
    def total(x, values):
        return (updated(x, index, op, values) ** 2).sum()

    inputs = [
        abs(sample(shape, "float64", seed)) + 0.5 for seed, shape in enumerate([(3, 3), (3, 2)])
    ]
    steps = [sample(x.shape, "float64", 5) for x in inputs]
    ends = [total(*(x + h * d for x, d in zip(inputs, steps, strict=True))) for h in (1e-6, -1e-6)]
    gradients = af.grad(total, (0, 1))(*map(xp.asarray, inputs))
    slope = sum(float((g * d).sum()) for g, d in zip(gradients, steps, strict=True))
    assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6)


def test_a_computed_mask_is_known_under_grad():
    assert af.grad(lambda x: x[x > 0].sum())(xp.asarray([-1.0, 2.0])).tolist() == [0, 1]


def test_batched_indices(mode):
    def program(x, i):
        return x[i], x[:, i], updated(x, i, "add", 2), updated(x, (0, i), "set", 2)

    x = sample((4, 3, 3))
    for i in (np.array([0, -1, 2, 1]), np.array([[0, 0], [1, -1], [2, 0], [1, 1]])):
        expected = zip(*map(program, x, i), strict=True)
        results = mode(af.vmap(program))(xp.asarray(x), xp.asarray(i))
        for ours, theirs in zip(results, expected, strict=True):
            assert_same(ours, np.stack(theirs), ulps=1)


def test_positions_and_starts_share_a_plan():
    x = xp.arange(50.0)
    step = lambda i: (x[i], x[-i], x[i : i + 3], x.at[i].set(i / 2))
    step(1)
    before = len(x.device._plans)
    for i in range(2, 40):
        step(i)
    assert len(x.device._plans) == before


def test_item_assignment_moves_one_object(mode):
    @mode
    def program(x):
        same, earlier, total = x, x[:], x
        fresh = xp.asarray([0, 0])
        with af.item_assignment():
            total += 1
            x[0] = 7
            x[-1] *= 10
            fresh[1] = x[0]
        return same, earlier, total, fresh

    results = [x.tolist() for x in program(xp.arange(3))]
    assert results == [[7, 1, 20], [0, 1, 2], [1, 2, 3], [0, 7]]


def test_item_assignment_is_for_one_block_of_one_thread():
    x, refused = xp.arange(3), []

    def assign():
        with pytest.raises(TypeError, match=r"x\.at\[i\]\.set\(v\)"):
            x[0] = 1
        refused.append(True)

    with af.item_assignment():
        thread = threading.Thread(target=assign)
        thread.start()
        thread.join()
    assign()
    assert len(refused) == 2


def test_apply_runs_once_for_each_mention(backend, mode):
    values, index = np.arange(1.0, 6.0), np.array([0, 3, 3, -1, 3])
    update = mode(lambda x, index: x.at[index].apply(xp.square))
    actual = update(xp.asarray(values), xp.asarray(index))
    np.square.at(values, index)
    assert_same(actual, values)


def test_apply_checks_indices_as_other_updates_do():
    x = xp.arange(3)
    with pytest.raises(IndexError):
        x.at[3].apply(xp.negative)
    assert x.at[xp.asarray([1, 7])].apply(xp.negative, mode="drop").tolist() == [0, -1, 2]
    assert x.at[:0].apply(xp.negative).tolist() == [0, 1, 2]


def test_mul_is_multiply():
    assert xp.ones(2).at[xp.asarray([0, 0])].mul(3).tolist() == [9, 1]


@pytest.mark.parametrize(
    "statement",
    [
        "x[0][1] = 5",
        "x[1, :, :].flat[::3] += 1",
        "x.T[0][::-1][0] = 5",
        "x.reshape(-1)[3] = x.ravel()[5]",
        "xp.reshape(x[1], (-1,))[::3] += 1",
        "for row in x: row[0, 0] = 7",
        "row = x[0]; x[0, 1] = 5; row[0] = 6",
        "x[[0]][0] = 5; x.flatten()[0] = 5; x.copy()[0] = 5",
    ],
)
def test_a_write_to_a_slice_reaches_its_array_where_numpys_would(statement):
    expected = np.arange(8).reshape(2, 2, 2)
    x = xp.asarray(expected)
    exec(statement, {"x": expected, "xp": np})
    with af.item_assignment():
        exec(statement, {"x": x, "xp": xp})
    assert_same(x, expected)


def test_threads_lose_no_assignment():
    x = xp.zeros((4, 100), int)

    def fill(row):
        with af.use_backend("cpu"), af.item_assignment():
            for column in range(100):
                x[row, column] = 1

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fill, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert int(x.sum()) == 400
