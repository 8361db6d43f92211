"""Finds which of a script's lines take the time, and which wait for the device or move data."""

from __future__ import annotations

import linecache
import logging
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from afarray.mutable import cells
from afarray.mutable.scripts import OwnCode

_INTERVAL = 0.002
_SLOWEST = 15
_SECONDS = "seconds"
_COLUMNS = {
    _SECONDS: ("seconds", 1, ".3f"),
    cells.DEVICE_CALL: ("on device", 1, ".0f"),
    cells.NUMPY_CALL: ("large in NumPy", 1, ".0f"),
    cells.WAIT: ("waits", 1, ".0f"),
    cells.TO_HOST: ("MB down", 1e6, ".1f"),
    cells.TO_DEVICE: ("MB up", 1e6, ".1f"),
}
_LEGEND = (
    "The columns after the first count calls. A device's work is timed at the line that waits for "
    "it.\nA line with no call on the device ran in Python and NumPy."
)


class Profile(logging.Handler):
    """Totals by line: the time from samples of one thread's stack, and the cells' events."""

    def __init__(self, own: OwnCode) -> None:
        super().__init__()
        self._own = own
        self._lines: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)

    def _add(self, frame: FrameType | None, column: str, amount: float) -> None:
        while frame and not self._own.has_file(frame.f_code.co_filename):
            frame = frame.f_back
        if frame and frame.f_lineno:
            self._lines[frame.f_code.co_filename, frame.f_lineno][column] += amount  # type: ignore[assignment]

    def emit(self, record: logging.LogRecord) -> None:
        self._add(sys._getframe(), record.msg, sum(record.args or (1,)))  # type: ignore[arg-type]

    def sample(self, thread: int, ended: threading.Event) -> None:
        last = time.perf_counter()
        while not ended.wait(_INTERVAL):
            self._add(sys._current_frames().get(thread), _SECONDS, time.perf_counter() - last)
            last = time.perf_counter()

    def report(self) -> str:
        """List the slowest lines, and then all others that waited or moved data."""
        ranked = sorted(self._lines.items(), key=lambda item: -item[1][_SECONDS])
        rows = ["  ".join(title for title, _, _ in _COLUMNS.values()) + "  line"]
        for rank, ((file, number), totals) in enumerate(ranked):
            if rank < _SLOWEST or totals.keys() - {_SECONDS, cells.DEVICE_CALL}:
                figures = [
                    format(totals[column] / unit, form).rjust(len(title))
                    for column, (title, unit, form) in _COLUMNS.items()
                ]
                text = linecache.getline(file, number).strip()
                rows.append("  ".join([*figures, f"{os.path.basename(file)}:{number}", text]))
        return "\n".join([*rows, _LEGEND])


@contextmanager
def profiling(own: OwnCode) -> Iterator[None]:
    """Profile a block, and print the report to standard error however it ends."""
    profile, ended = Profile(own), threading.Event()
    sampler = threading.Thread(target=profile.sample, args=(threading.get_ident(), ended))
    cells.events.addHandler(profile)
    cells.events.setLevel(logging.DEBUG)
    sampler.start()
    try:
        yield
    finally:
        ended.set()
        sampler.join()
        cells.events.removeHandler(profile)
        print(profile.report(), file=sys.stderr)
