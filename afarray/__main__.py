"""The command line: `python -m afarray info`, `demo` and `run`."""

from __future__ import annotations

import argparse
import contextlib
import sys
from pathlib import Path

from afarray.core.errors import AfError
from afarray.jax_mode.importing import as_jax
from afarray.mutable import profile, scripts
from afarray.tools import demo
from afarray.tools.report import info


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text!r}")
    return Path(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m afarray")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="list the backends and devices, and why any is missing")
    shown = commands.add_parser("demo", help="run k-means on every backend, beside NumPy")
    shown.add_argument("file", nargs="?", type=Path, help="a .npy file with a point in each row")
    shown.add_argument("--clusters", type=positive, default=10, help="default: %(default)s")
    shown.add_argument("--steps", type=positive, default=10, help="default: %(default)s")
    script = commands.add_parser("run", help="run a script, whose NumPy is afarray.mutable")
    mode = script.add_mutually_exclusive_group()
    mode.add_argument("--profile", action="store_true", help="report on its lines afterwards")
    mode.add_argument("--as-jax", action="store_true", help="replace its JAX, and not its NumPy")
    script.add_argument("script", type=existing)
    script.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    options = parser.parse_args()
    if options.command == "run":
        own = scripts.OwnCode(options.script.resolve().parent)
        if options.as_jax:
            as_jax()
        else:
            scripts.redirect_numpy(own)
        with profile.profiling(own) if options.profile else contextlib.nullcontext():
            scripts.run(options.script, options.arguments)
        return 0
    try:
        if options.command == "info":
            print(info())
            return 0
        return 0 if demo.run(options.file, options.clusters, options.steps) else 1
    except (AfError, demo.DemoError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
