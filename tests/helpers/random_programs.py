"""Draws that afarray and JAX agree on. Run with JAX installed, this file pins JAX's results."""

import json
from pathlib import Path

import numpy as np

PINNED = Path(__file__).parent.parent / "data/random_from_jax.json"
FLOATS = ("float16", "float32", "float64")
WEIGHTS = np.array([0.1, 0.0, 0.5, 0.25, 0.15])


def exact(random, seed):
    key, data = random.key(seed), random.key_data
    seeds = (0, -1, 2**40 + 5, np.int32(-7), np.uint64(2**64 - 3))
    raw = random.PRNGKey(seed)
    return {
        "key": [data(random.key(other)) for other in seeds],
        "split": [data(random.split(key)), data(random.split(key, (2, 3))), random.split(raw)],
        "fold_in": [data(random.fold_in(key, 2**32 - 1)), random.fold_in(raw, 7)],
        "bits": [random.bits(key, (6,), d) for d in ("uint8", "uint16", "uint32", None)],
        "uniform": [random.uniform(key, (2, 3), d) for d in FLOATS],
        "scaled": [random.uniform(key, (12,), d, -1.3, 2.9) for d in FLOATS],
        "randint": [
            random.randint(key, (6,), -5, 1000, d) for d in ("int8", "uint16", "int32", None)
        ],
        "bernoulli": [random.bernoulli(key, 0.4, (12,), mode=mode) for mode in ("low", "high")],
    }


def rounded(random, seed):
    key = random.key(seed)
    return {
        "normal": [random.normal(key, (6,), d) for d in (*FLOATS, "complex64")],
        "multivariate_normal": [random.multivariate_normal(key, np.ones(2), np.eye(2) + 1, (3,))],
        "exponential": [random.exponential(key, (6,), "float32")],
        "gumbel": [random.gumbel(key, (6,), mode=mode) for mode in ("low", "high")],
        "truncated_normal": [
            random.truncated_normal(key, *ends, (6,)) for ends in ((-1, 2), (0.5, 1))
        ],
    }


def chosen(random, seed):
    key, table = random.key(seed), np.arange(10).reshape(2, 5)
    logits = np.sin(table)
    return {
        "permutation": [
            random.permutation(key, 10),
            random.permutation(key, 2000)[:6],
            random.permutation(key, table, 1),
            random.permutation(key, table, 1, independent=True),
        ],
        "choice": [
            random.choice(key, table, (3,), replace, p, axis=1)
            for replace in (True, False)
            for p in (None, WEIGHTS)
        ],
        "categorical": [
            random.categorical(key, logits, 0, (2, 5)),
            random.categorical(key, logits, shape=(3, 2), replace=False).astype(
                int
            ),  # int32 in JAX
        ],
    }


def describe(x):
    x = np.asarray(x)
    return {"dtype": x.dtype.name, "shape": x.shape, "values": " ".join(map(str, x.ravel()))}


if __name__ == "__main__":
    import jax

    jax.config.update("jax_enable_x64", True)
    drawn = {**exact(jax.random, 42), **rounded(jax.random, 42), **chosen(jax.random, 42)}
    lines = (f'"{name}": {json.dumps(list(map(describe, xs)))}' for name, xs in drawn.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
