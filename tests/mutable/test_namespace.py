"""NumPy's functions, scalars and random numbers, and what other libraries make of the arrays."""

import io
import json
import math
import pickle

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.mutable as mp
from afarray.core.errors import TracerError
from afarray.core.pytree import flatten
from afarray.mutable import views

# Each is run on a float matrix `a`, a float vector `v` and an integer vector `n`. All four, and
# `r` if it is set, must end up as in NumPy, or the same error must be raised.
STATEMENTS = """
r = np.sum(a, 0), a.mean(axis=1, keepdims=True), np.std(a, ddof=1), a.argmax(), np.any(a > 0)
r = a @ a.T, np.dot(a, v), v.dot(v), np.einsum('ij,j->i', a, v), np.outer(v, n), np.kron(v, v)
r = np.linalg.norm(a, axis=1), np.linalg.solve(a.T @ a + np.eye(4), v), np.linalg.slogdet(a[:, :3])
r = np.fft.ifft2(np.fft.fft2(a)).real, np.fft.rfftfreq(8), np.fft.fftshift(v)
r = np.where(a > 0, a, 0), np.where(n), np.clip(a, 0, 1), np.select([v > 0], [v], 3)
r = np.concatenate([a, a]), np.vstack((a, v)), np.r_[v, 1, n], np.c_[v, n], np.mgrid[:2, :3]
r = np.r_[0:1:3j, v, 2:4], np.r_['0,2', v, n], np.c_[a, a[:, 0]], np.r_[v.astype('f4'), 1.5]
r = np.arange(2, 20, 3), np.eye(3, 4, 1), np.tri(3), np.indices((2, 4)), np.repeat(v, 2)
r = np.array([v, v * 2]), np.array([a.sum(), 1]), np.meshgrid(v, n), np.pad(a, 1), np.tile(v, 2)
r = np.unique(n, return_counts=True), np.bincount(n), np.histogram(v, 3), np.argsort(v)
r = np.add.reduce(a), np.multiply.accumulate(v), np.subtract.outer(v, v), divmod(n, 2)
r = np.add(n, n, dtype='f4'), np.full((2, 2), 7), np.zeros(3, int), np.ones_like(a, order='F')
r = 2 - a, a ** 2, 2 ** n, -n, ~n, abs(v), n // 2, n << 1, np.float32(2) * n, numpy.ones(4) + v
r = np.shape(a), np.ndim(v), np.result_type(a, n), np.iscomplexobj(a), len(a), 2 in n, a.item(1)
r = a[n % 3, n], a[:, n], a[a > 0], v[n.argmax()], a[True], a[np.ix_([0, 1], n)], list(v)
r = np.nextafter(a, 9), np.spacing(v), np.trim_zeros(n), np.require(a), np.nanmedian(a)
r = np.apply_along_axis(lambda row: row[0] if row[1] > 0 else 1.0, 1, a), np.vectorize(max)(v, 0)
r = np.shares_memory(a, a[0]), np.shares_memory(a, a + 0), a.T.flags.f_contiguous, a[::2].strides
r = repr(a), str(n), f'{a.sum():.3f}', repr(n.sum()), np.array2string(v), [0] * n[1], v == 'a'
np.multiply(a, 2, out=a); np.sin(v, v); np.cumsum(n, out=n); np.clip(a, 0, 1, out=a)
np.sqrt(a, out=a, where=a > 0); np.dot(a.T, a[:, 0].copy(), out=v); a.sum(0, out=v)
np.add.at(v, n, 1); np.maximum.at(a, (n % 3, n), v); np.negative.at(n, [0, 0, 1])
np.copyto(a, v, where=a > 0); np.put(v, [0, -1], 9); np.putmask(n, n > 1, [7, 8])
np.place(v, v > 0, [1, 2]); np.put_along_axis(a, n[None] % 3, 0, 0); np.fill_diagonal(a, v[:3])
a.sort(0); v[::-1].sort(); n.fill(2.7); a.flat[::5] = n[:3]; v.put(1, 5); np.nan_to_num(a, False)
a[1:] += a[:-1]; v[1:] = v[:-1]; n[n] += 1; a[[0, 1]] = a[[1, 0]]; a[0], a[2] = a[2], a[0]
n[:] = v * 3; v[n > 0] = [5]; a[a < 0] *= -1; a[0] = [1, v[0], a.sum(), 4]; a[1] = np.ones((1, 4))
m = a > 0; a[m] = np.sin(a[m]) ** 2 + a[a > 0]; v[n > 0] *= -1; n[n > 0] //= 2; a[m] = a[~~m] * v[0]
m = v > 0; r = a.T[m] - v[:3], a.T[m, :].mean(0), a.T[m].sum(1), np.sum(n[m]), n[m].mean() + v[m]
r = v[n > 0]; v[:] = 0; r += n[n > 0]; part = r[1:]; part += 1; r.reshape(1, 3)[0, 0] = 5; r *= 2
r = 2 ** n[n > 0], n[n > 0] ** (n - 1)[n > 0], n[n < 2] - v[n > 0], a.T[n > 0] * v[n > 0]
n[n > 0] = v[n < 2] * 9; v[n > 0] = v[n > 0][::-1]; a[a > 0] = a[a > 0].max()
r = [a, v, (n, 1)]; np.random.seed(0); np.random.shuffle(r); np.random.default_rng(n).shuffle(r)
r = a.astype('>f4').tobytes(), np.array(v, np.dtype('>f8')).tobytes(), np.ones(8, '>i2').tobytes()
r = np.copy(a.T, 'C').strides, np.ones_like(a.T, order='C').strides, np.abs(a, order='F').strides
r = np.linalg.eigvals(np.diag(v) + 1), a.view(np.ndarray), np.modf(v, a[0])
r = np.add(v, 3.0, casting='equiv')
r = np.polynomial.polynomial.polyval(v, a), np.emath.sqrt(v), np.testing.assert_equal(a, a + 0)
r = np.lib.stride_tricks.sliding_window_view(a, (2, 2)); a += 1; r = r, r.max((2, 3))
r = np.lib.stride_tricks.as_strided(a, (3,), (40,)); r += 1
r = type('A', (), {'f': np.tanh, 'g': np.random.default_rng(0).normal})(); r = r.f(a), r.g(v)
r = repr(np.ma.asarray(a)), np.random.default_rng(0).permuted(v, out=v) is v
r = type(np.r_['r', v]).__name__
r = {np.sum: 1}[numpy.sum], numpy.add == np.add, np.add == np.subtract, repr(np.add)
n[n > 0] += 0.5
v[n > 0] = v[n > 1][:0]
v[n > 0] + v[n < 1000]
r = a[0, :3]; r.strides = 40; r += 1; n.dtype = 'u4'; n[1] = 1; n = n + 0
a.shape = 2, 6; v.resize(6); r = np.ndarray((2, 3), int).shape
host = r = numpy.zeros(4); host += v; assert type(host) is numpy.ndarray
r = v.astype('f4'); r *= a[0]; r @= np.eye(4, dtype='f4')
n += 0.5
n /= 2
v += a
v += a[:1]
v + a.T
v[:] = a
n[0] = float('nan')
v[0] = 1j
v[4] = 1
a[n + 3]
a.T.shape = -1
np.copyto(n, v)
np.sum(a, 2)
bool(a)
hash(a)
np.linalg.inv(a[:, :3] * 0)
v.flags.writeable = False; v[1:][0] = 1
with np.errstate(divide='raise'): 1 / (a * 0)
"""


