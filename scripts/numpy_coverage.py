"""Prints the table in docs/numpy.md: which of the functions common to JAX and NumPy afarray has."""

import sys
from types import ModuleType

import jax.numpy as jnp
import numpy as np

import afarray.numpy as xp

GOAL = 0.9
NAMESPACES = [(xp, jnp, np), (xp.linalg, jnp.linalg, np.linalg), (xp.fft, jnp.fft, np.fft)]


def functions(module: ModuleType) -> set[str]:
    """Return the public names that can be called and are not classes; `vectorize` is both."""
    members = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    return {
        name
        for name, member in members.items()
        if callable(member) and (not isinstance(member, type) or name == "vectorize")
    }


def main() -> int:
    """Print the table, and fail if a namespace is below the goal."""
    print(f"| Namespace | In JAX and NumPy {np.__version__} | In afarray | Share | Missing |")
    print("|---|---:|---:|---:|---|")
    shares = []
    for ours, *references in NAMESPACES:
        common = set.intersection(*map(functions, references))
        present = common & set(ours.__all__)
        missing = ", ".join(f"`{name}`" for name in sorted(common - present)) or "none"
        shares.append(len(present) / len(common))
        print(
            f"| `{ours.__name__}` | {len(common)} | {len(present)} | {shares[-1]:.1%} | {missing} |"
        )
    return int(min(shares) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
