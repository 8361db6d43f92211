"""Puts several kernels in one source, since starting a C compiler costs more than most of them."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Sequence

# In characters, which stand for the time to compile.
_SHORT_SOURCE = 2500  # adds less to a run than it takes to start another
_LONG_BATCH = 40_000  # exit waits for a run, and each kernel keeps a copy of its batch's binary
_DEFINED_FUNCTION = re.compile(r"^[A-Za-z].*?\b([a-z]\w*)\(", re.MULTILINE)


def batches(sources: Sequence[str], builders: int) -> list[list[str]]:
    """Deal sources out, so that the builders finish at about the same time."""
    lengths = [*map(len, sources)]
    # All wait for the longest source, so more runs than this would end no sooner.
    useful = math.ceil(sum(lengths) / (max(lengths, default=0) + _SHORT_SOURCE))
    rounds = math.ceil(sum(lengths) / (builders * _LONG_BATCH))
    dealt: list[list[str]] = [[] for _ in range(min(useful, builders * rounds))]
    for source in sorted(sources, key=len, reverse=True):
        min(dealt, key=lambda batch: sum(map(len, batch))).append(source)
    return dealt


def suffix(source: str) -> str:
    """Return what the names of a source's functions end with in any batch."""
    return "_" + hashlib.sha256(source.encode()).hexdigest()[:16]


def joined(sources: Sequence[str]) -> str:
    """No function is shared, so that a kernel's code does not depend on its company."""
    return "".join(map(_renamed, sources)) if sources[1:] else sources[0]


def _renamed(source: str) -> str:
    names = "|".join(_DEFINED_FUNCTION.findall(source))
    return re.sub(rf"\b({names})(?=\()", rf"\1{suffix(source)}", source)
