"""Counts the cores that this process may keep busy, and runs jobs on them."""

from __future__ import annotations

import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

# Where each version of Linux's control groups keeps a quota of time and its period.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def usable_cores() -> int:
    """Return the least that the affinity mask, the CPU quotas and `AF_NUM_THREADS` allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("AF_NUM_THREADS") or str(cores or 1)
    if not setting.isdecimal() or not int(setting):
        raise ValueError(f"AF_NUM_THREADS={setting}: give a whole number above zero")
    return min([cores or 1, int(setting), *_quotas(Path("/"))])


def together(jobs: Sequence[Callable[[], object]], cores: int) -> None:
    """Run jobs on this thread and on new ones, which unlike a pool's need no care at a `fork`.

    After Ctrl-C no further job starts, and those under way are waited for.
    """
    errors: list[Exception] = []
    waiting = list(jobs)
    remaining = iter(waiting)

    def work() -> None:
        try:
            for job in remaining:
                job()
        except Exception as error:
            errors.append(error)

    started = []
    try:
        with suppress(RuntimeError):  # threads cannot start once the main one has ended
            for _ in range(min(cores, len(jobs)) - 1):
                (thread := threading.Thread(target=work)).start()
                started.append(thread)
        work()
    finally:
        waiting.clear()
        for thread in started:
            thread.join()
    if errors:
        raise errors.pop()


@functools.cache
def _quotas(root: Path) -> list[int]:
    """Return the cores' worth of time that each control group around this process allows."""
    quotas = []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for controller in _QUOTA_FILES.keys() & controllers.split(","):
                for folder in (group, *group.parents):  # a container sees its group as the root
                    quotas.append(_quota(root / "sys/fs/cgroup" / controller / folder, controller))
    return [quota for quota in quotas if quota > 0]


def _quota(folder: Path, controller: str) -> int:
    """A group with no limit has no such files, or says "max" or -1."""
    with suppress(OSError, ValueError):
        text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[controller])
        quota, period = map(int, text.split())
        return math.ceil(quota / period)
    return 0
