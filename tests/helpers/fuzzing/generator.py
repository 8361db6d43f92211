"""Draws a program from a seed: its loops, branches and transformations, around its operations."""

import contextlib
import functools
import itertools
import math
from random import Random

import numpy as np

from . import reference
from .balls import Ball, Undecidable
from .operations import DTYPES, LARGE, SMALL, Operations
from .programs import Block, Program, loop_depth, without_dead_code

LARGEST = 300_000
LINES = 1000
DEEPEST = 3
MOST_ITERATIONS = 400  # of a block, counting the rows of `vmap` and the differences of `grad`


class Drawing:
    """What all the blocks of one program share."""

    def __init__(self, random, largest):
        self.random, self.largest, self.inputs = random, largest, {}
        self.numbers = itertools.count()
        self.values = {"af": reference.af, "xp": reference.xp, "lax": reference.lax}

    def name(self, prefix, value=None):
        name = f"{prefix}{next(self.numbers)}"
        self.values[name] = value
        return name


class Scope(Operations):
    """Draws a block that holds others. It must apply the methods in `nest`, one in another."""

    def __init__(self, *arguments, depth=0, nest=()):
        super().__init__(*arguments)
        self.depth, self.nest, self.inner_nest = depth, nest, ()

    def grow(self, count, transformed=False):
        kinds = [self.formulas] * 7 + [self.reduce, self.update] * 3 + [self.view, self.move] * 2
        kinds += [self.select, self.join, self.product, self.gather, self.scatter, self.running]
        kinds += [self.move, self.window, self.order, self.normalise, self.stencil, self.pairs]
        kinds += [self.order, self.transform]
        kinds += [self.entry, self.product, self.factorise] * (3 if self.traced else 1)
        if not self.smooth:
            kinds += [self.convert, self.convert, self.search]
            kinds += [self.settle] * (not self.depth)
        if self.depth < DEEPEST and not self.nest:
            nested = [self.fori, self.fori, self.scan, self.branch, self.vmap, self.vmap]
            nested += [self.while_] * (self.smooth != "reverse")
            nested += [self.derivative] * 4 * (not self.smooth)
            kinds += nested * self.chance(0.6)
            if transformed and self.chance(0.4):
                self.pool += self.attempt(lambda: self.choose(*nested)(self.pick()))
                count -= 1
        for _ in range(count):
            self.pool += self.attempt(lambda: self.choose(*kinds)(self.pick()))

    def enter(self, x):
        """Draw the next level of the nest, and return its results."""
        self.inner_nest = self.nest[1:]
        made = self.attempt(lambda: getattr(self, self.nest[0])(x), tries=2)
        self.inner_nest = ()
        if not made:
            raise Undecidable
        self.pool += made[::-1]
        return made

    def block(self, given, like, iterations=1, counter=None, traced=False, smooth=None):
        """Draw a function of a counter and of values like `given`, with results like `like`.

        In `like`, None stands for a result of any type.
        """
        iterations *= self.iterations
        size = max(self.values[x].size for x in given)
        if iterations > MOST_ITERATIONS or iterations * size > 4 * self.drawing.largest:
            raise Undecidable
        parameters = [self.drawing.name("v", self.values[x]) for x in given]
        own = [] if counter is None else [self.drawing.name("v", Ball(np.int64(counter)))]
        outer = [
            x for x in self.pool if self.values[x].size * iterations <= 4 * self.drawing.largest
        ]
        pool = [
            *self.random.sample(outer, min(len(outer), self.choose(0, 1, 2))),
            *parameters[::-1],
        ]
        inner = Scope(
            self.drawing,
            pool,
            [*self.counters, *own],
            [*self.traced, *own * traced],
            iterations,
            smooth or self.smooth,
            depth=self.depth + 1,
            nest=self.inner_nest,
        )
        transformed = bool(smooth) or (counter is not None and not traced)
        states, results = list(parameters), []
        if inner.nest:
            inner.grow(self.choose(0, 0, 1))
            states[0] = inner.enter(inner.pick() if self.chance(0.2) else states[0])[0]
        else:
            inner.grow(self.choose(0, 1, 1, 2, 3) + (None in like) + bool(smooth), transformed)
        for wanted, state, unchanged in zip(like, states, parameters, strict=False):
            results += inner.attempt(lambda: inner.result(wanted, state)) or [unchanged]  # noqa: B023
        if self.chance(0.3):
            results = self.swapped(results, like)
        name = self.drawing.name("f")
        types = tuple((self.shape(x), self.dtype(x)) for x in (*own, *parameters))
        return Block(name, (*own, *parameters), tuple(inner.steps), tuple(results), types)

    def swapped(self, results, like):
        """Have the results of the first one's type go round by one place."""
        types = [x and (self.shape(x), self.dtype(x)) for x in like]
        places = [n for n, type_ in enumerate(types) if type_ == types[0]]
        moves = dict(zip(places, places[1:] + places[:1], strict=True))
        return [results[moves.get(n, n)] for n in range(len(results))]

    def result(self, like, state):
        if like is None:
            return self.pool[-1] if self.chance(0.85) else self.pick()
        shape, dtype = self.shape(like), self.dtype(like)
        if self.nest and self.chance(0.6):  # so that the inner loop's work shows
            return self.fit(state, shape, dtype)
        made = self.choose(
            lambda: self.pick(shape, dtype),
            lambda: self.choose(self.product, self.factorise)(state),
            lambda: self.emit(f"{state} + {self.fit(self.factorise(state), shape, dtype)}"),
            lambda: self.emit(f"{state} + {self.pick(shape, dtype)}"),
            lambda: self.arithmetic(state),
            lambda: self.update(state),
            lambda: self.entry(state),
            lambda: self.entry(self.entry(state)),
            lambda: state,
            lambda: self.choose(self.scatter, self.window, self.stencil)(self.update(state)),
        )()
        return self.fit(made, shape, dtype)

    def state(self, x):
        shape, dtype = self.shape(x), self.dtype(x)
        types = [(None,), (shape,), (shape, dtype), (shape, dtype), (shape[1:],), ((),)]
        return [x, *(self.pick(*self.choose(*types)) for _ in range(self.choose(0, 0, 1, 2)))]

    def trips(self, *counts):
        """Choose a number of iterations, which is small where loops are nested."""
        nested = self.inner_nest or self.iterations > 9
        return self.random.choice((2, 3, 3, 4) if nested else counts)

    def fori(self, x):
        state, lower, upper = self.state(x), self.choose(0, 0, 1), self.trips(0, 1, 2, 3, 4, 5, 9)
        body = self.block(state, state, max(upper, 3), counter=lower, traced=True)
        if self.smooth != "reverse" and self.traced and self.chance(0.5):
            i, j = self.traced[-1], self.choose(*self.traced)
            triangles = (0, i), (0, f"{i} + 1"), (i, upper), (f"{i} + 1", upper), (j, f"{i} + 1")
            lower, upper = self.choose(*triangles)
        elif self.smooth != "reverse" and self.chance(0.3):
            lower, upper = self.choose(lower, self.inside((), 2)), self.inside((), 5)
        call = f"lambda i, state: {body.name}(xp.asarray(i, 'int64'), *state)"
        return self.emit(f"lax.fori_loop({lower}, {upper}, {call}, [{', '.join(state)}])", body)

    def while_(self, x):
        state, first = self.state(x), self.inside((), 3)
        body = self.block(state, state, 4, counter=0, traced=True)
        limit = self.choose("4", "2 + (xp.sum(xp.real(s[1])) > 0) * 2")
        test, call = f"lambda s: s[0] < {limit}", f"lambda s: [s[0] + 1, *{body.name}(*s)]"
        text = f"lax.while_loop({test}, {call}, [{first}, {', '.join(state)}])[1:]"
        return self.emit(text, body)

    def scan(self, x):
        state, length = self.state(x), self.trips(0, 1, 2, 3, 3, 4, 5, 17)
        xs = self.pick((length, *self.shape(self.choose(*state))))
        row = self.drawing.name("v", reference.rows(self.values[xs])[0])
        body = self.block([*state, row], [*state, None], max(length, 1))
        call = f"lambda state, row: ((r := {body.name}(*state, row))[:-1], r[-1])"
        scan = f"lax.scan({call}, [{', '.join(state)}], {xs}, reverse={self.chance(0.3)})"
        return self.emit(f"(lambda last, rows: [*last, rows])(*{scan})", body)

    def branch(self, x):
        state, choice = self.state(x), self.index((), 1)[0]
        if self.chance(0.3):
            choice = self.emit(f"(xp.sum(xp.real({x})) > 0.1).astype('int32')")
        blocks = [self.block(state, state)]
        self.inner_nest = ()  # one branch holds it
        blocks += [self.block(state, state) for _ in range(self.choose(1, 1, 2))]
        self.random.shuffle(blocks)
        names, operands = ", ".join(block.name for block in blocks), ", ".join(state)
        if len(blocks) == 2:
            return self.emit(f"lax.cond({choice} > 0, {names}, {operands})", *blocks)
        return self.emit(f"lax.switch({choice}, [{names}], {operands})", *blocks)

    def vmap(self, x):
        if self.inner_nest:
            x = self.pick((self.choose(2, 3), *self.shape(x)), self.dtype(x))
        axis = 0 if self.inner_nest else self.axis(x)
        count = self.shape(x)[axis]
        row = self.drawing.name("v", reference.rows(self.values[x], axis)[0])
        counters = self.emit(f"xp.arange({count})")
        body = self.block([row], [self.choose(row, None, None)], max(count, 1), counter=0)
        text = f"af.vmap({body.name}, (0, {axis}), {self.choose(0, -1)})({counters}, {x})"
        return self.emit(text, body)

    def derivative(self, x, mode=None):
        """Differentiate at a rough point, where only values that are always equal tie."""
        x = self.fit(x, self.shape(x), "float64")
        if not self.values[x].size or not np.isfinite(self.values[x].middle).all():
            raise Undecidable
        noise = self.new_input(self.shape(x), "float64", "rough")
        point = self.emit(f"{x} + {noise}")
        if (mode or self.choose("forward", *["reverse"] * 3)) == "forward":
            body = self.block([point], [None], 3, smooth="forward")
            direction = self.new_input(self.shape(x), "float64", "rough")
            call = f"lambda p: {body.name}(p)[0]"
            return self.emit(f"list(af.jvp({call}, ({point},), ({direction},)))", body)
        whole = self.values[x].size <= (2 if self.inner_nest else 12) and self.chance(0.5)
        body = self.block(
            [point], [None], 2 * self.values[x].size if whole else 3, smooth="reverse"
        )
        function = f"af.checkpoint({body.name})" if self.chance(0.1) else body.name
        if whole:
            return self.emit(f"af.grad(lambda p: xp.sum(xp.sin({function}(p)[0])))({point})", body)
        # Differences cost two evaluations an element, so a large gradient is checked along a line.
        loss = f"lambda t: xp.sum(xp.sin({function}({x} + t * {noise})[0]))"
        order = self.choose("grad", "hessian", "hessian")
        return self.emit(f"af.{order}({loss})({self.new_input((), 'float64', 'rough')})", body)

    grad = functools.partialmethod(derivative, mode="reverse")
    jvp = functools.partialmethod(derivative, mode="forward")


