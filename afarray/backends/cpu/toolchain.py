"""Finds a C compiler, and turns source into loaded code with it."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from afarray.backend_api import build_failure, cached_build

# Both -fno-math-errno and -fno-trapping-math are needed for vectorising; neither changes a value.
_FLAGS = "-O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast".split()
_FLAGS += "-shared -fPIC -pipe -w".split()
_X86_FLAGS = ["-march=native", "-mprefer-vector-width=512"]
# Tuning for the processor itself turns on hardware gathers, some of which gcc 12 compiles wrongly.
# Zig would take this flag for the processor to build for.
_NO_GATHERS = ["-mtune=generic"]


@functools.cache
def _processor() -> dict[str, str]:
    """Return what Linux says of the first core, and on other systems nothing."""
    source = Path("/proc/cpuinfo")
    lines = source.read_text().partition("\n\n")[0].splitlines() if source.exists() else []
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def processor_name() -> str:
    return _processor().get("model name") or platform.machine()


class Toolchain:
    """A command that compiles C for this very processor."""

    def __init__(self, command: list[str], program: str) -> None:
        self._command = command
        x86 = platform.machine().lower() in ("x86_64", "amd64")
        self._flags = [*_FLAGS, *(_X86_FLAGS if x86 else ["-mcpu=native"])]
        self._flags += _NO_GATHERS if x86 and "ziglang" not in command else []
        # The compiler's file stands for its version, so that a cached kernel starts no process.
        file = os.stat(program)
        features = _processor().get("flags") or _processor().get("Features") or platform.node()
        self._identity = repr((command, file.st_size, file.st_mtime, self._flags, features))

    @classmethod
    def find(cls) -> Toolchain | None:
        """Return `$CC` if it is set, else the system's compiler, else that of the `cc` extra."""
        chosen = shlex.split(os.environ.get("CC", ""))
        for name, *options in [chosen] if chosen else (["cc"], ["gcc"], ["clang"]):
            if program := shutil.which(name):
                return cls([program, *options], program)
        zig = None if chosen else importlib.util.find_spec("ziglang")
        if zig and zig.origin:
            return cls([sys.executable, "-m", "ziglang", "cc"], zig.origin)
        return None

    def __str__(self) -> str:
        return shlex.join(self._command)

    def load(self, source: str) -> ctypes.CDLL:
        binary = cached_build(source, self._identity, self._compile)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            file = Path(folder, "kernel.so")
            file.write_bytes(binary)
            return ctypes.CDLL(str(file))

    def _compile(self, source: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.c").write_text(source)
            command = [
                *self._command,
                *self._flags,
                "kernel.c",
                "-o",
                "kernel.so",
                "-lm",
                "-pthread",
            ]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                raise build_failure(str(self), done.stderr, source)
            return Path(folder, "kernel.so").read_bytes()
