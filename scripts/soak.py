"""Runs changing shapes in short-lived threads, and fails unless memory stays flat.

    python scripts/soak.py cpu --seconds 600

The bounds of the pools and caches are made small, so that the run reaches them early. It needs
Linux with glibc.
"""

import argparse
import ctypes
import gc
import itertools
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import afarray as af
import afarray.numpy as xp
from afarray.core.cache import BoundedCache

MIB = 2**20
POOL_BYTES, CACHE_BYTES, CACHE_ENTRIES = 16 * MIB, 4 * MIB, 12
SAMPLES = 30
# How far the last third's median may lie above the middle third's.
ALLOWED = {
    "resident MiB": 8,
    "heap MiB": 8,
    "Python blocks": 10_000,
    "mappings": 60,
    "files": 0,
    "threads": 0,
    "in use MiB": 1,
    "GPU MiB": 32,
}


class Heap(ctypes.Structure):
    """What glibc's `mallinfo2` returns. Two of its numbers are the bytes allocated."""

    _fields_ = tuple((name, ctypes.c_size_t) for name in "a b c d mapped e f in_arenas g h".split())


@af.jit
def softmax(x: af.Array) -> af.Array:
    powers = xp.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def work(seed: int) -> None:
    """Do one kind of work on new shapes, and check its result."""
    random = np.random.default_rng(seed)
    rows, columns = map(int, random.integers(2, 700, 2))
    host = random.random((rows, columns), np.float32)
    x = xp.asarray(host)
    side = min(rows, columns, 60)
    square = host[:side, :side] + side * np.eye(side, dtype=np.float32)
    kinds = [
        lambda: (softmax(x).sum(), rows),
        lambda: (af.jit(af.grad(lambda x: xp.sum(x * x)))(x), 2 * host),
        lambda: (af.lax.fori_loop(0, 3, lambda _, x: x + x[::-1], x), 4 * (host + host[::-1])),
        lambda: ((x * 2 + 1).at[0].set(0).sum(axis=0), (host[1:] * 2 + 1).sum(axis=0)),
        lambda: (x @ x.T, host @ host.T),
        lambda: (xp.sort(x), np.sort(host)),
        lambda: (xp.fft.irfft(xp.fft.rfft(x), columns), host),
        lambda: (xp.linalg.solve(xp.asarray(square), square), np.eye(side)),
        lambda: (xp.all(af.randu(int(random.integers(1, 2**21))) < 1), True),
    ]
    actual, expected = kinds[seed % len(kinds)]()
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=1e-3, atol=1e-3)


def shrink_caches() -> None:
    """Bound every cache in memory, made or yet to be made, to a few entries."""
    make = BoundedCache.__init__
    BoundedCache.__init__ = lambda cache, capacity: make(cache, min(capacity, CACHE_ENTRIES))
    for cache in (item for item in gc.get_objects() if isinstance(item, BoundedCache)):
        cache._capacity = min(cache._capacity, CACHE_ENTRIES)


def measure(cache: Path) -> dict[str, float]:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or freed pages, which glibc keeps or not, would hide a leak
    process, memory = Path("/proc/self"), af.memory_info()
    pages = int((process / "statm").read_text().split()[1])
    maps, on_host = (process / "maps").read_text(), af.devices()[0].capabilities.is_cpu
    heap = ctypes.CFUNCTYPE(Heap)(("mallinfo2", ctypes.CDLL(None)))()
    figures = {
        "resident MiB": pages * os.sysconf("SC_PAGE_SIZE") / MIB,
        "heap MiB": (heap.in_arenas + heap.mapped - memory.pooled * on_host) / MIB,
        "Python blocks": sys.getallocatedblocks(),
        "mappings": maps.count("\n"),
        "files": len(os.listdir(process / "fd")),
        "threads": len(os.listdir(process / "task")),
        "in use MiB": memory.in_use / MIB,
        "pooled MiB": memory.pooled / MIB,
        "disk MiB": sum(entry.stat().st_size for entry in cache.glob("kernels/*/*")) / MIB,
    }
    if af.get_active_backend() is af.Backend.CUDA:
        free, total = sys.modules["cupy"].cuda.runtime.memGetInfo()
        figures["GPU MiB"] = (total - free) / MIB
    return figures


def soak(seconds: float, pause: float, cache: Path) -> list[dict[str, float]]:
    """Print and return the figures, at even intervals."""
    samples: list[dict[str, float]] = []
    seeds, started = itertools.count(), time.monotonic()
    while len(samples) < SAMPLES:
        batch = list(itertools.islice(seeds, 3))
        with ThreadPoolExecutor(len(batch)) as threads:
            list(threads.map(work, batch))
        time.sleep(pause)
        elapsed = time.monotonic() - started
        if elapsed >= seconds * (len(samples) + 1) / SAMPLES:
            samples.append(measure(cache))
            row = {"seconds": elapsed, "jobs": batch[-1] + 1, **samples[-1]}
            if len(samples) == 1:
                print(*(f"{name:>13}" for name in row))
            print(*(f"{value:13,.1f}" for value in row.values()), flush=True)
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backend")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--pause", type=float, default=0, help="seconds of rest after each round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            AF_CACHE_DIR=cache, AF_CACHE_BYTES=str(CACHE_BYTES), AF_POOL_BYTES=str(POOL_BYTES)
        )
        shrink_caches()
        af.set_default_backend(options.backend)
        samples = soak(options.seconds, options.pause, Path(cache))
    third, grew = SAMPLES // 3, []
    for name in samples[0]:
        middle, last = (
            statistics.median(sample[name] for sample in samples[start : start + third])
            for start in (third, 2 * third)
        )
        print(f"{name}: {middle:,.1f} in the middle third, {last:,.1f} in the last")
        if name in ALLOWED and last > middle + ALLOWED[name]:
            grew.append(name)
    if max(sample["disk MiB"] for sample in samples) > CACHE_BYTES / MIB:
        grew.append("disk MiB")
    print(f"Grew: {', '.join(grew)}" if grew else "Flat.")
    return bool(grew)


if __name__ == "__main__":
    sys.exit(main())
