"""Moves a while loop's test to the end of its body, where it shares the body's kernels."""

from __future__ import annotations

from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.core.graph import Atom, Graph, Variable, replay


def carry_verdicts(graph: Graph) -> Graph:
    return edit_loops(graph, _carry_verdict)


def _carry_verdict(loop: OpenLoop) -> dict[Variable, Atom]:
    if (test := loop.test) and test.nodes:
        (first,) = replay(test, [loop.outside[x] for x in test.inputs], loop.outer.add)
        (after,) = replay(test, [loop.carries.get(x, x) for x in test.inputs], loop.inner.add)
        verdict = loop.take_in(first)
        loop.carries[verdict], loop.test = after, Graph((verdict,), (), (verdict,))
    return loop.close()
