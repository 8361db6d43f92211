"""The languages that kernels are printed in, and their libraries of helper functions.

A helper file is cut into sections by lines such as `//: remainder i u f32`, which name a helper
and the dtype kinds or types it serves. A kernel's source gets only the sections that it uses. In
a section, and in the table of elementwise primitives:

T, U, R     the type, an unsigned type to compute its bits in, and the type of a complex one's parts
BITS        the width of T
K(1.5)      a literal of type R; INF, NAN, LARGEST, SMALLEST (normal) and EPSILON are R's too
af_name     the helper `name` for T, or if there is none the maths library's function
af_name_R   the same for R, or with _U for U; af_name_f32 and the like name a type outright
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from afarray.core.cache import lazy
from afarray.core.dtypes import FLOAT16, FLOAT32, SUPPORTED, DType, real_dtype
from afarray.core.errors import AfError, ErrorCode

MATH_LIBRARY = frozenset(
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 "
    "fabs floor fma fmax fmin fmod hypot lgamma log log10 log1p log2 nextafter pow rint sin sinh "
    "sqrt tan tanh trunc".split()
)
_NOTATION = re.compile(
    r"\baf_(?!kernel\b)(\w+)|\bK\(([^()]*)\)|\b(T|U|R|BITS|INF|NAN|LARGEST|SMALLEST|EPSILON)\b"
)


@functools.cache
def type_name(dtype: DType) -> str:
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"


_DTYPES = {type_name(dtype): dtype for dtype in SUPPORTED}


def value_type(dtype: DType) -> str:
    """Name the type that holds a value in a register."""
    return "f32" if dtype == FLOAT16 else type_name(dtype)


def storage_type(dtype: DType) -> str:
    """Name the type that holds a value in a buffer or an argument."""
    return {"bool": "u8", "f16": "u16"}.get(type_name(dtype), type_name(dtype))


@dataclass(frozen=True, eq=False)
class Dialect:
    """A language. Later sections of `helpers` override earlier ones.

    The sections `prelude` and `type` (for f64, c64 and c128) open each source. The two patterns
    spell a function of the maths library for float32 and for float64.
    """

    helpers: str
    single_math: str
    double_math: str

    @lazy
    def _sections(self) -> dict[tuple[str, str], str]:
        sections = {}
        _, *pieces = re.split(r"^//: (.*)\n", self.helpers, flags=re.MULTILINE)
        for header, text in zip(pieces[::2], pieces[1::2], strict=True):
            name, *selectors = header.split()
            for type_, dtype in _DTYPES.items():
                by_kind = dtype.kind in selectors and dtype != FLOAT16
                if not selectors or by_kind or type_ in selectors:
                    sections[name, type_] = text.strip()
        return sections

    def section(self, name: str, dtype: DType) -> str | None:
        """Return a helper's text. Each one on global memory has a twin named `local_...`."""
        text = self._sections.get((name.removeprefix("local_"), type_name(dtype)))
        if text and name.startswith("local_"):
            return re.sub(
                r"\baf_(?=atomic|replace|swap_if)", "af_local_", text.replace("GLOBAL", "SHARED")
            )
        return text


class Helpers:
    """Expands the notation for one source, and collects the helpers that it then needs."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._used: dict[str, str] = {}

    def function(self, name: str, dtype: DType) -> str:
        """Return the name to call."""
        full_name = f"{name}_{type_name(dtype)}"
        if full_name in self._used:
            return full_name
        text = self.dialect.section(name, dtype)
        if text is not None:
            text = re.sub(rf"\baf_{name}\b", full_name, text)
            self._used[full_name] = self.expand(text, dtype)  # after those that it calls
            return full_name
        if dtype == FLOAT16:
            return self.function(name, FLOAT32)
        if dtype.kind == "f" and name in MATH_LIBRARY:
            pattern = self.dialect.single_math if dtype == FLOAT32 else self.dialect.double_math
            return pattern.format(name)
        raise AfError(ErrorCode.NOT_SUPPORTED, f"no kernel computes {name} for {dtype}")

    def expand(self, text: str, dtype: DType) -> str:
        real = FLOAT32 if dtype == FLOAT16 else real_dtype(dtype)

        def replace(match: re.Match[str]) -> str:
            function, number, word = match.groups()
            if function:
                name, _, suffix = function.rpartition("_")
                named = _DTYPES.get(
                    self._word(suffix, dtype, real) if suffix in ("R", "U") else suffix
                )
                return self.function(*((function, dtype) if named is None else (name, named)))
            if number:
                return number + ("f" if real == FLOAT32 else "")
            return self._word(word, dtype, real)

        return _NOTATION.sub(replace, text)

    def _word(self, word: str, dtype: DType, real: DType) -> str:
        match word:
            case "T":
                return value_type(dtype)
            case "U":
                return "u64" if real.itemsize == 8 else "u32"
            case "R":
                return value_type(real)
            case "BITS":
                return str(dtype.itemsize * 8)
        limits = np.finfo(real)
        special = {"INF": np.inf, "NAN": np.nan, "LARGEST": limits.max, "EPSILON": limits.eps}
        return self.literal(special.get(word, limits.smallest_normal), real)

    def literal(self, value: Any, dtype: DType) -> str:
        """Spell a constant exactly."""
        if dtype.kind == "c":
            parts = (self.literal(part, real_dtype(dtype)) for part in (value.real, value.imag))
            return f"{self.function('make_complex', real_dtype(dtype))}({', '.join(parts)})"
        if dtype.kind != "f":
            number = int(value)
            text = f"{number % 2**64:#x}u" if abs(number) >= 2**63 else str(number)
            return f"({value_type(dtype)}){text}"
        dtype = FLOAT32 if dtype == FLOAT16 else dtype
        value = dtype.type(value)
        if not np.isfinite(value):
            return f"{self.function('from_bits', dtype)}({value.view(f'u{dtype.itemsize}'):#x}u)"
        text = np.format_float_scientific(value, trim="0") + ("f" if dtype == FLOAT32 else "")
        return f"({text})" if np.signbit(value) else text

    def source(self, kernel: str) -> str:
        """Return a whole source: the prelude, the helpers used so far, and `kernel`."""
        body = "\n\n".join([*self._used.values(), kernel])
        named = set(re.findall(r"\b(?:f64|c64|c128)\b", body))
        types = [name for name in ("f64", "c64", "c128") if name in named]
        heads = [self.dialect.section("prelude", FLOAT32)]
        heads += [self.dialect.section("type", _DTYPES[name]) for name in types]
        return "\n".join(filter(None, heads)) + "\n\n" + body + "\n"

    def program(self, name: str, dtype: DType, settings: Mapping[str, Any]) -> str:
        """Return the source of a kernel that is written out as a section, with macros set."""
        text = self.dialect.section(name, dtype)
        if text is None:
            raise AfError(ErrorCode.NOT_SUPPORTED, f"no kernel computes {name} for {dtype}")
        macros = "".join(f"#define {macro} {value}\n" for macro, value in settings.items())
        return self.source(macros + self.expand(text, dtype))
