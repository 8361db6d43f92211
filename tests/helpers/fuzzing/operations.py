"""Draws the steps that compute on arrays.

Each step is evaluated by the reference as it is drawn. That gives its type, and a step that NumPy
refuses, or whose result rounding leaves mostly unknown, is drawn again.
"""

import math

import numpy as np

from .balls import Ball, Undecidable
from .programs import NAME, Input, Step

INTEGERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
DTYPES = [*INTEGERS, "bool", "float16", "complex64", "complex128"]
DTYPES += ["float32"] * 5 + ["float64", "int32", "int64"] * 2
SMALL = (1, 2, 2, 3, 3, 4, 4, 5, 6, 8)
# On both sides of the thresholds in compiler/cost.py, and of the widths of vectors and groups.
LARGE = (15, 16, 17, 24, 33, 64, 65, 130, 256, 257, 600, 1100, 4100, 8200, 17_000, 70_000, 140_000)
REFUSALS = (Undecidable, TypeError, ValueError, IndexError, OverflowError)

SMOOTH = """-{x}; xp.tanh({x}); xp.sin({x}); xp.cos({x}); xp.asinh({x}); xp.atan({x}); xp.abs({x});
    xp.exp(-xp.abs({x})); xp.log1p({x} * {x}); xp.sqrt({x} * {x} + 1); {x} + {y}; {x} - {y};
    {x} * {y}; {x} + {y}; {x} * {y}; {x} * 0.5; 1 - {x}; {x} ** 2; {x} / (2 + xp.sin({y}));
    xp.maximum({x}, {y}); xp.minimum({x}, 0.3); xp.where({x} > {y}, {x} * 2, {y})"""
ANY = """{x} + {y}; {x} - {y}; {x} * {y}; {x} + {y}; {x} * {y} + {x}; {x} + 1; {x} * 2; 3 - {x};
    {x} * 0; {x} * 1; {x} + 0; {x} - {x}; -{x}; xp.abs({x}); {x} / 4; {x} == {y}; {x} != 0"""
REAL = """xp.maximum({x}, {y}); xp.minimum({x}, {y}); xp.maximum({x}, 0); {x} < {y}; {x} >= {y};
    {x} > 1; xp.sign({x}); {x} ** 3; {x} // {y}; {x} % {y}; {x} // 3; {x} % 4; {x} / {y}"""
BITS = "{x} & {y}; {x} | {y}; {x} ^ {y}; ~{x}; {x} << {y}; {x} >> {y}; {x} >> 1; {x} & 3"
FLOAT = """xp.exp({x}); xp.expm1({x}); xp.log({x}); xp.sqrt({x}); xp.floor({x}); xp.ceil({x});
    xp.trunc({x}); xp.rint({x}); xp.isnan({x}); xp.isfinite({x}); xp.hypot({x}, {y}); {x} * 0.1"""
COMPLEX = "xp.real({x}); xp.imag({x}); xp.conjugate({x}); xp.exp({x}); {x} / {y}; {x} * 1j"
FORMULAS = {
    "b": (ANY, BITS, REAL),
    "i": (ANY, ANY, REAL, BITS),
    "u": (ANY, ANY, REAL, BITS),
    "f": (ANY, SMOOTH, REAL, FLOAT),
    "c": (ANY, COMPLEX),
}


