"""Times programs on every backend and peer that is present, and checks each result.

    python -m benchmarks.run [PROGRAM ...]

A GPU gets the `gpu` sizes and a processor the `cpu` sizes. Inputs are on the device beforehand,
and a time is the median of finished calls. Tables and a chart go to the output folder.
"""

from __future__ import annotations

import argparse
import gc
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import afarray as af
from benchmarks import chart, overheads, undecorated
from benchmarks.programs import PROGRAMS
from benchmarks.runners import Runner, runners, unchanged
from benchmarks.workloads import WORKLOADS, Workload

BUDGET_SECONDS = 0.4
COPY_BYTES = {"cpu": 2**26, "gpu": 2**30}


class Timing(NamedTuple):
    first: float
    steady: float
    moved: int  # bytes of inputs and results
    samples: list[np.ndarray]


Results = dict[str, dict[str, Timing]]  # by program, then by runner


def measure(runner: Runner, function: Any, inputs: Any) -> Timing:
    def seconds() -> float:
        started = time.perf_counter()
        runner.wait(function(*inputs))
        return time.perf_counter() - started

    with af.use_backend(runner.device or "cpu"):
        function, inputs = runner.compile(function), af.tree.map(runner.put, inputs)
        runner.wait(inputs)
        first, results = seconds(), af.tree.leaves(function(*inputs))
        moved = sum(x.nbytes for x in (*af.tree.leaves(inputs), *results))
        samples = [
            runner.get(x.reshape(-1)[:: np.prod(x.shape, dtype=int) // 4099 + 1]) for x in results
        ]
        del results
        for _ in range(runner.warm_up):
            seconds()
        times = [seconds()]
        while len(times) < 3 or (sum(times) < BUDGET_SECONDS and len(times) < 200):
            times.append(seconds())
        inputs = None
        gc.collect(0)
        af.device_gc()
    time.sleep(0.15)  # for the idle threads of this library to stop spinning
    return Timing(first, statistics.median(times), moved, samples)


def differs(ours: Timing, theirs: Timing) -> bool:
    """Compare in norm, which allows for the few elements that rounding sends another way."""
    pairs = [
        (a.astype(float), b.astype(float))
        for a, b in zip(ours.samples, theirs.samples, strict=True)
    ]
    return not all(np.linalg.norm(a - b) <= 5e-3 * np.linalg.norm(b) for a, b in pairs)


def time_all(programs: dict[str, Workload], size: Any, everyone: list[Runner]) -> Results:
    results: Results = {}
    for name, workload in programs.items():
        results[name] = row = {
            runner.name: measure(runner, *workload.build(runner.library, size))
            for runner in everyone
            if workload.plain or not runner.plain_only
        }
        print(
            size,
            name,
            *(f"{x.steady * 1e3:.3g}" for x in row.values()),
            file=sys.stderr,
            flush=True,
        )
    return results


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def compared(
    seconds: dict[str, dict[str, float]], names: list[str], unit: float, mean: bool
) -> str:
    """Tabulate times, each with its ratio to the first column's."""
    ours, peers = names[0], names[1:]
    ratios = {
        peer: {k: row[peer] / row[ours] for k, row in seconds.items() if peer in row}
        for peer in peers
    }
    rows = [
        [name, number(row[ours] / unit)]
        + [
            f"{number(row[peer] / unit)} ({ratios[peer][name]:.2f}x)" if peer in row else ""
            for peer in peers
        ]
        for name, row in seconds.items()
    ]
    if mean:
        means = [
            f"**{statistics.geometric_mean(x.values()):.2f}x**" if x else ""
            for x in ratios.values()
        ]
        rows.append(["**geometric mean**", "", *means])
    return markdown(["", *names], rows)


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def steady(results: Results) -> dict[str, dict[str, float]]:
    return {name: {runner: x.steady for runner, x in row.items()} for name, row in results.items()}


def report(kind: str, chosen: list[str], everyone: list[Runner], output: Path) -> Iterator[str]:
    """Yield the paragraphs of one device's report. A ratio is a time over afarray's."""
    ours, names = everyone[0], [runner.name for runner in everyone]
    assert ours.device
    copy = measure(ours, lambda x: -x, (np.ones(COPY_BYTES[kind] // 4, np.float32),))
    bandwidth = copy.moved / copy.steady
    yield f"## {ours.device.name}\n\nNegating a large array moves {bandwidth / 1e9:,.0f} GB/s."

    groups = {"Workloads": WORKLOADS, "Other programs": PROGRAMS}
    everything: Results = {}
    for title, group in groups.items():
        programs = {name: workload for name, workload in group.items() if name in (chosen or group)}
        if programs:
            everything |= (results := time_all(programs, kind, everyone))
            present = [name for name in names if any(name in row for row in results.values())]
            table = compared(steady(results), present, 1e-3, mean=True)
            yield f"### {title}, in milliseconds\n\n{table}"
    for name, row in everything.items():
        wrong = [peer for peer, timing in row.items() if differs(row[ours.name], timing)]
        if wrong:
            yield f"RESULTS DIFFER: {name} on {ours.name} and on {', '.join(wrong)}"

    peer = next((name for name in names if not name.startswith("afarray")), None)
    main = {name: row for name, row in everything.items() if name in WORKLOADS}
    if speeds := {
        k: row[peer].steady / row[ours.name].steady for k, row in main.items() if peer in row
    }:
        chart.draw(speeds, f"Speed against {peer}: {ours.device.name}", output / f"{kind}.svg")
    tenths = time_all({name: WORKLOADS[name] for name in main}, f"{kind}/10", [ours])
    rows, first_ratios = [], []
    for name, row in main.items():
        timing, jax = row[ours.name], row.get("JAX")
        share = (
            f"{timing.moved / timing.steady / bandwidth:.0%}" if WORKLOADS[name].streaming else ""
        )
        growth = f"{timing.steady / tenths[name][ours.name].steady:.1f}"
        first_ratios += [jax.first / timing.first] if jax else []
        rows.append(
            [
                name,
                share,
                growth,
                number(timing.first * 1e3),
                number(jax.first * 1e3) if jax else "",
            ]
        )
    if first_ratios:
        rows.append(
            [
                "**geometric mean**",
                "",
                "",
                "",
                f"**{statistics.geometric_mean(first_ratios):.2f}x**",
            ]
        )
    header = ["", "of that bandwidth", "time over a tenth's", "cold first call, ms", "JAX's"]
    yield f"### Bandwidth, growth and first calls of {ours.name}\n\n{markdown(header, rows)}"

    plain = {name: row for name, row in main.items() if WORKLOADS[name].plain}
    baseline = next((name for name in names if name in ("NumPy", "CuPy")), None)
    if plain and baseline:
        bare = ours._replace(name="no jit", compile=unchanged, warm_up=undecorated.WARM_UP_CALLS)
        results = time_all({name: WORKLOADS[name] for name in plain}, kind, [bare])
        for name, row in results.items():
            row[baseline] = plain[name][baseline]
            if differs(*row.values()):
                yield f"RESULTS DIFFER: {name} with no jit"
        table = compared(steady(results), [bare.name, baseline], 1e-3, mean=True)
        yield f"### With no decorator, in milliseconds\n\n{table}"
    if not chosen:
        if kind == "cpu":
            yield markdown(["Script on the CPU", "Result"], undecorated.scripts())
        small = overheads.small_calls(everyone)
        table = compared(small, list(small["x + x"]), 1e-6, mean=False)
        yield f"### Small float32 calls, in microseconds\n\n{table}"
        whole, numpy = map(overheads.import_seconds, ("afarray.numpy", "numpy"))
        yield f"`import afarray.numpy` takes {whole / numpy:.2f} times as long as `import numpy`."


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "programs", nargs="*", metavar="PROGRAM", help=", ".join(WORKLOADS | PROGRAMS)
    )
    parser.add_argument("--only", choices=["cpu", "gpu"], help="skip the other kind of device")
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="PEER", help="such as torch.compile"
    )
    parser.add_argument("--output", type=Path, default=Path("benchmarks/results"))
    options = parser.parse_args()
    if unknown := set(options.programs) - set(WORKLOADS | PROGRAMS):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    options.output.mkdir(parents=True, exist_ok=True)
    agreed = True
    with tempfile.TemporaryDirectory() as os.environ[
        "AF_CACHE_DIR"
    ]:  # so that first calls are cold
        for kind in [options.only] if options.only else ["gpu", "cpu"]:
            everyone = [
                runner for runner in runners(kind == "gpu") if runner.name not in options.without
            ]
            text = ""
            for paragraph in (
                report(kind, options.programs, everyone, options.output) if everyone else ()
            ):
                print(paragraph, end="\n\n", flush=True)
                text += paragraph + "\n\n"
                (options.output / f"{kind}.md").write_text(text, encoding="utf-8")
            agreed &= "RESULTS DIFFER" not in text
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
