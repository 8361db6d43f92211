"""Creation, reshaping, joining and basic slicing."""

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp


def test_creation(backend, mode):
    def program(xp, x):
        return [
            [
                xp.zeros((2, 3)),
                xp.ones(4, dtype=xp.int8),
                xp.full((2, 2), 7),
                xp.zeros(()),
                xp.ones((0, 2)),
            ],
            [
                xp.zeros_like(x),
                xp.ones_like(x, dtype=bool),
                xp.full_like(x, 2.5),
                xp.full((2, 4), x[0]),
            ],
            [xp.arange(5), xp.arange(7, -3, -2), xp.arange(0.5, 2, 0.25), xp.arange(3, 3)],
            [xp.eye(3), xp.eye(2, 4, k=1, dtype=xp.int32), xp.tril(x), xp.triu(x, 1)],
            [xp.asarray([[1, 2], [3, 4]]), xp.array([x[0, 0], 2.0]), xp.array(1.5, ndmin=2)],
            list(xp.meshgrid(x[0], x[:, 0])),
        ]

    check(program, sample((3, 4)), mode=mode)


def test_linspace(backend, mode):
    def program(xp, ends):
        return [
            xp.linspace(0, 1, 7),
            xp.linspace(ends, 3, 4, endpoint=False, axis=1),
            xp.linspace(2, 5, 1),
        ]

    check(program, sample(2), mode=mode, ulps=2, scale=1)


def test_reshaping(backend, mode):
    def program(xp, x):
        return [
            [
                x.reshape(6, -1),
                x.T,
                x.transpose(1, 0, 2).reshape(4, 6).T.ravel(),
                x.reshape(4, 6, order="F"),
            ],
            [xp.moveaxis(x, 0, -1), x.swapaxes(0, 2), x.mT, xp.expand_dims(x, (0, 2)).squeeze(2)],
            [xp.flip(x), xp.flip(x, 1), xp.broadcast_to(x[:, :1], (5, 2, 3, 4))],
            list(xp.broadcast_arrays(x[0, 0], x[:, :, :1])),
        ]

    check(program, sample((2, 3, 4)), mode=mode)


def test_joining(backend, mode):
    def program(xp, a, b):
        return [
            [
                xp.concatenate([a, a[:1], a[:0]]),
                xp.concat([a * 2, b], axis=-1),
                xp.concatenate([a, b], axis=None),
            ],
            [xp.stack([a, -a]), xp.stack([a, a + 1, a + 2], axis=-1), xp.stack([a[0, 0], a[1, 1]])],
            [xp.vstack([a, a[0]]), xp.hstack([a[0], b[0]])],
        ]

    check(program, sample((3, 4)), sample((3, 2), "int32"), mode=mode)


S = np.s_
INDICES = [
    S[1],
    S[-1, 2],
    S[1, -2, 3],
    S[:, 1:],
    S[::-1],
    S[..., ::2],
    S[None, 0, ..., None],
    S[1:1],
]
INDICES += [S[:, 5:0:-2, -1], S[10:], S[...], S[()], S[np.int8(1), -100:100], S[::-1, ::-3, 4::-2]]


def test_basic_slicing(backend, mode):
    check(lambda _, x: [x[index] for index in INDICES], sample((3, 7, 5)), mode=mode)


@pytest.mark.parametrize("seed", range(6))
def test_random_chains_of_views(backend, seed):
    def program(xp, x):
        random = np.random.default_rng(seed)
        for _ in range(5):
            x = xp.transpose(x, tuple(random.permutation(x.ndim).tolist()))
            x = x[:: int(random.choice([1, -1]))] + 1
            first = int(random.choice([n for n in range(1, x.size + 1) if x.size % n == 0]))
            second = int(random.choice([n for n in range(1, 9) if x.size // first % n == 0]))
            x = x.reshape(first, second, -1)
        return x

    check(program, np.arange(720).reshape(4, 6, 30), mode=af.jit)


@pytest.mark.parametrize("dtype", DTYPES)
def test_host_data_of_any_layout_round_trips(real_backend, dtype):
    x = sample((4, 6), dtype)
    for view in (x, x.T, x[::-1, ::2], x[0, 0], x[:0], x.astype(x.dtype.newbyteorder())):
        assert_same(xp.asarray(view), np.array(view, dtype))