@pytest.mark.filterwarnings("ignore:Setting the:DeprecationWarning")  # shape, strides or dtype
@pytest.mark.filterwarnings("ignore:the matrix subclass:PendingDeprecationWarning")
@pytest.mark.parametrize("statement", STATEMENTS.strip().splitlines())
def test_a_statement_does_what_it_does_in_numpy(placement, statement):
    outcomes = []
    for library in (mp, np):
        inputs = {"a": sample((3, 4), "f8"), "v": sample(4, "f8", 1), "n": np.array([0, 3, 1, 1])}
        names = {name: library.array(x) + 0 for name, x in inputs.items()}
        try:
            exec(statement, {"np": library, "numpy": np}, names)
        except (TypeError, ValueError, IndexError, AttributeError, FloatingPointError) as error:
            names["r"] = str(error) if "unhashable" not in str(error) else "", repr(type(error))
            assert ";" not in statement or "writeable" in statement
            assert not statement.startswith("r =")
        outcomes.append(flatten({name: names.get(name) for name in "avnr"})[0])
    for ours, theirs in zip(*outcomes, strict=True):
        assert isinstance(ours, mp.ndarray if isinstance(theirs, np.ndarray) else type(theirs)) or (
            type(theirs) in (bool, int)
        )
        if np.ndim(theirs) or isinstance(theirs, float):
            assert_same(ours, theirs, ulps=32, scale=1)
        else:
            assert ours == theirs


