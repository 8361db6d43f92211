"""Finds a C compiler, and turns source into loaded code with it."""

from __future__ import annotations

import _ctypes
import ctypes
import functools
import importlib.util
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from afarray.backend_api import build_failure, cached_build, is_cached, lazy

from .batches import joined, suffix

# Both -fno-math-errno and -fno-trapping-math are needed for vectorising; neither changes a value.
_FLAGS = "-O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast -fwrapv".split()
_FLAGS += "-shared -fPIC -pipe -w".split()
_X86_FLAGS = ["-march=native", "-mprefer-vector-width=512"]
# Tuning for the processor itself turns on hardware gathers, some of which gcc 12 compiles wrongly.
# Zig would take this flag for the processor to build for.
_NO_GATHERS = ["-mtune=generic"]
# These passes of gcc's copy arithmetic into the arms of a choice, which can keep a loop scalar.
_GCC_FLAGS = ["-fno-tree-pre", "-fno-thread-jumps"]
_GCC_FLAGS += ["-fno-loop-unroll-and-jam"]  # which would leave accumulators in memory
# gcc 12 may count addresses from zero, take that for a null pointer, and drop the whole kernel.
_GCC_FLAGS += ["-fno-delete-null-pointer-checks"]
# These take a sixth of its time, and gain nothing on loops that are already scheduled.
_IDLE_PASSES = """
    code-hoisting crossjumping gcse gcse-after-reload ipa-icf loop-interchange predictive-commoning
    rerun-cse-after-loop schedule-insns2 split-paths tree-loop-distribution tree-tail-merge
"""
# Constants then lie beside the code. A masked read of one is slow while its page is not yet mapped.
_GCC_FLAGS += ["-Wl,-z,noseparate-code"] * (sys.platform == "linux")
_GCC_FLAGS += [f"-fno-{name}" for name in _IDLE_PASSES.split()]
_ROOM_TO_BUILD = 2**22


@functools.cache
def _processor() -> dict[str, str]:
    """Return what Linux says of the first core, and on other systems nothing."""
    source = Path("/proc/cpuinfo")
    lines = source.read_text().partition("\n\n")[0].splitlines() if source.exists() else []
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def processor_name() -> str:
    return _processor().get("model name") or platform.machine()


def has_wide_vectors() -> bool:
    return "avx512f" in _processor().get("flags", "")


def cure() -> str:
    """Say how to come by a compiler that works."""
    if os.environ.get("CC"):
        return "Set CC to a working compiler, or unset it"
    has_extra = importlib.util.find_spec("ziglang")
    return "Install gcc or clang" + ("" if has_extra else ", or afarray's `cc` extra")


class Toolchain:
    """A command that compiles C for this very processor."""

    def __init__(self, command: list[str], program: str) -> None:
        self._command, self._program = command, program
        self._is_zig = "ziglang" in command
        x86 = platform.machine().lower() in ("x86_64", "amd64")
        self._flags = [*_FLAGS, *(_X86_FLAGS if x86 else ["-mcpu=native"])]
        self._flags += _NO_GATHERS if x86 and not self._is_zig else []

    @classmethod
    def candidates(cls) -> list[Toolchain]:
        """List `$CC` if it is set, else the system's compilers and that of the `cc` extra."""
        chosen, found = shlex.split(os.environ.get("CC", "")), []
        for name, *options in [chosen] if chosen else (["cc"], ["gcc"], ["clang"]):
            if program := shutil.which(name):
                found.append(cls([program, *options], program))
        zig = None if chosen else importlib.util.find_spec("ziglang")
        if zig and zig.origin:
            found.append(cls([sys.executable, "-m", "ziglang", "cc"], zig.origin))
        return found

    def __str__(self) -> str:
        return shlex.join(self._command)

    @lazy
    def _version(self) -> str:
        return "" if self._is_zig else self._run("--version")[1]

    @lazy
    def _identity(self) -> str:
        """Name all that a binary depends on. The version tells what a wrapper script stands for."""
        file = os.stat(self._program)
        features = _processor().get("flags") or _processor().get("Features") or platform.node()
        machine = processor_name(), features, platform.libc_ver()
        flags = self._flags + _GCC_FLAGS
        return repr((self._command, self._version, file.st_size, file.st_mtime, flags, machine))

    def load(self, source: str) -> ctypes.CDLL:
        """Return code that stays loaded. An OSError means that there was no place to put it."""
        return cached_build(source, self._identity, self._compile, _load)

    def kernel_loader(self, batch: Sequence[str]) -> Callable[[str], ctypes.CDLL]:
        """Return a `load` for some kernels, which compiles them all when it first has to.

        Its code is unloaded with its object, since a process has few mappings.
        """
        binary = functools.cache(lambda: self._compile(joined(batch)))

        def load(source: str) -> ctypes.CDLL:
            library = cached_build(source, self._identity, lambda _: binary(), _load)
            weakref.finalize(library, _unload, library._handle).atexit = False
            with suppress(AttributeError):  # it was built alone
                library.af_kernel = library["af_kernel" + suffix(source)]
            return library

        return load

    def has_built(self, source: str) -> bool:
        return is_cached(source, self._identity)

    def _run(self, *arguments: str) -> tuple[int, str]:
        # With these options `subprocess` opens no pipe, which another thread's forked child could
        # hold open for ever.
        with _scratch_folder() as folder, open(folder / "log", "w+", errors="replace") as log:
            status = subprocess.call(
                [*self._command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "TMPDIR": str(folder)},
                close_fds=False,
            )
            log.seek(0)
            return status, log.read()

    def _compile(self, source: str) -> bytes:
        with _scratch_folder() as folder:
            text, binary = folder / "kernel.c", folder / "kernel.so"
            text.write_text(source)
            own = _GCC_FLAGS if "Free Software Foundation" in self._version else []
            arguments = *self._flags, *own, str(text), "-o", str(binary), "-lm", "-pthread"
            status, log = self._run(*arguments)
            if status == -signal.SIGINT:  # a terminal's Ctrl-C, which this thread has survived
                status, log = self._run(*arguments)
            if status and "internal compiler error" in log:  # as gcc 12 has in some sums of signs
                status, log = self._run(*arguments, "-fno-tree-vectorize")
            if status:
                binary.write_bytes(bytes(_ROOM_TO_BUILD))  # raises if the disk was at fault
                raise build_failure(str(self), log or f"It ended with status {status}.", source)
            return binary.read_bytes()


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Unlike a TemporaryDirectory, it is not deleted by the exit of a forked child."""
    folder = tempfile.mkdtemp(prefix="afarray-")
    try:
        yield Path(folder).absolute()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _load(binary: bytes) -> ctypes.CDLL:
    with _scratch_folder() as folder:
        (folder / "kernel.so").write_bytes(binary)
        return ctypes.CDLL(str(folder / "kernel.so"))


def _unload(handle: int) -> None:
    if os.name == "posix":
        _ctypes.dlclose(handle)