def draw(seed, largest=LARGEST, lines=LINES, loops=0):
    """Return the program of a seed, within limits on an array's elements and on its length.

    It has at least as many `loops` one inside another.
    """
    random = Random(seed)
    nest = _nest(random, loops) if loops else ()
    while True:
        with contextlib.suppress(Undecidable), np.errstate(all="ignore"):
            program = _program(Drawing(random, largest), nest)
            if program.source().count("\n") - 1 <= lines and loop_depth(program) >= loops:
                return program


def _nest(random, loops):
    """List the methods that make a nest of loops, with any branches and transformations in it."""
    derivative = random.choice([None, None, None, None, "grad", "grad", "jvp"])
    kinds = ["fori", "fori", "scan"] + ["while_"] * (derivative != "grad")
    nest = random.choices(kinds, k=loops)
    if random.random() < 0.3:
        nest.insert(random.randint(1, loops), "branch")
    nest = [derivative, *nest] if derivative else nest
    if random.random() < 0.35:
        nest.insert(random.choice([0, 0, 1]), "vmap")
    return nest


def _program(drawing, nest):
    top, random = Scope(drawing, [], nest=nest), drawing.random
    largest = min(drawing.largest, 4 * drawing.largest // 3 ** len(nest))
    shape = [random.choice(SMALL) for _ in range(top.choose(0, *[1, 2, 2, 2, 3, 3] * 3, 4))]
    while math.prod(shape) > largest:
        shape.pop()
    for axis in random.choices(range(len(shape)), k=top.choose(0, 0, 1, 2) if shape else 0):
        rest = math.prod(shape) // shape[axis]
        shape[axis] = top.choose(1, *(n for n in LARGE if n * rest <= largest))
    if shape and top.chance(0.04):
        shape[random.randrange(len(shape))] = 0
    floats = ["float32", "float64"] * 8 if nest else []
    top.pool = [top.new_input(shape, random.choice(DTYPES + floats))]
    if nest:
        top.enter(top.pool[0])
    top.grow(top.choose(0, 0, 1) if nest else top.choose(2, 2, 3, 3, 3, 4, 4, 5, 6, 10))
    results = [top.pool[-1], *random.choices(top.pool, k=top.choose(0, 1, 1, 2))]
    options = top.chance(0.25), top.chance(0.15)
    return without_dead_code(Program(drawing.inputs, tuple(top.steps), tuple(results), *options))