def test_every_public_name_is_there():
    for ours, theirs in (
        (mp, np),
        (mp.linalg, np.linalg),
        (mp.fft, np.fft),
        (mp.random, np.random),
    ):
        assert ours.__all__ == theirs.__all__
        for name in set(theirs.__all__) - {"core", "f2py", "testing"}:
            assert callable(getattr(ours, name)) == callable(getattr(theirs, name)), name
    missing = {name for name in dir(np.ndarray) if name[0] != "_"} - set(dir(mp.ndarray))
    assert missing <= {"itemset", "newbyteorder", "ptp", "tostring"}  # which only raise
    assert pickle.loads(pickle.dumps(mp.sin)) is mp.sin and mp.add.nin == 2


def test_what_no_device_holds_is_numpys_own():
    class Tagged(mp.ndarray):
        pass

    x = mp.arange(3)
    for value in (mp.array(["a"]), x.astype(object), mp.zeros(2, "f4,i4"), mp.ma.array(x)):
        assert isinstance(value, np.ndarray) and isinstance(value, mp.ndarray)
    x.view(Tagged)[0] = 5
    assert x[0] == 5 and mp.array(["a", "b", "c"])[x > 1].tolist() == ["a", "c"]


def test_a_reduction_works_as_a_scalar(real_backend, on_device):
    x = mp.arange(4, dtype="f4")
    total, count = x.sum(), (x > 0).sum()
    if not real_backend.capabilities.host_memory:
        assert type(total) is views.scalar
    assert_is_scalar(total, count)


def test_a_scalar_that_waits_works_too(monkeypatch, on_device):
    monkeypatch.setattr(af.devices()[0], "capabilities", af.backend_api.Capabilities(is_cpu=True))
    x = mp.arange(4, dtype="f4")
    total, count = x.sum(), (x > 0).sum()
    assert type(total) is views.scalar
    assert_is_scalar(total, count)


def assert_is_scalar(total, count):
    same = total
    same += 1
    assert (total, same, -total, round(total), math.sqrt(count + 1)) == (6, 7, -6, 6, 2)
    assert {total: 1}[6] and [0] * count == [0, 0, 0] and list(range(count)) == [0, 1, 2]
    assert isinstance(total, np.floating) and not isinstance(total, mp.ndarray)
    assert mp.isscalar(total) and total.is_integer() and total.item() == 6
    assert (repr(total), f"{total:.1f} {count}") == ("np.float32(6.0)", "6.0 3")
    assert mp.zeros(count).shape == (3,) and mp.array([total, count]).tolist() == [6, 3]
    assert type(pickle.loads(pickle.dumps(total))) is np.float32
    with pytest.raises(TypeError):
        total[...] = 1


def test_a_seed_gives_numpys_numbers(placement):
    def draw(np):
        np.random.seed(1)
        new, old, deck = np.random.default_rng(2), np.random.RandomState(3), np.arange(9) * 2
        np.random.shuffle(deck)
        new.shuffle(deck[2:])
        drawn = [np.random.randn(3), new.choice(deck, 4, p=deck / 72), old.randn(3), deck]
        new, old = pickle.loads(pickle.dumps((new, old)))
        return [*drawn, new.spawn(1)[0].normal(deck), old.randn(3), old.permutation(deck)]

    for ours, theirs in zip(draw(mp), draw(np), strict=True):
        assert type(ours) is mp.ndarray
        assert_same(ours, theirs)


