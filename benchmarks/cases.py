"""The sets of programs in one form, and the choice among them by name."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks import numpy_loops, wide_workloads
from benchmarks.loops import LOOPS
from benchmarks.programs import PROGRAMS
from benchmarks.signals import SIGNALS
from benchmarks.workloads import WORKLOADS, Program, Size, Workload

Cases = dict[str, Workload]
LOOP_FAMILIES = ("loop/", "loops/")


@functools.lru_cache(maxsize=1)  # each library builds a case again
def _case(name: str, size: Size) -> Program:
    if sized := (LOOPS | SIGNALS).get(name):
        program, inputs, tiny, full = sized
        return program, tuple(inputs(*tiny if size == "check" else full))
    program, inputs = wide_workloads.cases(size)[name]
    return program, tuple(inputs())


def _build(name: str, lib: Any, size: Size) -> Program:
    program, inputs = _case(name, size)
    if name.startswith(LOOP_FAMILIES) and lib.numpy is np:
        program = numpy_loops.translated(program)
    return functools.partial(program, lib), inputs


def _named(names: Iterable[str]) -> Cases:
    return {x: Workload(functools.partial(_build, x), plain=True, streaming=False) for x in names}


SETS: dict[str, Cases] = {
    "workloads": WORKLOADS,
    "programs": PROGRAMS,
    "wide": _named(wide_workloads.cases("cpu")),
    "loops": _named(LOOPS),
    "signals": _named(SIGNALS),
}
CASES: Cases = {name: case for cases in SETS.values() for name, case in cases.items()}


def matching(pattern: str) -> list[str]:
    """Return the case of this name, or else those whose names start so."""
    return [pattern] if pattern in CASES else [x for x in CASES if x.startswith(pattern)]
