"""The three sets of programs in one form, and the choice among them by name."""

from __future__ import annotations

import functools
from typing import Any

from benchmarks import wide_workloads
from benchmarks.programs import PROGRAMS
from benchmarks.workloads import WORKLOADS, Program, Size, Workload

Cases = dict[str, Workload]


@functools.lru_cache(maxsize=1)  # each library builds a case again
def _wide_case(name: str, size: Size) -> Program:
    program, inputs = wide_workloads.cases(size)[name]
    return program, tuple(inputs())


def _build_wide(name: str, lib: Any, size: Size) -> Program:
    program, inputs = _wide_case(name, size)
    return functools.partial(program, lib), inputs


SETS: dict[str, Cases] = {
    "workloads": WORKLOADS,
    "programs": PROGRAMS,
    "wide": {
        name: Workload(functools.partial(_build_wide, name), plain=True, streaming=False)
        for name in wide_workloads.cases("cpu")
    },
}
CASES: Cases = {name: case for cases in SETS.values() for name, case in cases.items()}


def matching(pattern: str) -> list[str]:
    """Return the case of this name, or else those whose names start so."""
    return [pattern] if pattern in CASES else [x for x in CASES if x.startswith(pattern)]