def test_files(placement, tmp_path):
    x = mp.arange(12.0).reshape(3, 4) / 2
    for saver in (mp, np):
        saver.save(tmp_path / "x.npy", x.T)
        saver.savetxt(tmp_path / "x.txt", x)
        loaded = [mp.load(tmp_path / "x.npy").T, mp.loadtxt(tmp_path / "x.txt")]
        for other in (*loaded, mp.genfromtxt(tmp_path / "x.txt")):
            other += 1
            assert type(other) is mp.ndarray and (other == x + 1).all()
    assert json.dumps([x.sum(), x[0].tolist()]) == "[33.0, [0.0, 0.5, 1.0, 1.5]]"


def test_other_libraries_take_the_arrays(placement, peer):
    pandas, figures = peer("pandas"), peer("matplotlib.figure")
    from PIL import Image
    from scipy import integrate, interpolate, ndimage, signal, sparse, special

    x = mp.arange(12.0).reshape(3, 4) + 1
    host = np.array(x)
    for use in (
        lambda x: signal.sosfilt(signal.butter(2, 0.3, output="sos"), x),
        lambda x: (ndimage.gaussian_filter(x, 1, output=(y := x * 0)), y)[1],
        lambda x: integrate.solve_ivp(lambda t, y: -x[0] * y, (0, 1), x[1]).y,
        lambda x: interpolate.interpn((x[:, 0], x[0]), x, x[:1, 1:3]),
        lambda x: sparse.csr_array(x) @ x.T + x @ sparse.csr_array(x).T + special.erf(x[:, :3]),
        lambda x: pandas.DataFrame(x).assign(b=x[:, 0]).b * pandas.Series(x[:, 1]) + x[:, 2],
        lambda x: Image.fromarray(x.astype("u1")[:, ::2]),
    ):
        assert_same(use(x), use(host), ulps=4)
    assert_same(pandas.DataFrame(x) + x.to_numpy(), 2 * host)
    axes = figures.Figure().subplots()
    axes.plot(x[0], x.T)
    axes.imshow(x, vmax=x.max())
    axes.contourf(x)
    axes.scatter(x[0], x[1], c=x[2])
    axes.figure.savefig(io.BytesIO())
    assert_same(axes.lines[1].get_ydata(), host[1])


def test_what_another_library_holds_stays_on_the_host_and_a_copy_does_not(on_device):
    class Table:
        values = np.ones(8)

        def __array__(self, dtype=None, copy=None):
            return np.array(self.values, dtype, copy=copy)

    shared, copied = mp.asarray(Table()), mp.array(Table())
    shared += 1
    copied += 2
    assert Table.values.tolist() == [2] * 8 and copied._cell.host is None


def relax(u, weight):
    change = mp.zeros(len(u))
    change[1:-1] = u[2:] + u[:-2]
    change[1:-1] -= 2 * u[1:-1]
    u += weight * change
    u[0] = u[1]
    return (change * change).sum()


def test_jit_writes_to_its_arguments(real_backend, placement):
    ours, theirs, step = mp.arange(16.0) ** 2, mp.arange(16.0) ** 2, af.jit(relax)
    for _ in range(2):
        assert_same(step(ours[::2], 0.25), relax(theirs[::2], 0.25), ulps=8)
    assert_same(ours, theirs, ulps=8)


def test_transformations_follow_writes_to_a_functions_own_arrays(placement, mode):
    def energy(u):
        own = u.copy()
        return relax(own, 0.25) + mp.sum(mp.array([own[0], own[3]]))

    x = mp.arange(8.0) ** 2
    slopes = [(energy(x + step) - energy(x - step)) / 2 for step in mp.eye(8)]
    assert_same(mode(af.grad(energy))(x), np.array(slopes), ulps=8, scale=100)
    assert_same(af.vmap(lambda u: energy(mp.asarray(u)))(x[None]), np.array([energy(x)]), ulps=8)


def test_a_write_that_would_be_lost_is_refused(placement):
    x = mp.ones(8)
    with pytest.raises(TracerError, match="made outside"):
        af.jit(lambda: x.fill(2))()
    with pytest.raises(ValueError, match="read-only"):
        af.grad(relax)(x, 0.25)
    with pytest.raises(ValueError, match="shares elements"):
        af.jit(lambda a, b: a.fill(2))(x[1:], x[:-1])
    assert x.tolist() == [1] * 8
