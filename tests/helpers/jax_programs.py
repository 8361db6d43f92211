"""JAX programs. Given one's name, this runs it on afarray, and prints the results as JSON.

Given none, it runs all on JAX itself, and what it prints is `tests/data/jax_programs.json`.
"""

import json
import sys

if sys.argv[1:]:
    import afarray

    afarray.as_jax()
    driver = afarray.devices()[0]._driver
    driver.compile = driver.prepare  # all that is tested lies above the compiler

import jax
import jax.numpy as jnp
import numpy as np


def rules():
    x, n, half = jnp.linspace(1, 2, 3), jnp.arange(3), jnp.ones(3, jnp.float16)
    key = jax.random.key(1)
    return {
        "defaults": [
            x,
            n,
            jnp.zeros(1),
            jnp.asarray([1j]),
            jnp.asarray(np.arange(2)),
            (x > 1).sum(),
        ],
        "host data": [x + np.ones(3), jax.jit(jnp.sin)(np.ones(1)), jnp.ones(1, np.float64)],
        "promotion": [half * n, n / n.size, jnp.sqrt(n.astype("u1")), n.astype("i1") + n],
        "weak": [half * y for y in (jnp.where(n > 0, 1.0, 0.0), jnp.full(3, 2.0), n * 0.5)],
        "strong": [half * jnp.ones(3), half * jnp.array(2.0), half * jnp.array([2.0])],
        "loop": jax.lax.fori_loop(0, 3, lambda i, s: (s[0] + i, s[1] * 2), (0, 1.0)),
        "range": [x[5], x[n + 2], x.at[7].set(0), jnp.take(x, n + 1), jnp.take(x, -n)],
        "along": jnp.take_along_axis(x, n + 1, 0),
        "singular": jnp.isfinite(jnp.linalg.inv(jnp.ones((2, 2)))).all(),
        "cholesky": jax.grad(lambda a: jnp.linalg.cholesky(a).sum())(jnp.eye(2) + 1),
        "positions": [
            jnp.unique(n // 2, return_inverse=True)[0],
            jax.grad(lambda x: x[n // 2].sum())(x),
        ],
        "random": [
            jax.random.normal(key, (3,)),
            jax.random.randint(jax.random.fold_in(key, 2**32 - 1), (3,), 0, 100),
            jax.random.bits(key, (2,)),
            jax.random.permutation(key, 5),
        ],
    }


def rules_in_64_bits():
    jax.config.update("jax_enable_x64", True)
    return rules()


def optimisers():
    import optax

    x = jax.random.normal(jax.random.key(0), (8, 3))
    labels, schedule = jnp.arange(8) % 2, optax.warmup_cosine_decay_schedule(0.01, 0.1, 2, 9)

    def loss(params):
        logits = x @ params["w"] + params["b"]
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    def train(optimiser):
        def step(carry, _):
            value, slope = jax.value_and_grad(loss)(carry[0])
            extra = {"value": value, "grad": slope, "value_fn": loss}
            updates, state = optimiser.update(slope, carry[1], carry[0], **extra)
            return (optax.apply_updates(carry[0], updates), state), value

        params = {"w": jnp.full((3, 2), 0.1), "b": jnp.zeros(2)}
        return jax.lax.scan(step, (params, optimiser.init(params)), length=4)[0][0]

    chains = {
        "adamw": [optax.clip_by_global_norm(0.2), optax.adamw(schedule)],
        "wrapped": [optax.apply_if_finite(optax.inject_hyperparams(optax.rmsprop)(schedule), 2)],
        "masked": [optax.masked(optax.noisy_sgd(0.1, key=0), {"w": True, "b": False})],
        "accumulated": [optax.MultiSteps(optax.lion(0.1), 2).gradient_transformation()],
        "searched": [
            optax.lbfgs(linesearch=optax.scale_by_backtracking_linesearch(5, store_grad=True))
        ],
    }
    return {name: train(optax.chain(*parts)) for name, parts in chains.items()}


def described(results):
    return {
        name: [(str(x.dtype), np.asarray(x).real.tolist()) for x in jax.tree.leaves(tree)]
        for name, tree in results.items()
    }


names = sys.argv[1:] or ["optimisers", "rules", "rules_in_64_bits"]
print(json.dumps({name: described(globals()[name]()) for name in names}))