class Operations:
    """Draws the steps of one block. Arrays are known by their names.

    `counters` are integer scalars. Those of loops are `traced` even outside `jit`. The block runs
    about `iterations` times. A `smooth` block is differentiated, so it keeps to finite doubles.
    """

    def __init__(self, drawing, pool, counters=(), traced=(), iterations=1, smooth=None):
        self.drawing, self.random, self.values = drawing, drawing.random, drawing.values
        self.pool, self.counters, self.traced = list(pool), list(counters), traced
        self.iterations, self.smooth, self.steps = iterations, smooth, []

    def choose(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self, x):
        return self.values[x].shape

    def dtype(self, x):
        return self.values[x].dtype.name

    def emit(self, text, *blocks):
        """Add a step, and return the name of its result, or a list of them if it gives a list."""
        exec("\n".join(Step(("result",), text, blocks).lines()), self.values)
        result = self.values["result"]
        results = [result] if isinstance(result, Ball) else result
        for x in results:
            if x.size > self.drawing.largest or x.ndim > 5 or 2 * x.count_sharp() < x.size:
                raise Undecidable
            if self.smooth and not np.isfinite(x.middle).all():
                raise Undecidable
        names = [self.drawing.name("v", x) for x in results]
        text += "[0]" if len(results) == 1 and results is result else ""
        types = tuple((x.shape, x.dtype.name) for x in results)
        self.steps.append(Step(tuple(names), text, blocks, types))
        return names if results is result else names[0]

    def new_input(self, shape, dtype, style=None):
        if math.prod(shape) > self.drawing.largest:
            raise Undecidable
        styles = ["small"] * 5 + ["rough"] * 2 + ["special"] * (not self.smooth)
        made = Input(tuple(shape), dtype, style or self.choose(*styles), self.random.randrange(99))
        name = self.drawing.name("x", Ball(made.values()))
        self.drawing.inputs[name] = made
        return name

    def attempt(self, draw, tries=20):
        for _ in range(tries):
            before = len(self.steps)
            try:
                made = draw()
            except REFUSALS:
                del self.steps[before:]
            else:
                return made if isinstance(made, list) else [made]
        return []

    def pick(self, shape=None, dtype=None):
        """Return a recent value, brought to a shape and a dtype."""
        x = self.random.choice(self.pool[-self.choose(1, 1, 2, 4, 99) :])
        dtype = "float64" if self.smooth else dtype
        if shape is not None and (self.chance(0.2) or not self.values[x].size):
            return self.new_input(shape, dtype or self.dtype(x))
        return self.fit(x, self.shape(x) if shape is None else tuple(shape), dtype)

    def partner(self, x, same_dtype=False):
        """Return a value that broadcasts to another's shape."""
        shape = self.shape(x)
        if self.chance(0.3):
            shape = [self.choose(1, n) for n in shape[self.random.randint(0, len(shape)) :]]
        return self.pick(shape, self.dtype(x) if same_dtype or self.chance(0.6) else None)

    def fit(self, x, shape, dtype=None):
        have = self.shape(x)
        if have != shape and math.prod(have) == math.prod(shape):
            x = self.emit(
                f"xp.transpose({x})" if have[::-1] == shape else f"xp.reshape({x}, {shape})"
            )
        while len(self.shape(x)) > len(shape):
            x = self.emit(self.choose(f"{x}[-1]", f"{x}[0]", f"xp.sum({x}, 0)", f"xp.sum({x}, -1)"))
        for axis in range(-len(self.shape(x)), 0):
            have, want = self.shape(x)[axis], shape[axis]
            before = ":, " * (len(self.shape(x)) + axis)
            if have > want:
                x = self.emit(f"{x}[{before}{self.choose(f':{want}', f'{have - want}:')}]")
            elif 1 != have < want:
                repeated = f"{x}[{before}xp.arange({want}) % {have}]"
                text = self.choose(f"{x}[{before}:1]", repeated)
                if text == repeated and self.values[x].size * want > self.drawing.largest * have:
                    raise Undecidable  # before the reference runs out of memory making it
                x = self.emit(text)
        if self.shape(x) != shape:
            x = self.emit(f"xp.broadcast_to({x}, {shape})")
        return x if dtype in (None, self.dtype(x)) else self.cast(x, dtype)

    def cast(self, x, dtype):
        if "complex" in self.dtype(x) and "complex" not in dtype:
            x = self.emit(f"xp.real({x})")
        if "float" in self.dtype(x) and dtype.startswith("u"):
            x = self.emit(f"xp.abs({x})")
        return self.emit(f"{x}.astype('{dtype}')")

    def axis(self, x):
        return self.random.randrange(len(self.shape(x)))

    def index(self, shape, extent):
        """Return integers that may lie outside an axis, and whether they are always traced."""
        way = self.random.random()
        if self.counters and way < 0.6:
            i = self.choose(*self.counters[-3:])
            text = self.choose(i, i, f"{i} + 1", f"{i} - 1", f"{i} * 3 - 2")
            if shape:
                text += f" + xp.reshape(xp.arange({math.prod(shape)}), {shape})"
            return text if text == i else self.emit(text), i in self.traced
        if way < 0.7 and shape:
            spread = f"xp.reshape(xp.arange({math.prod(shape)}), {shape})"
            return self.emit(f"{spread} * {self.choose(1, 2, -1)} + {self.choose(0, 1, -2)}"), False
        if way < 0.75 and not self.smooth:
            flags = self.emit(f"xp.real({self.pick(shape)}) > 0")
            return self.cast(flags, self.choose("int64", self.choose(*INTEGERS))), False
        if way < 0.83 and not self.smooth:
            return self.pick(shape, self.choose("int32", "int64")), False
        dtype = self.choose("int32", "int64", self.choose(*INTEGERS))
        return self.new_input(shape, dtype, self.choose(extent, extent, extent, "special")), False

    def inside(self, shape, extent):
        return self.emit(f"{self.index(shape, extent)[0]}.astype('int64') % {extent}")

    def key(self, x, index_shape=None):
        """Return an index's text, and whether it needs a mode since it may be out of range."""
        entries, unsafe = [], False
        shape = self.shape(x)[: self.random.randint(1, 4)]
        forced = self.random.randrange(len(shape)) if index_shape is not None else None
        for axis, n in enumerate(shape):
            if axis == forced or (n and self.chance(0.2)):
                wanted = index_shape if axis == forced else self.choose((), index_shape or ())
                if self.chance(0.25):
                    entries.append(self.inside(wanted, n))
                else:
                    name, traced = self.index(wanted, n)
                    entries.append(name)
                    unsafe |= not traced
                continue
            start, step = self.random.randrange(n or 1), self.choose(1, 2, 3, -1, -2)
            options = [":", ":", ":", f"{start}::{step}", f"{start}::{step}", "::-1"]
            options += ["1:", ":-1", f":{start + 1}"] * (n > 1) + [f"{start}", "-1"] * (n > 0)
            entries += ["None"] * self.chance(0.04) + [self.choose(*options)]
        return ", ".join(entries) or "()", unsafe

    def index_shape(self, x):
        count = self.choose(1, 3, 8, 8, max(self.shape(x)), self.choose(0, *LARGE))
        if count * self.values[x].size > 20 * self.drawing.largest:
            count = 3
        return self.choose((count,), (count,), (count,), (2, count // 2), ())

    def traced_call(self, text):
        """Run an expression under `jit`, where an index out of range is no error."""
        names = ", ".join(dict.fromkeys(NAME.findall(text)))
        return self.emit(f"af.jit(lambda {names}: {text})({names})")

    def read(self, x, key, unsafe):
        if not unsafe:
            return self.emit(f"{x}[{key}]")
        if self.chance(0.3):
            return self.traced_call(f"{x}[{key}]")
        mode = self.choose("'clip'", "'fill', fill_value=1")
        return self.emit(f"{x}.at[{key}].get(mode={mode})")

    def write(self, x, key, unsafe, new=None):
        old = self.emit(f"{x}.at[{key}].get(mode='clip')")
        draw = self.choose(
            lambda: self.partner(old, same_dtype=True),
            lambda: self.partner(old, same_dtype=True),
            lambda: self.emit(f"{old} + {self.partner(old, same_dtype=True)}"),
            lambda: self.fit(self.emit(f"xp.flip({x})"), self.shape(old), self.dtype(x)),
            lambda: "1" if self.dtype(x) != "bool" else "True",
        )
        new = new or draw()
        ways = ["set", "set", "set", "add", "add", "add"] + ["multiply"] * (not self.smooth)
        way = self.choose(*ways, *["max", "min"] * ("complex" not in self.dtype(x)))
        if unsafe and self.chance(0.3):
            return self.traced_call(f"{x}.at[{key}].{way}({new})")
        mode = f", mode='{self.choose('drop', 'clip')}'" if unsafe else ""
        return self.emit(f"{x}.at[{key}].{way}({new}{mode})")

    def formulas(self, x):
        for _ in range(self.choose(1, 1, 2, 3)):
            x = self.arithmetic(x)
        return x

    def arithmetic(self, x):
        table = SMOOTH if self.smooth else self.choose(*FORMULAS[self.values[x].dtype.kind])
        formula = self.choose(*table.split(";")).strip()
        y = self.partner(x) if "{y}" in formula else x
        if "complex" in self.dtype(y) and table not in (ANY, COMPLEX):
            raise TypeError
        return self.emit(formula.format(x=x, y=y))

    def select(self, x):
        if self.chance(0.3):
            condition = self.emit(f"{self.index((), 3)[0]} > 0")
        else:
            condition = self.emit(f"xp.real({self.partner(x)}) > 0")
        if self.shape(condition) == self.shape(x) != () and self.chance(0.3):
            return self.emit(f"{x}.at[{condition}].set(0)")
        return self.emit(f"xp.where({condition}, {x}, {self.choose(self.partner(x), 0)})")

    def convert(self, x):
        return self.cast(x, self.choose(*DTYPES))

    def settle(self, x):
        return self.emit(f"af.block_until_ready({x})")

    def view(self, x):
        return self.read(x, *self.key(x))

    def gather(self, x):
        axis, way = self.axis(x), self.random.random()
        extent = self.shape(x)[axis]
        if way < 0.15 and extent:  # NumPy wraps round an empty axis for ever
            where = self.emit(f"{self.index(self.index_shape(x), extent)[0]}.astype('int8')")
            return self.emit(f"xp.take({x}, {where}, {axis}, mode='{self.choose('clip', 'wrap')}')")
        if way < 0.3:
            return self.emit(
                f"xp.take_along_axis({x}, {self.inside(self.shape(x), extent)}, {axis})"
            )
        return self.read(x, *self.key(x, self.index_shape(x)))

    def update(self, x):
        new = self.write(x, *self.key(x))
        if self.chance(0.85):
            return new
        sides = ", ".join(self.random.sample([new, x], 2))
        return self.emit(f"xp.where({self.index((), 3)[0]} > 0, {sides})")

    def scatter(self, x):
        return self.write(x, *self.key(x, self.index_shape(x)))

    def entry(self, x):
        """Replace one entry, row or column by what it makes of another, as loop nests do."""
        indexed = [self.chance(0.7) for _ in self.shape(x)]

        def key():
            pairs = zip(self.shape(x), indexed, strict=True)
            entries = [self.index((), n) if chosen else (":", True) for n, chosen in pairs]
            return ", ".join(x for x, _ in entries) or "()", not all(safe for _, safe in entries)

        other = self.read(x, *key())
        return self.write(
            x, *key(), self.fit(self.arithmetic(other), self.shape(other), self.dtype(x))
        )

    def window(self, x):
        def starts():
            drawn = (self.index((), n)[0] if self.chance(0.7) else "0" for n in self.shape(x))
            return f"[{', '.join(drawn)}]"

        sizes = tuple(self.choose(1, n, self.random.randint(1, n)) for n in self.shape(x))
        part = self.emit(f"lax.dynamic_slice({x}, {starts()}, {sizes})")
        if self.chance(0.4):
            return part
        new = self.choose(part, self.emit(f"{part} + {self.pick(sizes, self.dtype(x))}"))
        return self.emit(f"lax.dynamic_update_slice({x}, {new}, {starts()})")

    def move(self, x):
        shape, size = self.shape(x), self.values[x].size
        rows = self.choose(*(n for n in (*SMALL, *LARGE) if size % n == 0))
        order = tuple(self.random.sample(range(len(shape)), len(shape)))
        options = [f"transpose({x}, {order})", f"reshape({x}, ({rows}, -1))"] * 2
        options += [f"reshape({x}, (-1, {rows}))", f"reshape({x}, -1)", f"flip({x})"]
        options += [f"broadcast_to({x}, {(self.choose(*SMALL, 17), *shape)})"]
        options += [f"roll({x}, {self.choose(1, -2, 7)})", f"full({shape}, 1, '{self.dtype(x)}')"]
        if shape:
            widths = [(self.choose(0, 1, 2), self.choose(0, 1)) for _ in shape]
            mode = self.choose("constant", "constant", "edge", "wrap", "reflect")
            options += [f"pad({x}, {widths}, '{mode}')", f"roll({x}, 1, {self.axis(x)})"]
            options += [f"repeat({x}, 2, {self.axis(x)})", f"tile({x}, 2)"]
        if len(shape) > 1:
            options += [f"{self.choose('tril', 'triu', 'diagonal')}({x}, {self.choose(0, 1, -1)})"]
        return self.emit(f"xp.{self.choose(*options)}")

    def stencil(self, x):
        before = ":, " * self.axis(x)
        total = self.emit(f"{x}[{before}2:] + {x}[{before}:-2]")
        return self.emit(f"{x}.at[{before}1:-1].set({total})") if self.chance(0.6) else total

    def join(self, x):
        dtype = self.dtype(x) if self.chance(0.8) else None
        if self.chance(0.4):
            pieces = [x, *(self.pick(self.shape(x), dtype) for _ in range(self.choose(1, 2)))]
            return self.emit(f"xp.stack([{', '.join(pieces)}], {self.choose(0, -1)})")
        axis, shape = self.axis(x), list(self.shape(x))
        shape[axis] = self.choose(shape[axis], 0, 1, 3)
        pieces = self.random.sample([x, self.pick(shape, dtype), x], self.choose(2, 3))
        return self.emit(f"xp.concatenate([{', '.join(pieces)}], {axis})")

    def reduce(self, x):
        count = len(self.shape(x))
        axes = tuple(self.random.sample(range(count), self.random.randint(min(count, 1), count)))
        kinds = ["sum", "sum", "sum", "mean", "prod"] + ["any", "all"] * (not self.smooth)
        if "complex" not in self.dtype(x):
            kinds += ["max", "min"] + ["argmax", "argmin"] * (not self.smooth)
        kind = self.choose(*kinds)
        if kind.startswith("arg"):
            return self.emit(f"xp.{kind}({x}, {self.axis(x)})")
        return self.emit(f"xp.{kind}({x}, {axes}{', keepdims=True' * self.chance(0.4)})")

    def normalise(self, x):
        """Combine an array with its own reductions, as softmax does."""
        axis = self.choose(-1, self.axis(x))
        for _ in range(self.choose(1, 2)):
            kind = self.choose("sum", "mean", *["max"] * ("complex" not in self.dtype(x)))
            row = self.emit(f"xp.{kind}({x}, {axis}, keepdims=True)")
            x = self.emit(self.choose(f"{x} - {row}", f"{x} * {row}", f"xp.sin({x} - {row})"))
        return x

    def pairs(self, x):
        """Reduce over the pairs of two tables' rows, which nests one loop in another."""
        rows, others, width = (self.choose(1, 3, 17, 24, 33, 65, 130, 300) for _ in range(3))
        left = self.fit(x, (rows, 1, width := min(width, 33)))
        right = self.pick((others, width), self.dtype(x))
        inner = self.emit(f"xp.sum({self.emit(f'{left} * {right}')}, -1)")
        return self.choose(self.normalise, self.reduce)(self.arithmetic(inner))

    def running(self, x):
        kinds = ["cumsum", "cumsum", "cumsum", "cumprod"]
        kinds += ["maximum.accumulate", "minimum.accumulate"] * ("complex" not in self.dtype(x))
        return self.emit(f"xp.{self.choose(*kinds)}({x}, {self.axis(x)})")

    def order(self, x):
        x = self.emit(f"xp.real({x})") if "complex" in self.dtype(x) else x
        axis = self.axis(x)
        count = self.choose(1, self.random.randint(1, self.shape(x)[axis]))
        top = f"lax.top_k({x}, {count}, axis={axis})"
        options = [f"xp.sort({x}, {axis})", f"{top}[0]", f"xp.median({x}, {axis})"]
        options += [f"xp.partition({x}, {count - 1}, {axis})[{':, ' * axis}{count - 1}]"]
        options += [f"xp.argsort({x}, {axis})", f"{top}[1]"] * (not self.smooth)
        return self.emit(self.choose(*options))

    def transform(self, x):
        is_single = self.dtype(x) in ("float32", "complex64")
        if "complex" not in self.dtype(x):
            x = self.fit(x, self.shape(x), "float32" if is_single else "float64")
        for _ in range(self.choose(1, 1, 2)):
            kind = self.choose("fft", "ifft", "irfft" if "complex" in self.dtype(x) else "rfft")
            length = self.choose(None, None, None, *SMALL[-3:], 11, 26)
            x = self.emit(f"xp.fft.{kind}({x}, {length}, {self.axis(x)})")
        return self.emit(f"xp.{self.choose('real', 'imag')}({x})") if self.smooth else x

    def search(self, x):
        if "complex" in self.dtype(x) or self.chance(0.5):
            return self.emit(f"xp.flatnonzero({x}, size={self.choose(*SMALL, 300)})")
        table = self.emit(f"xp.sort({self.pick((self.choose(*SMALL, 130),), self.dtype(x))}, 0)")
        return self.emit(f"xp.searchsorted({table}, {x}, '{self.choose('left', 'right')}')")

    def product(self, x):
        *batch, inner = self.shape(x)
        columns = self.choose(*SMALL, 17, 65, inner)
        if max(self.values[x].size, inner) * columns * self.iterations > 30 * self.drawing.largest:
            columns = 2
        shape = self.choose((inner, columns), (*batch[:-1], inner, columns), (inner,))
        return self.emit(f"{x} @ {self.pick(shape, self.dtype(x) if self.chance(0.8) else None)}")

    def factorise(self, x):
        """Solve a small system that needs pivoting, or take a Cholesky factor."""
        n = self.choose(*SMALL, *(n for n in self.shape(x) * 4 if 0 < n < 20))
        dtype = "float32" if self.dtype(x) == "float32" else "float64"
        small = self.emit(f"xp.tanh({self.fit(x, (n, n), dtype)})")
        diagonal = f"{n + 1} * xp.eye({n}, dtype='{dtype}')"
        if self.chance(0.4):
            return self.emit(f"xp.linalg.cholesky({small} @ xp.transpose({small}) + {diagonal})")
        right = self.pick(self.choose((n,), (n, n), (n, self.choose(*SMALL))), dtype)
        return self.emit(f"xp.linalg.solve(xp.roll({small} + {diagonal}, 1, 0), {right})")
