"""Keeps compiled kernels on disk. A lost entry, or a failed write, costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import platformdirs

from afarray.core.errors import AfError, ErrorCode
from afarray.core.log import logger

_DIGEST_SIZE = hashlib.sha256().digest_size


def cache_directory() -> Path:
    return Path(os.environ.get("AF_CACHE_DIR") or platformdirs.user_cache_dir("afarray"))


def cached_build(source: str, toolchain: str, build: Callable[[str], bytes]) -> bytes:
    """Return `build(source)`. `toolchain` must name all else that the result depends on."""
    key = hashlib.sha256(f"{toolchain}\0{source}".encode()).hexdigest()
    entry = cache_directory() / "kernels" / key
    with contextlib.suppress(OSError):
        stored = entry.read_bytes()
        if stored[:_DIGEST_SIZE] == _digest(key, stored[_DIGEST_SIZE:]):
            logger.debug("kernel %.12s comes from the disk cache", key)
            return stored[_DIGEST_SIZE:]
    started = time.perf_counter()
    binary = build(source)
    logger.debug("compiled kernel %.12s in %.0f ms", key, (time.perf_counter() - started) * 1e3)
    with contextlib.suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, key)
            draft.write_bytes(_digest(key, binary) + binary)
            draft.replace(entry)
    return binary


def _digest(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(key.encode() + binary).digest()


def build_failure(compiler: str, log: str, source: str) -> AfError:
    """Return the error for a kernel that does not compile."""
    numbered = "\n".join(f"{number:4} {line}" for number, line in enumerate(source.split("\n"), 1))
    message = f"{compiler} could not build a kernel:\n{log.strip()}\n\nIts source:\n{numbered}"
    return AfError(ErrorCode.RUNTIME, message)
