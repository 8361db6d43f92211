"""Records what JAX gives for the workloads, so that the tests can compare without having JAX.

python -m scripts.record_jax_results
"""

from pathlib import Path

import jax
import numpy as np

from benchmarks.workloads import WORKLOADS

if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    results = {}
    for name, workload in WORKLOADS.items():
        function, inputs = workload.build(jax, "check")
        for number, leaf in enumerate(jax.tree.leaves(jax.jit(function)(*inputs))):
            results[f"{name}.{number}"] = np.asarray(leaf)
    np.savez_compressed(Path(__file__).parent.parent / "tests/data/workloads_by_jax.npz", **results)
