"""Keeps compiled kernels on disk. A lost entry, or a failed write, costs only time.

An entry is code that this process will run, so it counts only if no other user could write it.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from afarray.core.errors import AfError, ErrorCode
from afarray.core.log import byte_setting, logger
from afarray.core.process import uninterrupted

_DIGEST_SIZE = hashlib.sha256().digest_size
_LIMIT = 2**29
_FOLDERS = 32  # each has its share of the limit, so that a write need not list the whole cache
_FILES = 512  # at most in a folder, for the same reason


def cache_directory() -> Path:
    return Path(os.environ.get("AF_CACHE_DIR") or platformdirs.user_cache_dir("afarray"))


def cached_build(
    source: str,
    toolchain: str,
    build: Callable[[str], bytes],
    load: Callable[[bytes], Any] = bytes,
    kind: str = "kernel",
) -> Any:
    """Return `load(build(source))`. `toolchain` must name all else that the binary depends on."""
    entry = _entry(source, toolchain)
    key = entry.name
    share = byte_setting("AF_CACHE_BYTES", _LIMIT) // _FOLDERS
    try:
        loaded = uninterrupted(load, _read(entry))
    except Exception as error:  # whatever is wrong with the entry, building it again mends it
        if not isinstance(error, FileNotFoundError):
            logger.debug("%s %.12s cannot come from the disk cache: %s", kind, key, error)
    else:
        logger.debug("%s %.12s comes from the disk cache", kind, key)
        return loaded
    started = time.perf_counter()
    binary = uninterrupted(build, source)
    logger.debug("compiled %s %.12s in %.0f ms", kind, key, (time.perf_counter() - started) * 1e3)
    with contextlib.suppress(OSError):
        uninterrupted(_write, entry, _digest(key, binary) + binary, share)
    return uninterrupted(load, binary)


def is_cached(source: str, toolchain: str) -> bool:
    """Tell whether `cached_build` is likely to find an entry."""
    return os.path.exists(_entry(source, toolchain))


def _entry(source: str, toolchain: str) -> Path:
    key = hashlib.sha256(f"{toolchain}\0{source}".encode(errors="surrogateescape")).hexdigest()
    return cache_directory() / "kernels" / f"{int(key, 16) % _FOLDERS:02}" / key


def _digest(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(key.encode() + binary).digest()


def _check_private(status: os.stat_result) -> None:
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError("another user could have written it")


def _read(entry: Path) -> bytes:
    _check_private(entry.parent.parent.stat())
    with entry.open("rb") as file:
        _check_private(os.fstat(file.fileno()))
        digest, binary = file.read(_DIGEST_SIZE), file.read()
    if digest != _digest(entry.name, binary):
        raise OSError("it is damaged")
    with contextlib.suppress(OSError):
        os.utime(entry)  # the entries that go first are those unused for longest
    return binary


def _write(entry: Path, content: bytes, share: int) -> None:
    if len(content) > share:
        return
    kernels = entry.parent.parent
    kernels.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
    _check_private(kernels.stat())
    entry.parent.mkdir(mode=stat.S_IRWXU, exist_ok=True)
    _shrink(entry.parent, share - len(content))
    draft = entry.with_name(uuid.uuid4().hex)
    try:
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_bytes(content)
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)


def _shrink(folder: Path, budget: int) -> None:
    """Keep the newest files that fit. The drafts of killed processes age like entries."""
    files = []
    for file in list(os.scandir(folder)):
        with contextlib.suppress(FileNotFoundError):  # another process is doing the same
            files.append((file.stat().st_mtime_ns, file.stat().st_size, file.path))
    for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
        budget -= size
        if budget < 0 or count >= _FILES:
            Path(path).unlink(missing_ok=True)


def build_failure(compiler: str, log: str, source: str) -> AfError:
    """Return the error for a kernel that does not compile."""
    # Where the log blames a user's text, which "#line" has numbered from 1, only that is shown.
    parts = dict(re.findall(r'#line 1 "(body|preamble)"\n(.*?)\n(?=#line)', source, re.DOTALL))
    for name, part in parts.items():  # NVIDIA's OpenCL counts through the whole source all the same
        first = source[: source.index(f'#line 1 "{name}"')].count("\n") + 1
        for number in range(1, part.count("\n") + 2):
            log = log.replace(f"<kernel>:{first + number}:", f"{name}:{number}:")
    name = next((name for name in parts if re.search(rf"\b{name}[:(]\d", log)), "source")
    lines = enumerate(parts.get(name, source).split("\n"), 1)
    numbered = "\n".join(f"{number:4} {line}" for number, line in lines)
    message = f"{compiler} could not build a kernel:\n{log.strip()}\n\nIts {name}:\n{numbered}"
    return AfError(ErrorCode.RUNTIME, message)
