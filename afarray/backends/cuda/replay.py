"""Records a function's launches as a CUDA graph, and replays that when the function comes again.

A recording has addresses in it. It serves a call with the same operands' memory, if the pool has
free the very blocks that were used, so it holds no memory that the pool could not give back.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from afarray.backend_api import Block, Executable, Pool

_FREE_RECORDINGS = 6  # after so many that are not repaid, each waits twice as long as the last
_REPLAYS_TO_REPAY = 4


class Recording(NamedTuple):
    launch: Callable[[], None]
    blocks: list[tuple[Any, list[Any]]]  # the memory that it takes, each with its free list
    results: list[int]  # among the operands and then the blocks


def replaying(
    function: Executable,
    pool: Pool,
    capture: Callable[[Callable[[], None]], Callable[[], None] | None],
) -> Executable:
    """`capture` returns what repeats the launches of its argument, which it does not make."""
    misses, unpaid = 0, 0.0

    def record(operands: Sequence[Any]) -> Recording | None:
        taken: dict[int, tuple[Any, list[Any]]] = {}
        results: list[int] = []

        def work() -> None:
            with pool.logging(taken, order=operator.attrgetter("ptr")):
                made = function(*operands)
            places = [*(id(getattr(x, "memory", x)) for x in operands), *taken]
            results.extend(places.index(id(block.memory)) for block in made)

        launch = capture(work)
        return launch and Recording(launch, list(taken.values()), results)

    def run(*operands: Any) -> Sequence[Any]:
        nonlocal misses, unpaid
        key = (function, *[x.memory.ptr if type(x) is Block else x.tobytes() for x in operands])
        recording = pool.recordings.get(key)
        blocks = recording and pool.take(recording.blocks)
        if blocks is None and (misses := misses + 1) > 1 + 2 ** max(unpaid - _FREE_RECORDINGS, 0):
            misses, unpaid = 2, unpaid + 1
            if recording := record(operands):
                pool.remember(key, recording)
                blocks = pool.take(recording.blocks)
        if recording is None or blocks is None:
            return function(*operands)
        recording.launch()
        unpaid = max(unpaid - 1 / _REPLAYS_TO_REPAY, 0)
        held = [*operands, *blocks]
        return [held[number] for number in recording.results]

    return run
