"""Checks the cost model: times every schedule proposed for a kernel, beside the one it chose."""

from __future__ import annotations

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

import afarray as af
from afarray.backend_api import Kernel, RenderedKernel, Target
from afarray.compiler import pipeline
from afarray.compiler.render.kernels import render
from afarray.compiler.schedule.proposals import proposals
from afarray.toolkit import kernel_device
from benchmarks.cases import Cases
from benchmarks.runners import Runner
from benchmarks.tables import header, number, row
from benchmarks.wide_workloads import unit

_ROUNDS, _LAUNCHES, _SECONDS = 5, 10, 0.002


def kernels_of(function: Callable[..., Any], inputs: Any) -> list[Kernel]:
    with patch.object(kernel_device, "render_kernels", return_value={}) as printing:
        af.explain(function, *inputs)
    program = printing.call_args.args[0]
    return [x for inner in program.walk() for x in inner.steps if isinstance(x, Kernel)]


def variants(kernel: Kernel, target: Target, dialect: Any) -> list[RenderedKernel]:
    """Return the kernel as it is chosen, and then under each proposal."""
    with patch.object(pipeline, "choose", wraps=pipeline.choose) as choose:
        found = [render(kernel, target, dialect, pipeline.unobserved)]
    for n in range(len(list(proposals(*choose.call_args.args)))):
        with patch.object(pipeline, "choose", lambda *given, n=n: list(proposals(*given))[n]):
            found.append(render(kernel, target, dialect, pipeline.unobserved))
    return found


def seconds(
    driver: Any, kernels: list[RenderedKernel], values: Callable[[Any], Any]
) -> list[float]:
    """Return the least time of each, on arbitrary values."""
    with ThreadPoolExecutor() as compilers:
        functions = list(compilers.map(driver.load, [kernel.source for kernel in kernels]))
    buffers = [
        x.type.dtype.type(0) if x.on_host else values(x.type, n)
        for n, x in enumerate(kernels[0].buffers)
    ]

    def timed(launch: Callable[..., None]) -> float:
        started, count = time.perf_counter(), 0
        while not count or time.perf_counter() - started < _SECONDS:
            for _ in range(_LAUNCHES if count else 1):
                launch(*buffers)
                count += 1
            driver.synchronize()
        return (time.perf_counter() - started) / count

    launches = list(map(driver.launcher, functions, kernels))
    rounds = [list(map(timed, launches)) for _ in range(_ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def report(runner: Runner, cases: Cases) -> Iterator[str]:
    driver, regrets = runner.device._driver, []

    @functools.lru_cache(8)
    def values(type_: Any, position: int) -> Any:
        return driver.upload(unit(*type_.shape, dtype=type_.dtype))

    title = f"Schedules on {runner.name}, in microseconds"
    yield header(title, "", "chosen", "its time", "best", "over the best's")
    for name, case in cases.items():
        with runner.active():
            kernels = kernels_of(*case.build(af, runner.kind))
        for kernel in kernels:
            found = variants(kernel, driver.target, driver.dialect)
            if len(found) > 2:
                times = seconds(driver, found, values)
                best = found[times.index(min(times))].summary.partition("operand(s), ")[2]
                regrets.append(times[0] / min(times))
                yield row(
                    name, found[0].summary, number(times[0] * 1e6), best, f"{regrets[-1]:.2f}"
                )
    if regrets:
        yield row("**geometric mean**", "", "", "", f"**{statistics.geometric_mean(regrets):.2f}**")
