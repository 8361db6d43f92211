"""A kernel as a device receives it."""

from __future__ import annotations

import dataclasses
from typing import TypeAlias

import numpy as np

from afarray.compiler.persistent.suspend import Suspension
from afarray.compiler.stages.program import Buffer, Step


@dataclasses.dataclass(frozen=True)
class RenderedKernel:
    """The source of a function named `af_kernel`, and how to start it.

    Its arguments are `buffers`, then `values`. It is run for `groups` work groups of `group_size`
    threads, or on a CPU for `groups` tasks.
    """

    source: str
    buffers: tuple[Buffer, ...]
    values: tuple[np.generic | np.ndarray, ...]  # arrays only on a CPU
    groups: int
    group_size: int
    work: int  # roughly, in additions
    summary: str
    cooperative: bool = False  # all groups must be resident; a last argument is the queue's count
    # Of a loop or a branch. Any buffer that its step does not give it is a new one.
    results: tuple[Buffer, ...] = ()
    suspension: Suspension | None = None
    before: tuple[RenderedKernel, ...] = ()  # the other kernels of a library call


Rendered: TypeAlias = dict[Step, RenderedKernel]
