"""Times the workloads on every backend and peer that is present, and checks each result.

    python -m benchmarks.run [WORKLOAD ...]

A GPU gets the `gpu` sizes and a processor the `cpu` sizes. Inputs are on the device beforehand,
and a time is the median of finished calls.
"""

from __future__ import annotations

import argparse
import gc
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import afarray as af
from afarray.core.pytree import flatten, map_leaves
from afarray.tools.timing import table
from benchmarks.workloads import WORKLOADS, Size

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

BUDGET_SECONDS = 0.5


class Runner(NamedTuple):
    name: str
    library: Any
    compile: Callable[[Any], Any] | None  # None runs op by op, and only the plain workloads
    put: Callable[[Any], Any]
    wait: Callable[[Any], Any]
    get: Callable[[Any], Any] = np.asarray
    device: af.Device | None = None


def runners(on_gpu: bool) -> Iterator[Runner]:
    """Yield afarray's runners, then the peers'."""
    for kind in sorted(af.get_available_backends()):
        device = af.devices(kind)[0]
        if device.capabilities.is_cpu != on_gpu and (on_gpu or kind is af.Backend.CPU):
            yield Runner(
                f"afarray {kind}", af, af.jit, af.device_put, af.block_until_ready, device=device
            )
    if not on_gpu:
        yield Runner("NumPy", SimpleNamespace(numpy=np), None, np.asarray, lambda result: result)
    elif importlib.util.find_spec("cupy"):
        import cupy

        def wait(_: Any) -> None:
            cupy.cuda.Device().synchronize()

        yield Runner("CuPy", SimpleNamespace(numpy=cupy), None, cupy.asarray, wait, cupy.asnumpy)
    if importlib.util.find_spec("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        if not on_gpu or jax.default_backend() == "gpu":
            target = jax.devices("gpu" if on_gpu else "cpu")[0]
            yield Runner(
                "JAX", jax, jax.jit, lambda x: jax.device_put(x, target), jax.block_until_ready
            )


def measure(runner: Runner, function: Any, inputs: Any) -> tuple[float, list[np.ndarray]]:
    """Return the median seconds of a call, and a sample of each of its results."""
    function = runner.compile(function) if runner.compile else function
    inputs = map_leaves(runner.put, inputs)
    result = function(*inputs)
    samples = [runner.get(x.reshape(-1)[:: x.size // 4099 + 1]) for x in flatten(result)[0]]
    del result
    times: list[float] = []
    while len(times) < 5 or (sum(times) < BUDGET_SECONDS and len(times) < 200):
        started = time.perf_counter()
        runner.wait(function(*inputs))
        times.append(time.perf_counter() - started)
    return statistics.median(times), samples


def differs(samples: list[np.ndarray], expected: list[np.ndarray]) -> bool:
    """Compare in norm, which allows for the few elements that rounding sends another way."""
    pairs = [(a.astype(float), b.astype(float)) for a, b in zip(samples, expected, strict=True)]
    return not all(np.linalg.norm(a - b) <= 5e-3 * np.linalg.norm(b) for a, b in pairs)


def report(names: list[str], size: Size, everyone: list[Runner]) -> bool:
    """Print one table, and tell whether all results agreed."""
    ours = everyone[0]
    rows = [["workload", *(runner.name for runner in everyone)]]
    ratios: dict[str, list[float]] = {runner.name: [] for runner in everyone[1:]}
    agreed = True
    for name in names:
        workload, row = WORKLOADS[name], [name]
        inputs = workload.build(af, size)[1]
        for runner in everyone:
            if not (runner.compile or workload.plain):
                row.append("")
                continue
            with af.use_backend(runner.device or "cpu"):
                seconds, samples = measure(runner, workload.build(runner.library, size)[0], inputs)
                gc.collect()
                af.device_gc()
            row.append(f"{seconds * 1e3:.3g}")
            if runner is ours:
                our_seconds, our_samples = seconds, samples
                continue
            ratios[runner.name].append(seconds / our_seconds)
            wrong = differs(our_samples, samples)
            row[-1] += f" ({seconds / our_seconds:.1f}x){' DIFFERS' * wrong}"
            agreed = agreed and not wrong
        rows.append(row)
        print(*row, sep="  ", file=sys.stderr, flush=True)
    means = (f"{statistics.geometric_mean(x):.1f}x" if x else "" for x in ratios.values())
    print(f"\n{ours.device and ours.device.name}: milliseconds, and time over that of {ours.name}")
    print(table([*rows, ["geometric mean", "", *means]]), flush=True)
    return agreed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--only", choices=["cpu", "gpu"], help="skip the other kind of device")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    agreed = True
    for size in ("gpu", "cpu"):
        everyone = list(runners(size == "gpu")) if options.only in (None, size) else []
        if everyone and everyone[0].device:
            agreed &= report(options.workloads or list(WORKLOADS), size, everyone)
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
