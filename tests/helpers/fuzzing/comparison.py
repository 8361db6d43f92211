"""Runs one program op by op, deferred and jitted, and compares each result with NumPy's."""

import functools
import traceback
from typing import NamedTuple

import numpy as np

import afarray as af
import afarray.numpy as xp
from afarray import lax

from . import reference
from .balls import Ball
from .operations import REFUSALS
from .relay import relayed


class Verdict(NamedTuple):
    """`failure` names a kind of failure, which shrinking preserves. The counts are of elements."""

    failure: str | None = None
    detail: str = ""
    elements: int = 0
    sharp: int = 0


INVALID = "NumPy refuses the program"
MODES = ("op by op", "deferred", "jit")


def define(source):
    """Return the function `program` that a source defines."""
    definitions = {}
    exec(source, definitions)
    return definitions["program"]


def results_of(mode, program, values, donate, in_turn):
    """Return a program's results, followed by what has become of the inputs that it was lent.

    Deferring small calls needs AF_FUSION=all. The program's own variables are gone before its
    results are read, so the calls fuse and update in place.
    """
    function, arrays = functools.partial(program, af, xp, lax), [xp.asarray(x) for x in values]
    if mode == "jit":
        function = af.jit(function, donate_argnums=tuple(range(len(arrays))) if donate else ())
        if not donate:
            function(*arrays)  # a first call must leave nothing behind that changes the second
    with af.fusion(mode != "op by op"):
        results = function(*arrays)
    if donate:
        arrays.clear()
    for part in results[::-1] if in_turn else [results]:
        af.block_until_ready(part)
    return [np.asarray(x) for x in [*results, *arrays]]


def difference(actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    wrong = np.argwhere(expected.excludes(actual))
    if not len(wrong):
        return None
    at = tuple(wrong[0].tolist())
    return (
        f"has {len(wrong)} of {actual.size} elements wrong: at {at}, {actual[at]!r} and not "
        f"{expected.middle[at]!r} within {expected.radius[at]:.3g}"
    )


def results_of_threads(source, values, donate):
    arrays = [xp.asarray(x) for x in values]
    return [[np.asarray(x) for x in [*y, *arrays * (not donate)]] for y in relayed(source, arrays)]


def compare(source, inputs, donate=False, in_turn=False, threads=False):
    """Judge the function `program` that a source defines, on the active backend."""
    values, program = [x.values() for x in inputs], define(source)
    try:
        with np.errstate(all="ignore"):
            expected = program(reference.af, reference.xp, reference.lax, *map(Ball, values))
    except (*REFUSALS, NameError) as error:
        return Verdict(INVALID, repr(error))
    wanted = {f"result {n}": x for n, x in enumerate(expected)}
    wanted |= {} if donate else {f"input {n}": Ball(x) for n, x in enumerate(values)}
    for mode in ["threads"] if threads else MODES:
        try:
            if threads:
                runs = results_of_threads(source, values, donate)
            else:
                runs = [results_of(mode, program, values, donate, in_turn)]
        except Exception as error:
            return Verdict(type(error).__name__, f"{mode}\n{traceback.format_exc(-6)[:3000]}")
        for (name, ball), actual in (x for y in runs for x in zip(wanted.items(), y, strict=True)):
            with np.errstate(all="ignore"):
                if text := difference(actual, ball):
                    return Verdict(f"a wrong {name.split()[0]}", f"{mode}, {name} {text}")
    with np.errstate(all="ignore"):
        sharp = sum(x.count_sharp() for x in expected)
    return Verdict(elements=sum(x.size for x in expected), sharp=sharp)
