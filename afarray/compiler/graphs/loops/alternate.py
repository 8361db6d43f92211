"""Gives two buffers, used by turns, to a stencil: updates of the same large windows, repeated.

Outside those windows the successive arrays never differ. So an update that reads the last array
can be made in the one before it, in place, and nothing has to be copied.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from afarray.compiler.graphs.analysis import carried_chains, producers, update_chains
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.primitives import is_fusable, reads_own_window
from afarray.core.graph import Atom, Graph, Literal, Node, Variable

_LARGE_WINDOW = 4  # a window of more than this fraction of its array is worth a second buffer


def alternate(graph: Graph) -> Graph:
    chains, sources = update_chains(graph), producers(graph)
    older = {}
    for chain in chains.values():
        earlier = chains.get(chain[0].inputs[0])
        if earlier and _windows(earlier) == _windows(chain) and _is_stencil(chain, sources):
            older[chain[0]] = earlier[0].inputs[0]
    return edit_loops(Graph(graph.inputs, tuple(_redirected(graph, older)), graph.outputs), _spares)


def _spares(loop: OpenLoop) -> dict[Variable, Atom]:
    """Have a loop carry the array before the last, for each stencil with fixed windows."""
    body, older = loop.body, dict[Node, Atom]()
    sources = producers(body)
    for carry, chain in carried_chains(body, loop.carries).items():
        fixed = all(isinstance(start, Literal) for node in chain for start in node.inputs[2:])
        if fixed and _is_stencil(chain, sources):
            older[chain[0]] = spare = loop.take_in(loop.outside[carry])
            loop.carries[spare] = carry
    loop.inner.nodes = _redirected(body, older)
    return loop.close()


def _redirected(graph: Graph, older: Mapping[Node, Atom]) -> list[Node]:
    return [replace(x, inputs=(older[x], *x.inputs[1:])) if x in older else x for x in graph.nodes]


def _windows(chain: list[Node]) -> list[Any]:
    return [(node.inputs[1].type.shape, node.inputs[2:], node.params) for node in chain]


def _is_stencil(chain: list[Node], sources: Mapping[Atom, Node]) -> bool:
    """Tell large updates that compute a position from the old values of other positions."""
    before, waiting, seen = chain[0].inputs[0], [node.inputs[1] for node in chain], set()
    if sum(values.type.size for values in waiting) * _LARGE_WINDOW <= before.type.size:
        return False
    while waiting:
        if (atom := waiting.pop()) is before:
            return True
        node = sources.get(atom)
        if node and node not in seen and is_fusable(node) and not reads_own_window(node, chain[0]):
            seen.add(node)
            waiting += node.inputs
    return False
