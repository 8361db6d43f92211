"""Prepares the loops that Python will drive on a GPU, so that it can start iterations in batches.

Unless a recording can test it, a `while` is tested once a batch. The batch in which it ends is
thrown away, and done again an iteration at a time. A `repeat` counts on the device, so that each
batch is the same launches and can be replayed.
"""

from __future__ import annotations

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import count_uses, product_sizes
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, repeat
from afarray.compiler.primitives import ELIMINATIONS, RECORDED_CALLS
from afarray.core.graph import Atom, Graph, Node, Variable, replay, walk
from afarray.ops import control, linalg

_ONE_GROUP = 2**15  # elements, beyond which a loop without cooperating groups will be driven
_SHORT = 2**20  # elements, beyond which an iteration takes much longer than reading its verdict


def batch_loops(graph: Graph, model: CostModel) -> Graph:
    def is_called(node: Node) -> bool:
        if node.primitive is not linalg.matmul:
            return node.primitive in RECORDED_CALLS
        return not in_loops.generates_product(*product_sizes(node))

    def edit(loop: OpenLoop) -> dict[Variable, Atom]:
        body, target = loop.body, model.target
        calls = any(map(is_called, walk(body.nodes)))
        is_flat = not any(node.primitive in control.LOOPS_AND_BRANCHES for node in body.nodes)
        largest = max((x.type.size for node in body.nodes for x in node.outputs), default=0)
        is_wide = largest > _ONE_GROUP and not target.cooperative
        driven = is_wide or (calls and not target.replays_conditions)
        verdicts = [x for x in loop.carries if loop.test and x in loop.test.outputs]
        replays = target.replays if is_flat else target.replays_conditions
        is_short = largest <= _SHORT and ELIMINATIONS.isdisjoint(x.primitive for x in body.nodes)
        if is_flat and verdicts and driven and is_short:
            _test_once_a_batch(loop, body, *verdicts)
        elif calls and replays and any(count_uses(body)[x] for x in loop.index):
            _count_on_the_device(loop, body)
        return loop.close()

    in_loops = CostModel(model.target, repeated=True)
    return edit_loops(graph, edit) if model.target.is_gpu else graph


def _test_once_a_batch(loop: OpenLoop, body: Graph, verdict: Variable) -> None:
    """Put a loop before this one that goes on for as many whole batches as it can."""
    order = [*loop.carries, *(x for x in loop.outside if x not in loop.carries)]
    count, builder = len(loop.carries), Simplifier()
    place = order.index(verdict)

    def step(iteration: Term, going: Term, *given: Term) -> list[Term]:
        terms = dict(zip(order, given, strict=True))
        atoms = replay(body, [terms[x].atom for x in body.inputs], iteration.builder.add)
        results = [Term(iteration.builder, atom) for atom in atoms]
        return [going & results[place], *results]

    firsts = [loop.outside[x] for x in (*order[:count], verdict, *order)]
    given = tuple(Variable(x.type) for x in firsts)  # the state, and then a batch further on
    ahead = [Term(builder, x) for x in given[count:]]
    further = repeat(limits.BATCH, step, ahead[: count + 1], *ahead[count + 1 :])
    params = {
        "test": Graph(given, (), (given[count],)),
        "body": builder.finish(given, [x.atom for x in (*ahead[1 : count + 1], *further)]),
        "carries": 2 * count + 1,
        "counted": False,
    }
    loop.outside |= zip(loop.carries, loop.outer.keep(control.while_, firsts, params), strict=False)


def _count_on_the_device(loop: OpenLoop, body: Graph) -> None:
    counter, loop.inner = loop.take_in(loop.bounds[0]), Simplifier()
    results = replay(body, [counter, *body.inputs[1:]], loop.inner.add)
    loop.carries = dict(zip(loop.carries, results, strict=True))
    loop.carries[counter] = (Term(loop.inner, counter) + 1).atom
