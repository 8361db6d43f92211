"""Keeps the compiler's programs in the disk cache, so that a later process skips its passes."""

from __future__ import annotations

import copyreg
import functools
import hashlib
import io
import itertools
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from afarray._version import __version__
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.rendered import Rendered
from afarray.compiler.stages.indices import Indices
from afarray.compiler.stages.program import Buffer, Kernel, Program
from afarray.compiler.target import Target
from afarray.core.graph import Graph, Node, walk
from afarray.core.primitive import PRIMITIVES, Primitive
from afarray.core.types import ArrayType, array_type
from afarray.ops.elementwise import Elementwise
from afarray.toolkit.disk_cache import cached_build

# Writing an entry takes as long as compiling a small graph, so only a process's first are kept.
_SMALL_NODES, _MOST_SMALL = 16, 256
_small_graphs = itertools.count()
# An entry is valid only for the code that made it, which also changes between versions.
_FOLDERS = [Path(__file__).parents[1] / name for name in ("compiler", "core", "ops", "toolkit")]
_FILES = [file.stat() for folder in _FOLDERS for file in sorted(folder.rglob("*.py"))]


@functools.cache
def _compiler(dialect: Dialect) -> str:
    facts = __version__, np.__version__, [(x.st_size, x.st_mtime_ns) for x in _FILES], dialect
    return hashlib.sha256(repr(facts).encode()).hexdigest()


class _Printed(Kernel):
    """All that linking needs of a kernel."""

    reads: Any = ()
    writes: Any = ()

    def __init__(self, reads: list[Buffer], writes: list[Buffer]) -> None:
        self.reads, self.writes = reads, writes


def _primitive(name: str) -> Primitive:
    return PRIMITIVES[name]


def _node(node: Node) -> tuple[Any, ...]:
    """A parameter that is a function serves only the transformations."""
    params = {name: value for name, value in node.params.items() if not callable(value)}
    return Node, (node.primitive, node.inputs, params, node.outputs)


class _Pickler(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | {
        Primitive: lambda x: (_primitive, (x.name,)),
        Elementwise: lambda x: (_primitive, (x.name,)),
        ArrayType: lambda x: (array_type, (x.shape, x.dtype, x.weak)),
        Graph: lambda x: (Graph, (x.inputs, x.nodes, x.outputs)),
        Node: _node,
        Kernel: lambda x: (_Printed, (x.reads, x.writes)),
        Indices: lambda x: (Indices, ()),
    }


def _pickled(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def cached_program(
    render: Callable[[Graph, Target, Dialect], tuple[Program, Rendered]],
    graph: Graph,
    target: Target,
    dialect: Dialect,
) -> tuple[Program, Rendered]:
    """Return what `render` does, with no more in it than linking needs."""
    if sum(1 for _ in walk(graph.nodes)) < _SMALL_NODES and next(_small_graphs) >= _MOST_SMALL:
        return render(graph, target, dialect)
    return cached_build(
        _pickled((graph, target)).hex(),
        _compiler(dialect),
        lambda _: _pickled(render(graph, target, dialect)),
        pickle.loads,
        "program",
    )
