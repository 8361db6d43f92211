"""Seeded random programs of views, writes and reads, run side by side in NumPy and afarray."""

import random

import numpy as np

import afarray.mutable as mp

DTYPES = ["f8", "f8", "f4", "i8", "i4", "c16"]


class Writer:
    """Writes one statement at a time about the arrays that NumPy's side has."""

    def __init__(self, seed, names):
        self.random, self.names, self.count = random.Random(seed), names, 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def arrays(self):
        return [name for name, x in self.names.items() if type(x) is np.ndarray]

    def new(self, expression):
        self.count += 1
        return f"v{self.count % 9} = {expression}"

    def shape(self):
        return tuple(self.random.randint(1, 5) for _ in range(self.random.randint(1, 3)))

    def slice(self, extent):
        ends = [self.pick("", "", self.random.randint(-extent, extent)) for _ in "ab"]
        return f"{ends[0]}:{ends[1]}:{self.pick('', '', '', 2, -1, -2)}"

    def basic(self, x):
        items = [
            self.pick(self.slice(n), self.slice(n), ":", str(self.random.randrange(-n, n or 1)))
            for n in x.shape[: self.random.randint(1, 3)]
        ]
        if self.random.random() < 0.2:
            items.insert(self.random.randint(0, len(items)), self.pick("None", "..."))
        return ", ".join(items) or "..."

    def advanced(self, name, x):
        positions = [self.random.randrange(-len(x), len(x) or 1) for _ in range(3)] if x.ndim else 0
        return self.pick(f"{name}.real > 2", f"{positions}", f"np.array({positions}), ...")

    def value(self, shape):
        fitting = [n for n in self.arrays() if self.names[n].shape in (shape, shape[-1:])]
        return self.pick("3", "-1", f"np.arange({int(np.prod(shape))}).reshape({shape})", *fitting)

    def statement(self):
        if len(self.arrays()) < 2 or self.random.random() < 0.06:
            shape, dtype = self.shape(), self.pick(*DTYPES)
            counting = f"np.arange({np.prod(shape)}).astype('{dtype}').reshape({shape})"
            return self.new(self.pick(counting, counting, f"np.ones({shape}, '{dtype}')"))
        name = self.pick(*self.arrays())
        x = self.names[name]
        return self.pick(self.view, self.view, self.write, self.write, self.read)(name, x)

    def view(self, name, x):
        split = self.pick(*[n for n in (1, 2, 3, 4) if x.size % n == 0])
        return self.new(
            self.pick(
                *[f"{name}[{self.basic(x)}]"] * 5,
                *(f"{name}.T", f"{name}.ravel()", f"{name}.reshape({split}, -1)", f"{name}.real"),
                *(f"{name}.imag", f"np.flip({name})", f"np.swapaxes({name}, 0, -1)"),
                *(f"np.asarray({name})", f"np.ascontiguousarray({name})", f"next(iter({name}))"),
                *(f"np.diagonal({name})", f"np.broadcast_to({name}, (2, *{name}.shape))"),
                *(f"np.array_split({name}, 2)[1]", f"np.squeeze({name})", f"{name}.view()"),
            )
        )

    def write(self, name, x):
        index = self.pick(self.basic(x), self.basic(x), self.advanced(name, x))
        try:
            part = self.value(np.shape(eval(f"{name}[{index}]", self.names)))
        except IndexError:
            part = "0"
        whole, sign = self.value(x.shape), self.pick("+=", "-=", "+=")
        return self.pick(
            *[f"{name}[{index}] = {part}", f"{name}[{index}] {sign} {part}"] * 4,
            *(f"{name} {sign} {whole}", f"{name}[...] = {name}[::-1]", f"{name}.fill(4)"),
            *(f"{name}.sort()", f"{name}.flat[::2] = 7", f"np.copyto({name}, {whole})"),
            f"np.add({name}, {whole}, out={name}, where={name}.real > 1)",
            f"np.negative({whole}, {name})",
            f"np.add.at({name}, [0, 0], 1)" if x.flags.writeable else "pass",
            *(f"np.put({name}, [0], 9)", f"np.putmask({name}, {name}.real > 3, [1, 2])"),
            *(f"np.fill_diagonal({name}, 5)", f"{name}.real = 2", f"{name}.shape = -1"),
            f"numpy.asarray({name})[...] = 6",
        )

    def read(self, name, x):
        return self.new(
            self.pick(
                *(f"{name} + {self.value(x.shape)}", f"{name}.copy()", f"np.array({name})"),
                *(f"{name}.sum()", f"{name}.astype('f8', copy=False)", f"{name}.flatten()"),
                *(f"{name}[{self.advanced(name, x)}].copy()", f"-{name}", f"np.zeros_like({name})"),
                *(f"np.roll({name}, 1, 0).copy()", f"{name}.sum(0).copy()", f"{name}.tolist()"),
            )
        )


def outcome(statement, names):
    try:
        exec(statement, names)
    except Exception as error:
        return type(error), str(error)
    return None


def compare(seed, steps=40, every=1):
    """Run one program, and compare every live array after `every` so many steps."""
    theirs, ours = {"np": np, "numpy": np}, {"np": mp, "numpy": np}
    writer, program = Writer(seed, theirs), [f"# seed {seed}"]
    for step in range(1, steps + 1):
        program.append(statement := writer.statement())
        assert outcome(statement, ours) == outcome(statement, theirs), "\n".join(program)
        for name in [name for name in theirs if name.startswith("v") and not step % every]:
            assert repr(ours[name]) == repr(theirs[name]), "\n".join([*program, name])
