"""Reads the helper files that make up a dialect."""

from __future__ import annotations

from pathlib import Path

from afarray.compiler.render.dialect import Dialect


def load_dialect(*files: Path, single_math: str, double_math: str) -> Dialect:
    """Return a dialect with the common helpers, which sections in `files` add to or override."""
    common = sorted(Path(__file__).with_name("helpers").glob("*.h"))
    # What precedes a file's first section is its title, and must not join the section before.
    texts = (file.read_text(encoding="utf-8").partition("\n//: ") for file in (*common, *files))
    return Dialect("".join(mark + rest for _, mark, rest in texts), single_math, double_math)
