"""Times a set of cases in every library, and rates each of afarray's backends by the best peer."""

from __future__ import annotations

from collections.abc import Generator, Iterator

from benchmarks.cases import LOOP_FAMILIES, Cases
from benchmarks.runners import Runner
from benchmarks.tables import header, mean, number, row
from benchmarks.timing import Timing, clear, differ, measure
from benchmarks.workloads import Workload

Results = dict[str, dict[str, Timing]]  # by case, then by runner
# The families whose speed is that of generated kernels, with no library call and no loop.
_KERNEL_FAMILIES = ("sweep/", "move/", "running/")
_IN_BFLOAT16 = ("model/attention", "model/language")
_OUTLIER = "loop/time warp"  # so far ahead of JAX on a GPU that it would hide the other loops


def compare(title: str, cases: Cases, everyone: list[Runner]) -> Generator[str, None, Results]:
    """Yield the lines of the report, and return the timings. afarray's runners come first."""
    everyone = [x for x in everyone if any(_takes(x, *pair) for pair in cases.items())]
    ours = [x.name for x in everyone if x.device]
    peers = [x.name for x in everyone if not x.device]
    results: Results = {}
    notes: list[str] = []
    yield header(
        f"{title}, in milliseconds, with the speed against the best peer", "", *ours, *peers
    )
    for name, case in cases.items():
        results[name] = timings = _time_case(name, case, everyone, notes)
        yield _times(name, timings, ours, peers)
    yield from _summary(title, results, ours, peers)
    for family in LOOP_FAMILIES:
        if loops := {name: x for name, x in results.items() if name.startswith(family)}:
            yield from _first_calls(family, loops, ours)
            yield from _loop_summary(family, loops, ours)
    if notes:
        yield "\n" + "\n".join(f"- {note}" for note in notes)
    return results


def _takes(runner: Runner, name: str, case: Workload) -> bool:
    if runner.models is not None:
        return name.startswith("model/")
    if name.startswith(LOOP_FAMILIES):
        return hasattr(runner.library, "lax")
    return not runner.loops_only and (case.plain or not runner.plain_only)


def _time_case(
    name: str, case: Workload, everyone: list[Runner], notes: list[str]
) -> dict[str, Timing]:
    timings: dict[str, Timing] = {}
    for runner in everyone:
        if not _takes(runner, name, case) or not (runner.device or timings):
            continue  # a peer's time is of no use without one of afarray's
        try:
            function, inputs = case.build(runner.library, runner.kind)
            function = runner.models(name) if runner.models else function
            timings[runner.name] = measure(runner, function, inputs)
        except Exception as error:  # one fault must not cost the rest of a long run
            verdict = "FAILED" if runner.device else "A peer sat out"
            if runner.device or not isinstance(error, AttributeError | NotImplementedError):
                notes.append(f"{verdict}: {name} on {runner.name}: {error!r:.200}")
        clear(runner)
    for other in list(timings)[1:]:
        first = next(iter(timings))
        if differ(timings[first].samples, timings[other].samples, name in _IN_BFLOAT16):
            notes.append(f"FAILED: {name} gives different results on {first} and on {other}")
    return timings


def speeds(
    results: Results, runner: str, peers: list[str], call: str = "steady"
) -> dict[str, float]:
    """Return the least time among `peers` over the runner's, for the cases that have both."""
    return {
        name: min(getattr(timings[x], call) for x in peers if x in timings)
        / getattr(timings[runner], call)
        for name, timings in results.items()
        if runner in timings and any(x in timings for x in peers)
    }


def _times(
    name: str, timings: dict[str, Timing], ours: list[str], peers: list[str], call: str = "steady"
) -> str:
    cells = {runner: number(getattr(x, call) * 1e3) for runner, x in timings.items()}
    for runner in ours:
        if speed := speeds({name: timings}, runner, peers, call):
            cells[runner] += f" ({speed[name]:.2f}x)"
    return row(name, *(cells.get(x, "") for x in ours + peers) if cells else ["cannot run"])


def _summary_header(title: str, ours: list[str]) -> str:
    columns = [x for runner in ours for x in (f"{runner}: cases", "geometric mean", "worst")]
    return header(title, "", *columns)


def _rating(
    label: str, group: Results, ours: list[str], peers: list[str], call: str = "steady"
) -> str:
    cells = []
    for runner in ours:
        found = speeds(group, runner, peers, call)
        worst = min(found, key=found.__getitem__, default=None)
        cells += [f"{len(found)} of {len(group)}", mean(found.values())]
        cells.append(f"{found[worst]:.2f}x, {worst}" if worst else "")
    return row(label, *cells)


def _summary(title: str, results: Results, ours: list[str], peers: list[str]) -> Iterator[str]:
    def line(label: str, prefixes: str | tuple[str, ...], rivals: list[str]) -> str:
        group = {name: timings for name, timings in results.items() if name.startswith(prefixes)}
        return _rating(label, group, ours, rivals)

    yield _summary_header(f"{title}: speed against the best peer", ours)
    families = dict.fromkeys(name[: name.index("/") + 1] for name in results if "/" in name)
    for family in families:
        yield line(family, family, peers)
    if families.keys() >= set(_KERNEL_FAMILIES):
        yield line(" ".join(_KERNEL_FAMILIES), _KERNEL_FAMILIES, peers)
    yield line("**all**", "", peers)
    for peer in peers:
        yield line(f"all, against {peer} alone", "", [peer])


def _first_calls(family: str, results: Results, ours: list[str]) -> Iterator[str]:
    title = f"{family} cold first calls, in milliseconds, with the speed against JAX"
    yield header(title, "", *ours, "JAX")
    for name, timings in results.items():
        yield _times(name, timings, ours, ["JAX"], "first")


def _loop_summary(family: str, results: Results, ours: list[str]) -> Iterator[str]:
    rest = {name: timings for name, timings in results.items() if name != _OUTLIER}
    yield _summary_header(f"{family} speed" + f", without {_OUTLIER}" * (_OUTLIER in results), ours)
    yield _rating("against JAX", rest, ours, ["JAX"])
    yield _rating("against NumPy", rest, ours, ["NumPy"])
    yield _rating("cold first call, against JAX", rest, ours, ["JAX"], "first")
