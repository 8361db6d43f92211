"""Compiles CUDA C. None of this needs a GPU or a driver."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cupy_backends.cuda.libs import nvrtc

from afarray.backend_api import (
    AfError,
    ErrorCode,
    Helpers,
    Target,
    build_failure,
    cached_build,
    load_dialect,
)

TARGET = Target(  # a device replaces the units and the cache with its own
    group_size=256,
    lanes=32,
    units=132,
    largest_group=512,
    cooperative=True,
    replays=True,
    replays_conditions=True,
    half_products=(np.dtype(np.float16), np.dtype(np.uint16)),
    registers=256,
    local_bytes=47 * 1024,
    cache_bytes=2**25,
    max_arguments=240,  # 4 KiB of arguments of up to 16 bytes
    exchanges=True,
)
DIALECT = load_dialect(
    *map(Path(__file__).with_name, ("dialect.h", "kernels.cu", "attention.cu")),
    single_math="{}f",
    double_math="{}",
)
_OLDEST_IN_CUDA_12 = 50


def version() -> str:
    return ".".join(map(str, nvrtc.getVersion()))


def refusal(architecture: int) -> str:
    """Say why nothing can be compiled for a compute capability such as 70, if that is so."""
    if architecture >= min(nvrtc.getSupportedArchs()):
        return ""
    cure = "Uninstall every `cupy*` package and install afarray's `cuda12` extra"
    return f"NVRTC {version()} cannot compile for compute capability {architecture / 10}. " + (
        cure if architecture >= _OLDEST_IN_CUDA_12 else "Use the `opencl` backend"
    )


@functools.cache
def section_source(name: str, dtype: np.dtype[Any]) -> str:
    """Return the whole source of a kernel of `kernels.cu`."""
    return Helpers(DIALECT).program(name, dtype, {"THREADS": TARGET.group_size})


def compile_source(source: str, architecture: int, load: Callable[[bytes], Any] = bytes) -> Any:
    """Return what `load` makes of a module for a compute capability such as 90.

    CuPy's own kernel classes are no use here, because they flush subnormals to zero.
    """
    if reason := refusal(architecture):
        raise AfError(ErrorCode.NOT_SUPPORTED, reason)
    known = max(number for number in nvrtc.getSupportedArchs() if number <= architecture)
    native = known == architecture  # else the driver translates PTX for its newer GPU
    options = [f"-arch={'sm' if native else 'compute'}_{known}", "--std=c++17", "-w"]
    if nvrtc.getVersion() >= (12, 4):
        options.append("--minimal")  # it then reads fewer declarations, and starts sooner

    def build(text: str) -> bytes:
        program = nvrtc.createProgram(text, "kernel.cu", [], [])
        try:
            nvrtc.compileProgram(program, options)
            return nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program)
        except nvrtc.NVRTCError:
            raise build_failure("NVRTC", nvrtc.getProgramLog(program), text) from None
        finally:
            nvrtc.destroyProgram(program)

    return cached_build(source, f"NVRTC {version()} {options}", build, load)
