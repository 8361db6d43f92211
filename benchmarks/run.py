"""Times programs on every backend and peer that is present, and checks each result.

    python -m benchmarks.run                           all but short-axis and schedules
    python -m benchmarks.run sweep/ move/ running/     some families; or cases, such as softmax
    python -m benchmarks.run loop/ loops/              the wide set's loops, and the loop programs
    python -m benchmarks.run --sections short-axis --every 8
    python -m benchmarks.run --sections schedules -- sweep/
    python -m benchmarks.run --against ../release      this checkout beside another

A GPU gets the `gpu` sizes and a processor the `cpu` sizes. Inputs are on the device beforehand,
and a time is the median of finished calls. Tables and a chart go to the output folder.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import (
    chart,
    comparison,
    growth,
    overheads,
    schedules,
    short_axis,
    threads,
    undecorated,
    versions,
    whole_scripts,
)
from benchmarks.cases import CASES, SETS, Cases, matching
from benchmarks.runners import Runner, backends, model_peers, peers

TITLES = {
    "workloads": "Workloads",
    "programs": "Other programs",
    "wide": "The wide set",
    "loops": "Loop programs",
    "signals": "Signals, pictures and solvers",
}
SECTIONS = (*SETS, "small", "threads", "scripts", "numpy-scripts", "short-axis", "schedules")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"a name, or its start: {', '.join(CASES)}")
    add("--sections", nargs="+", choices=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS))
    add("--only", choices=["cpu", "gpu"], help="skip the other kind of device")
    add("--without", nargs="+", default=[], metavar="COLUMN", help="such as torch.compile")
    add("--against", type=Path, metavar="PATH", help="a checkout to time in place of the peers")
    add("--lengths", nargs=2, type=int, default=[1, 300], metavar="N", help="of the short axis")
    add("--every", type=int, default=1, metavar="N", help="time every Nth of those lengths")
    add("--output", type=Path, default=Path("benchmarks/results"))
    options = parser.parse_args()
    if unknown := [pattern for pattern in options.cases if not matching(pattern)]:
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.against and not (options.against / "afarray/__init__.py").exists():
        parser.error(f"{options.against} is not a checkout of afarray")
    if not (0 < options.lengths[0] < options.lengths[1] and options.every > 0):
        parser.error("--lengths needs a first and a greater last length, and all must be positive")
    everything = ["workloads", "programs", "small"] if options.against else SECTIONS[:-2]
    options.sections = options.sections or (list(SETS) if options.cases else everything)
    options.cases = [name for pattern in options.cases or [""] for name in matching(pattern)]
    return options


def chosen_sets(options: argparse.Namespace) -> Iterator[tuple[str, Cases]]:
    for section, cases in SETS.items():
        chosen = {name: case for name, case in cases.items() if name in options.cases}
        if chosen and section in options.sections:
            yield section, chosen


def workloads(cases: Cases, ours: list[Runner], options: argparse.Namespace) -> Iterator[str]:
    first, others = ours[0], peers(ours[0].kind, options.without)
    everyone = [*ours, undecorated.without_jit(first), *others]
    everyone = [x for x in everyone if x.name not in options.without]
    results = yield from comparison.compare(TITLES["workloads"], cases, everyone)
    if others and (speeds := comparison.speeds(results, first.name, [others[0].name])):
        title = f"Speed against {others[0].name}: {first.device.name}"
        chart.draw(speeds, title, options.output / f"{first.kind}.svg")
    yield from growth.report(results, first)


def beside_peers(ours: list[Runner], options: argparse.Namespace) -> Iterator[str]:
    def everyone() -> list[Runner]:
        """PyTorch has only the names that the workloads use."""
        return ours + peers(ours[0].kind, [*options.without, "torch.compile"])

    for section, cases in chosen_sets(options):
        if section == "workloads":
            yield from workloads(cases, ours, options)
        else:
            others = model_peers(ours[0].kind, options.without)
            yield from comparison.compare(TITLES[section], cases, everyone() + others)
    if "small" in options.sections:
        yield from overheads.report([x for x in everyone() if not x.loops_only])
    if "threads" in options.sections:
        yield from threads.report([x for x in everyone() if not x.loops_only])
    if "scripts" in options.sections and ours[0].kind == "cpu":
        yield from undecorated.report()
    if "numpy-scripts" in options.sections:
        yield from whole_scripts.report(ours)


def report(ours: list[Runner], options: argparse.Namespace) -> Iterator[str]:
    """Yield the lines of the report on one kind of device."""
    yield f"## {ours[0].device.name}"
    if options.against:
        sets = {TITLES[section]: list(cases) for section, cases in chosen_sets(options)}
        yield from versions.report(options.against, sets, "small" in options.sections, ours)
    else:
        yield from beside_peers(ours, options)
    if "short-axis" in options.sections:
        swept = [x for x in short_axis.PROGRAMS if set(matching(f"sweep/{x}")) & {*options.cases}]
        lengths = short_axis.thinned(*options.lengths, options.every)
        for runner in ours:
            yield from short_axis.report(runner, swept, lengths)
    if "schedules" in options.sections:
        for runner in ours:
            yield from schedules.report(runner, {name: CASES[name] for name in options.cases})


def main() -> int:
    options, failed = parse_arguments(), False
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["AF_CACHE_DIR"] = cache  # so that first calls are cold
        for kind in [options.only] if options.only else ["gpu", "cpu"]:
            if ours := [x for x in backends(kind) if x.name not in options.without]:
                with (options.output / f"{kind}.md").open("w", encoding="utf-8") as file:
                    for line in report(ours, options):
                        print(line, flush=True)
                        print(line, file=file, flush=True)
                        failed |= "FAILED" in line
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
