"""Wraps a user's text in a kernel, so that it means the same in every dialect.

The body becomes a function of one point, whose parameters have the user's names.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from afarray.compiler.render.dialect import MATH_LIBRARY, Dialect, Helpers, storage_type, type_name
from afarray.compiler.render.printer import kernel_source
from afarray.compiler.render.rendered import RenderedKernel
from afarray.compiler.stages.indices import dense_strides
from afarray.compiler.stages.program import LibraryCall, View
from afarray.compiler.target import Target
from afarray.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT32, DType
from afarray.core.types import Shape
from afarray.ops.user_kernel import Definition, Parameter

_TASKS, _LONGEST_TASK = 256, 4096  # on a CPU; the second is in points
_LOOP_WORK = 64  # a guess at the iterations of a loop in the text
_CLEAR = Definition((), (Parameter("y", "T", ()),), (), "", "")
_THREAD = "const idx point = GROUP * each + THREAD;\nif (point < count) {"
_TASK = "for (idx point = GROUP * each; point < SMALLER(GROUP * each + each, count); point++) {"
_MACROS = """
#define af_min(a, b) ((a) < (b) ? (a) : (b))
#define af_max(a, b) ((a) > (b) ? (a) : (b))
#define af_abs(a) ((a) <= 0 ? 0 - (a) : (a))
#define af_isnan(a) ((a) != (a))
"""
_WORDS = re.compile(
    r"(?P<call>(?<![\w.])\w+)(?=\s*\((?:\s*&\s*(?P<array>\w+))?)"
    r"|(?P<constant>\b(?:INFINITY|NAN)\b)"
    r"|(?P<real>(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?(?![\w.]))"
)


def render_user_kernel(call: LibraryCall, target: Target, dialect: Dialect) -> RenderedKernel:
    definition, sizes = call.node.params["definition"], dict(call.node.params["sizes"])
    results = [View(x, x.type, (), 0) for x in call.writes]
    clears = tuple(
        _Wrapper(_CLEAR, [result], {}, dialect).rendered(target)
        for result, parameter in zip(results, definition.outputs, strict=True)
        if parameter.axes
    )
    kernel = _Wrapper(definition, [*call.operands, *results], sizes, dialect).rendered(target)
    return dataclasses.replace(kernel, before=clears)


class _Wrapper:
    """A point is one value of the indices, at one `place` along the leading axes."""

    def __init__(
        self, definition: Definition, arrays: list[View], sizes: dict[str, int], dialect: Dialect
    ) -> None:
        self._definition, self._sizes, self._helpers = definition, sizes, Helpers(dialect)
        self._arrays = dict(zip(definition.inputs + definition.outputs, arrays, strict=True))
        self._dtypes = {x.name: view.type.dtype for x, view in self._arrays.items()}
        self._extents = [sizes[x] if isinstance(x, str) else x for _, x in definition.over]
        self._leading = definition.outputs[-1].leading(arrays[-1].type.shape)
        self._text = f"{definition.preamble}\n{definition.body}"
        is_wide = FLOAT64 in self._dtypes.values() or re.search(r"\b(f64|double)\b", self._text)
        self._real = FLOAT64 if is_wide else FLOAT32
        self._adders: dict[str, str] = {}

    def rendered(self, target: Target) -> RenderedKernel:
        points, views = math.prod([*self._leading, *self._extents]), self._arrays.values()
        largest = max(points, *self._sizes.values(), *(x.type.size for x in views))
        index = INT32 if target.is_gpu and largest < 2**30 else INT64
        threads = each = max(target.group_size, 1)
        if not target.is_gpu:  # where atomic sums are plain ones, by one core
            each = min(points // _TASKS + 1, _LONGEST_TASK)
            each = points + 1 if "atomic_add" in self._text else each
        signature = [
            (f"{self._pointer(x)} RESTRICT b{n}", f"({self._pointer(x)})arguments[{n}]")
            for n, x in enumerate(self._arrays)
        ]
        signature += [("idx count", "*(idx*)values[0]"), ("idx each", "*(idx*)values[1]")]
        declared, passed = zip(*self._arguments(), strict=True)
        lines = [_THREAD if target.is_gpu else _TASK, *self._point(passed), "}"]
        function = "\n".join(self._function(declared))
        has_loop = bool(re.search(r"\b(for|while)\b", self._text))
        return RenderedKernel(
            kernel_source(self._helpers, index, threads, signature, lines, function),
            tuple(x.buffer for x in views),
            (index.type(points), index.type(each)),
            -(-points // each),
            threads,
            points * (1 + len(self._text.split())) * _LOOP_WORK**has_loop,
            f"a user's kernel of {points:,} point(s)",
        )

    def _pointer(self, x: Parameter) -> str:
        constant = "const " * (x in self._definition.inputs)
        return f"GLOBAL {constant}{storage_type(self._dtypes[x.name])}*"

    def _arguments(self) -> Iterator[tuple[str, str]]:
        """Yield each parameter of the body's function, with what it is given."""
        yield from ((f"const idx {name}", str(size)) for name, size in self._sizes.items())
        yield from ((f"const idx {x[0]}", f"i{n}") for n, x in enumerate(self._definition.over))
        for n, (x, view) in enumerate(self._arrays.items()):
            place = _offset(x.leading(view.type.shape), self._leading)
            if x.axes:
                size = math.prod(x.shape(self._sizes))
                yield f"{self._pointer(x)} {x.name}", f"b{n} + {place} * {size}"
            elif x in self._definition.inputs:
                yield f"{type_name(view.type.dtype)} {x.name}", f"b{n}[{place}]"
            else:
                yield f"{type_name(view.type.dtype)}* af_{x.name}", f"&r{n}"

    def _point(self, passed: Sequence[str]) -> Iterator[str]:
        yield "idx place = point;"
        for n, extent in reversed([*enumerate(self._extents)]):
            wraps = extent and (n or self._leading)
            yield f"const idx i{n} = place" + (f" % {extent}; place /= {extent};" if wraps else ";")
        values = {n: x for n, x in enumerate(self._arrays) if f"&r{n}" in passed}
        yield from (f"{type_name(self._dtypes[x.name])} r{n} = 0;" for n, x in values.items())
        yield f"af_body({', '.join(passed)});"
        yield from (f"b{n}[place] = r{n};" for n in values)

    def _function(self, declared: Sequence[str]) -> Iterator[str]:
        definition = self._definition
        preamble, body = (_WORDS.sub(self._word, x) for x in (definition.preamble, definition.body))
        letters = {x.type: self._dtypes[x.name] for x in self._arrays if x.type.isupper()}
        values = [x.name for x in definition.outputs if not x.axes]
        yield from (f"typedef {type_name(dtype)} {letter};" for letter, dtype in letters.items())
        yield from (_MACROS, *self._adders.values(), '#line 1 "preamble"', preamble)
        yield from ('#line 1 "signature"', f"FUNCTION void af_body({', '.join(declared)}) {{")
        yield from (f"#define {name} (*af_{name})" for name in values)
        yield from ('#line 1 "body"', body, '#line 1 "wrapper"', "}")
        yield from (f"#undef {name}" for name in values)

    def _word(self, match: re.Match[str]) -> str:
        """Spell a word of the text in the dialect, and in the kernel's one precision."""
        name = match["call"]
        if match["real"]:
            return match[0] + "f" * (self._real == FLOAT32)
        if match["constant"]:
            return self._helpers.literal(np.nan if match[0] == "NAN" else np.inf, self._real)
        if name == "atomic_add" and match["array"] in self._dtypes:
            return self._adder(self._dtypes[match["array"]])
        if name in MATH_LIBRARY:
            return self._helpers.function(name, self._real)
        return f"af_{name}" if f"af_{name}(" in _MACROS else name

    def _adder(self, dtype: DType) -> str:
        if self._helpers.dialect.section("atomic_add", dtype):
            return self._helpers.function("atomic_add", dtype)
        statement = "T old = 0; while (!af_replace(place, &old, old + x));"
        if not self._helpers.dialect.section("swap_if", UINT32):
            statement = "*place += x;"
        name, rest = f"af_add_{type_name(dtype)}", f"(GLOBAL T* place, T x) {{ {statement} }}"
        self._adders[name] = f"FUNCTION void {name}{self._helpers.expand(rest, dtype)}"
        return name


def _offset(own: Shape, whole: Shape) -> str:
    """Return where `place`, a position in `whole`, lies in a shape that is broadcast to it."""
    if math.prod(own) == 1:
        return "0"
    if math.prod(own) >= math.prod(whole):
        return "place"
    axes = zip(own[::-1], dense_strides(own)[::-1], dense_strides(whole)[::-1], strict=False)
    return f"({' + '.join(f'place / {unit} % {n} * {step}' for n, step, unit in axes if n > 1)})"
