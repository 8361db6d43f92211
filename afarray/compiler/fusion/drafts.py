"""The kernels that fusion is filling, and what they ask of the values not yet placed.

Stored values of one level and one shape share a kernel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from afarray.compiler.cost import MAX_KERNEL_REDUCTIONS, SMALL_ROW, CostModel
from afarray.compiler.fusion.choices import Choices, Demands
from afarray.compiler.fusion.draft import Draft
from afarray.compiler.fusion.lower import Lowering
from afarray.compiler.graphs.analysis import count_uses, producers
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.primitives import REDUCTIONS, is_movement, partial_reduce
from afarray.compiler.stages.expressions import Expr, Loop, Op, depth, iterations, postorder
from afarray.compiler.stages.indices import Index
from afarray.compiler.stages.program import Buffer, Copy, LibraryCall, Nested, Step, Store
from afarray.core.graph import Atom, Graph, Literal, Node, Variable
from afarray.core.types import Shape
from afarray.ops import movement


class Drafts:
    def __init__(self, graph: Graph, model: CostModel, inputs: list[Buffer]) -> None:
        self.lowering = Lowering()
        self.choices = Choices(model, Estimates(model, graph.nodes))
        self.producers = producers(graph)
        self._uses = count_uses(graph)
        self.demands: dict[Atom, Demands] = defaultdict(dict)
        self.needed_at: dict[Atom, int] = {}  # the highest level that needs it in memory
        self.levels: dict[int, list[Draft | LibraryCall | Nested]] = defaultdict(list)
        self._buffers: dict[Atom, Buffer] = dict(zip(graph.inputs, inputs, strict=True))
        self._shared: dict[tuple[int, Loop | None], Draft] = {}

    def steps(self) -> list[Step]:
        """Return the steps in an order in which they can run."""
        return [
            step.finish(self.lowering, self.buffer) if isinstance(step, Draft) else step
            for level in sorted(self.levels, reverse=True)
            for step in self.levels[level]
        ]

    def need(self, atom: Atom, level: int) -> None:
        self.needed_at[atom] = max(self.needed_at.get(atom, level), level)

    def unshaped(self, atom: Atom) -> Atom:
        """Buffers are dense, so a reshape is its operand's buffer."""
        while (node := self.producers.get(atom)) and node.primitive is movement.reshape:
            atom = node.inputs[0]
        return atom

    def in_memory(self, atom: Atom, level: int) -> Buffer:
        """Have a value stored before the steps of `level` run."""
        atom = self.unshaped(atom)
        if isinstance(atom, Literal) or self.buffer(atom).on_host:
            buffer = Buffer(atom.type)
            self.write(atom, buffer, level + 1, ())
            return buffer
        self.need(atom, level)
        return self.buffer(atom)

    def buffer(self, atom: Atom) -> Buffer:
        if atom not in self._buffers:
            self._buffers[atom] = Buffer(atom.type)
        return self._buffers[atom]

    def last_reader(self, variable: Variable) -> int:
        levels = [draft.level for draft in self.demands[variable]]
        return max([self.needed_at.get(variable, -1), *levels])

    def define(self, node: Node, demands: Demands) -> None:
        """Compute elements of a node's result inside the kernels that read them."""
        looped = node.primitive is partial_reduce or (
            node.primitive in REDUCTIONS and not self.choices.unrolls(node, demands)
        )
        for draft, elements in demands.items():
            if looped:
                draft.reductions += MAX_KERNEL_REDUCTIONS if self.choices.is_tiled(node) else 1
                if draft.split is None:
                    draft.split = depth(next(iter(elements)).scope)
            draft.arguments.discard(node.output)
            draft.operations += 0 if is_movement(node) else len(elements)
            for element in elements:
                definition = self.lowering.define(node, element.args, unroll=not looped)
                draft.definitions[element] = definition
                self.demand(draft, definition, node.inputs)

    def demand(self, draft: Draft, expr: Expr, operands: tuple[Atom, ...]) -> None:
        """Note the elements of `operands` that an expression reads."""
        for part in postorder([expr]):
            if part.op is Op.ELEMENT and part.detail in operands:
                self.demands[part.detail].setdefault(draft, {})[part] = None
                draft.arguments.add(part.detail)

    def add_store(self, draft: Draft, store: Store, operands: tuple[Atom, ...] = ()) -> None:
        """Add a store, which may read elements of `operands`."""
        draft.stores.append(store)
        draft.arguments.add(store.buffer)
        draft.operations += 1
        for expr in store.operands if operands else ():
            self.demand(draft, expr, operands)

    def join_reader(self, node: Node) -> bool:
        """Store a value from the first kernel that reads it, if that visits each element once."""
        variable = node.output
        demands = self.demands[variable]
        draft = max(demands, key=lambda reader: reader.level)
        others = [reader.level for reader in demands if reader is not draft]
        if draft.level <= max([self.needed_at.get(variable, -1), *others]):
            return False
        elements = list(demands[draft])
        scope = elements[0].scope
        if self._shared.get((draft.level, draft.innermost)) is not draft or not draft.has_loop(
            scope
        ):
            return False
        addresses = [self.lowering.address(x.args, variable.type.shape) for x in elements]
        _, points = self.lowering.nest(tuple(loop.extent for loop in draft.loops[: depth(scope)]))
        point = self.lowering.address(points, tuple(x.high + 1 for x in points))
        covering = [self.lowering.linear([(point, len(elements))], n) for n in range(len(elements))]
        if iterations(scope) * len(elements) != variable.type.size or set(addresses) != set(
            covering
        ):
            return False
        if scope is not draft.innermost and draft.split != depth(scope):
            if draft.split is not None or not self.choices.can_split(draft, scope):
                return False
        if self.choices.refusal(node, {draft: demands[draft]}):
            return False
        if not self.choices.can_take(draft, len(node.inputs) + 1):
            return False
        if scope is not draft.innermost:
            draft.split = depth(scope)
        self.define(node, {draft: dict.fromkeys(elements)})
        for address, element in zip(addresses, elements, strict=True):
            self.add_store(draft, Store(self.buffer(variable), address, element, scope))
        return True

    def _nests(self, atom: Atom) -> Iterator[tuple[tuple[Loop, ...], list[Index]]]:
        """Yield each nest of loops that stores a value, and the indices of an iteration."""
        lowering, shape = self.lowering, atom.type.shape
        if isinstance(atom, Literal) or not shape:
            yield (), [()]
        elif self.choices.writes_out_last_axis(atom):
            loops, index = lowering.nest(shape[:-1])
            yield loops, [(*index, lowering.number(last)) for last in range(shape[-1])]
        else:
            for strip in self.choices.strips(atom):
                loops, (*rows, along) = lowering.nest((*shape[:-1], len(strip)))
                yield loops, [(*rows, lowering.linear([(along, 1)], strip.start))]

    def new(self, level: int, loops: tuple[Loop, ...]) -> Draft:
        draft = Draft(level, loops)
        self.levels[level].append(draft)
        return draft

    def shared(
        self, level: int, loops: tuple[Loop, ...], arguments: int, reduces: bool = False
    ) -> Draft:
        key = (level, loops[-1] if loops else None)
        draft = self._shared.get(key)
        if (
            draft is None
            or not self.choices.can_take(draft, arguments)
            or (reduces and draft.split not in (None, len(loops)))
        ):
            draft = self._shared[key] = self.new(level, loops)
        return draft

    def store(self, node: Node, level: int) -> None:
        variable = node.output
        reduces = node.primitive in REDUCTIONS or node.primitive is partial_reduce
        for loops, indices in self._nests(variable):
            if reduces and self.choices.is_tiled(node):
                draft = self.new(level, loops)
            else:
                draft = self.shared(level, loops, len(node.inputs) + 1, reduces)
            elements = [self.lowering.element(variable, index) for index in indices]
            self.define(node, {draft: dict.fromkeys(elements)})
            for element in elements:
                address = self.lowering.address(element.args, variable.type.shape)
                self.add_store(
                    draft, Store(self.buffer(variable), address, element, draft.innermost)
                )

    def write(self, atom: Atom, buffer: Buffer, level: int, corner: Shape) -> None:
        """Store a value in the block of `buffer` that begins at `corner`."""
        lowering, shape = self.lowering, buffer.type.shape
        start = lowering.address([lowering.number(n) for n in corner], shape[: len(corner)])
        source = self._before_merging(atom)
        for loops, indices in self._nests(source):
            draft = self.shared(level, loops, 2)
            for index in indices:
                element = lowering.element(source, index)
                if source is not atom:
                    flat = lowering.address(index, source.type.shape)
                    index = lowering.unravel(flat, atom.type.shape)
                address = lowering.linear([(lowering.address(index, shape), 1), (start, 1)])
                self.add_store(draft, Store(buffer, address, element, draft.innermost), (source,))

    def _before_merging(self, atom: Atom) -> Atom:
        """Return what a value is reshaped from, if its merged axes would take divisions."""
        source = self.unshaped(atom)
        merges = source.type.ndim > atom.type.ndim and atom.type.size > SMALL_ROW
        return source if merges and not self.choices.estimates[source].flat else atom

    def is_read_once(self, atom: Atom) -> bool:
        """Tell an input of the graph that has one reader."""
        return atom not in self.producers and self._uses[atom] == 1

    def reads_in_step(self, draft: Draft, atom: Atom) -> bool:
        """Tell whether each iteration of a kernel reads only the element at its own indices."""
        index = self.lowering.nest(atom.type.shape)[1]
        return all(x.args == index for x in self.demands[atom].get(draft, ()))

    def is_broadcast(self, atom: Atom) -> bool:
        return atom in self.producers and self.producers[atom].primitive is movement.broadcast

    def start_as(
        self, atom: Atom, buffer: Buffer, level: int, covered: tuple[range, ...] = ()
    ) -> list[Copy]:
        """Have a buffer begin a level as a value. Return the copy that its kernel needs, if any."""
        if not self.is_broadcast(atom):
            return [Copy(self.in_memory(atom, level), buffer, covered)]
        self.write(atom, buffer, level + 1, ())  # filling costs less, and shares nothing
        return []
