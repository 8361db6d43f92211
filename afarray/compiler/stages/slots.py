"""Gives the buffers of a loop or a branch their slots, so that nothing is allocated while it runs.

A slot is named by the first buffer in it. An iteration writes a result into the slot of its carry
if that is free by then, and otherwise the two slots swap their memory when the iteration ends.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from afarray.compiler.stages.program import Buffer, Nested, Program
from afarray.core.types import ArrayType
from afarray.ops import control


class Slots:
    def __init__(self, step: Nested) -> None:
        self.swaps: dict[Program, list[tuple[Buffer, Buffer]]] = {}  # to make when each ends
        self._slots: dict[Buffer, Buffer] = {}
        self._nested(step)

    def __getitem__(self, buffer: Buffer) -> Buffer:
        return self._slots.get(buffer, buffer)

    def rings(self) -> dict[Buffer, list[Buffer]]:
        """Map each slot that swaps to all those whose memory it may come to have."""
        rings: dict[Buffer, list[Buffer]] = {}
        for pair in (pair for swaps in self.swaps.values() for pair in swaps):
            ring = list(dict.fromkeys(x for slot in pair for x in rings.get(slot, [slot])))
            rings |= dict.fromkeys(ring, ring)
        return rings

    def _nested(self, step: Nested) -> None:
        operands = [self[buffer] for buffer in step.operands]
        if step.node.primitive is control.cond:
            results = list(step.writes)
            for branch in step.programs:  # what one changes in place stays in its slot
                for number, (buffer, _) in enumerate(branch.outputs):
                    if buffer in branch.inputs:
                        slot = operands[branch.inputs.index(buffer)]
                        results[number] = results[number] if slot in results else slot
            for branch in step.programs:
                self._program(branch, operands, results)
        else:
            results, (body, *tests) = operands[: len(step.writes)], step.programs
            counter = body.inputs[: step.node.primitive is control.repeat]
            self._program(body, [*counter, *operands], results)
            for test in tests:
                self._program(test, operands, [])
        self._slots.update(zip(step.writes, results, strict=True))

    def _program(
        self, program: Program, inputs: Sequence[Buffer], results: Sequence[Buffer]
    ) -> None:
        self._slots.update(zip(program.inputs, inputs, strict=True))
        steps, outputs = program.steps, [buffer for buffer, _ in program.outputs]
        last_use = {x: n for n, step in enumerate(steps) for x in (*step.reads, *step.writes)}
        last_use |= dict.fromkeys(outputs, len(steps))
        busy_until = {self[x]: n for x, n in last_use.items() if x in self._slots}
        goals = {buffer: [slot] for buffer, slot in zip(outputs, results, strict=False)}
        own: dict[ArrayType, list[Buffer]] = defaultdict(list)
        for number, step in enumerate(steps):
            if isinstance(step, Nested):
                self._nested(step)
            for buffer in step.writes:
                if buffer not in self._slots:
                    known = (*goals.get(buffer, ()), *own[buffer.type])
                    free = (x for x in known if busy_until.get(x, -1) < number)
                    self._slots[buffer] = slot = next(free, buffer)
                    own[buffer.type] += [slot] * (slot is buffer)
                busy_until[self[buffer]] = last_use[buffer]

        sources, swaps = [self[buffer] for buffer in outputs], self.swaps.setdefault(program, [])
        for number, result in enumerate(results):
            if (source := sources[number]) is not result:
                swaps.append((source, result))
                sources = [source if x is result else x for x in sources]
