"""Compiles the CPU backend's C for Windows, macOS and ARM. It needs the `cc` extra.

Nothing is linked, since Zig takes long to build each system's C library.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import afarray as af
import afarray.numpy as xp
from afarray.backends.cpu import batches, fft, toolchain

TARGETS = ("x86_64-windows-gnu", "aarch64-macos", "x86_64-macos", "aarch64-linux-gnu")


def varied(x: af.Array) -> tuple[af.Array, ...]:
    """Use the polynomials, the vector code, the transposes, and every family of helpers."""
    looped = af.lax.while_loop(lambda v: v.sum() < 9, lambda v: v * 2 + 1, x[0])
    special = af.scipy.special.digamma(x[0]) + xp.sqrt(x[0] * 1j).imag.astype(xp.float16)
    return af.nn.softmax(xp.sin(x)), xp.log(x.T).astype(xp.uint64) // 3, looped, special


def main() -> None:
    with af.use_backend("cpu"):
        kernels = af.explain(varied, xp.ones((300, 300), xp.float32)).kernels
    runner = Path(toolchain.__file__).with_name("runner.c").read_text(encoding="utf-8")
    generated = batches.joined([*{kernel.source for kernel in kernels}])
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source.c"), Path(folder, "out.o")
        for target in TARGETS:
            for text in (runner, generated, fft.kernel_source(32), fft.kernel_source(64)):
                source.write_text(text, encoding="utf-8")
                options = "-target", target, "-O1", "-w", "-c", source, "-o", output
                subprocess.run([sys.executable, "-m", "ziglang", "cc", *options], check=True)
            print(f"{target}: runner.c, fft.c and {len(kernels)} kernels compile")


if __name__ == "__main__":
    main()
