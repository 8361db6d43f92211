"""Sets the workloads' times beside the bandwidth, a tenth of the work and a first call."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.comparison import Results
from benchmarks.runners import Runner
from benchmarks.tables import header, mean, number, row
from benchmarks.timing import clear, measure
from benchmarks.workloads import WORKLOADS

_COPY_BYTES = {"cpu": 2**26, "gpu": 2**30}


def report(results: Results, runner: Runner) -> Iterator[str]:
    copy = measure(runner, lambda x: -x, (np.ones(_COPY_BYTES[runner.kind] // 4, np.float32),))
    bandwidth, first_ratios = copy.moved / copy.steady, []
    yield header(
        f"Bandwidth, growth and first calls of {runner.name}",
        "",
        f"of the {bandwidth / 1e9:,.0f} GB/s of negating an array",
        "time over a tenth's",
        "cold first call, ms",
        "JAX's",
    )
    for name, timings in results.items():
        if whole := timings.get(runner.name):
            workload, jax = WORKLOADS[name], timings.get("JAX")
            tenth = measure(runner, *workload.build(runner.library, f"{runner.kind}/10"))
            clear(runner)
            first_ratios += [jax.first / whole.first] if jax else []
            yield row(
                name,
                f"{whole.moved / whole.steady / bandwidth:.0%}" if workload.streaming else "",
                f"{whole.steady / tenth.steady:.1f}",
                number(whole.first * 1e3),
                number(jax.first * 1e3) if jax else "",
            )
    yield row("**geometric mean**", "", "", "", mean(first_ratios))
