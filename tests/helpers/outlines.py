"""Shows and runs what the graph passes make of a function, for devices of a real size."""

import inspect

import numpy as np
from passes import traced
from support import assert_same

import afarray as af
from afarray.compiler.pipeline import compile_graph
from afarray.compiler.stages.program import Kernel, LibraryCall
from afarray.compiler.target import Target
from afarray.core.graph import Graph, Variable
from afarray.core.types import array_type

CPU = Target()
GPU = Target(
    group_size=256, lanes=32, units=132, registers=256, max_arguments=240, cooperative=True
)


def _graph(function, inputs):
    return traced(function, *(Variable(array_type(x.shape, x.dtype)) for x in inputs))


def _graphs(function, inputs, target):
    """Return the traced graph and each pass's result, by name."""
    forms = {"trace": _graph(function, inputs)}
    compile_graph(forms["trace"], target, forms.__setitem__)
    return {name: form for name, form in forms.items() if isinstance(form, Graph)}


def _outline(graph):
    """List the nodes that compute, with their results' shapes, and indent those of a loop."""
    for node in graph.nodes:
        inner = [(name, x) for name, x in node.params.items() if isinstance(x, Graph)]
        for name, body in inner:
            yield f"{node.primitive} {name}:"
            yield from (f"  {line}" for line in _outline(body))
        if not inner and node.primitive.name not in ("reshape", "broadcast", "slice", "transpose"):
            yield f"{node.primitive}{list(node.outputs[0].type.shape)}"


def assert_pass(name, function, *inputs, before, after, target=CPU):
    """Compare outlines of the graph before and after a pass."""
    graphs = _graphs(function, inputs, target)
    earlier = list(graphs)[list(graphs).index(name) - 1]
    for graph, expected in ((graphs[earlier], before), (graphs[name], after)):
        assert "\n".join(_outline(graph)) == inspect.cleandoc(expected)


def rewritten(function, *inputs, target=CPU):
    """Return NumPy's results for the graph as traced, and as the passes on loops leave it."""
    *graphs, _ = _graphs(function, inputs, target).values()  # NumPy cannot run what is decomposed
    prepare = af.devices("cpu")[0]._driver.prepare
    return [prepare(graph)(*inputs) for graph in (graphs[0], graphs[-1])]


def assert_unchanged(function, *inputs, target=CPU, ulps=0):
    for expected, actual in zip(*rewritten(function, *inputs, target=target), strict=True):
        assert_same(actual, expected, ulps, scale=np.abs(expected).max())


def loop_steps(function, *inputs, target=CPU):
    """Count the kernels and the library calls of each program inside the outermost."""
    _, *programs = compile_graph(_graph(function, inputs), target).walk()
    return [
        tuple(sum(isinstance(step, kind) for step in x.steps) for kind in (Kernel, LibraryCall))
        for x in programs
    ]
