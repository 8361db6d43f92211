"""Takes a tiny function through the compiler, for a tiny device, and keeps what each pass makes."""

import dataclasses
from unittest.mock import patch

import numpy as np
from verifying import verify

import afarray as af
from afarray.compiler import pipeline
from afarray.compiler.log import dump
from afarray.compiler.schedule.value import Schedule, Side
from afarray.compiler.target import Target
from afarray.core.graph import Variable
from afarray.core.types import array_type
from afarray.ops.plain import plain_graph
from afarray.runtime.staging import stage

CPU = Target(lanes=4, units=2, registers=32, cache_bytes=256)
GPU = dataclasses.replace(CPU, group_size=4, lanes=2)


def f32(*shape, donated=False):
    return Variable(array_type(shape, np.dtype("float32")), donated=donated)


def i32(*shape):
    return Variable(array_type(shape, np.dtype("int32")))


def traced(function, *inputs):
    return plain_graph(stage(function, inputs, af.devices("cpu")[0], "a test").graph)


def tile(*sides, **choices):
    """Return a schedule, as a function of a profile. A side is an axis's number, lanes and each."""

    def schedule(profile):
        return Schedule(tuple(Side((profile.axes[n],), *rest) for n, *rest in sides), **choices)

    return schedule


def forms(graph, target=CPU, schedule=None):
    """Return each pass's verified result. With a schedule, go on with the program's one kernel."""
    found = {"trace": graph}

    def observe(name, form):
        verify(name, form)
        found[name] = form

    program = pipeline.compile_graph(graph, target, observe)
    if schedule:
        (kernel,) = program.steps
        with patch.object(pipeline, "choose", lambda profile, _: schedule(profile)):
            pipeline.schedule_kernel(kernel, target, observe)
    return found


def before_and_after(before, after):
    return f"{dump(before)}\n-->\n{dump(after)}"


def change(name, *arguments):
    """Return the dumps on both sides of one pass. The other arguments are those of `forms`."""
    found = forms(*arguments)
    return before_and_after(list(found.values())[list(found).index(name) - 1], found[name])
