"""Writes a loop or a branch as instructions for the machine in `runner.c`.

Slots are numbered, and get their memory before it starts, so only calls of Python allocate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from afarray.backend_api import (
    ArrayType,
    Buffer,
    Executable,
    Kernel,
    LibraryCall,
    Nested,
    Program,
    Slots,
)

from .runner import Launch, Op, Runner


class Assembly:
    """The instructions for one outermost loop or branch.

    `plan` gives what runs a step, or None for a loop or a branch that is the machine's to drive.
    """

    def __init__(
        self,
        step: Nested,
        plan: Callable[[Kernel | LibraryCall | Nested], list[Launch] | Executable | None],
        allocator: Callable[[ArrayType], Callable[[], np.ndarray]],
    ) -> None:
        self._plan, self._allocator, self._slots = plan, allocator, Slots(step)
        self._code: list[int] = []
        self._referents: list[Launch | Executable] = []
        given = [*step.scalars, *step.operands]
        self._numbers = {buffer: number for number, buffer in enumerate(given)}
        self._given = len(given)
        self._makers: list[Callable[[], np.ndarray]] = []  # for the slots after those given
        self._nested(step)
        self._emit(Op.RETURN, *self._list(step.writes))

    def executable(self, runner: Runner) -> Executable:
        run, makers = runner.function(self._code, self._referents), self._makers
        return lambda *given: run(*given, *[make() for make in makers])

    def _slot(self, source: Buffer | int, make: Callable[[], np.ndarray] | None = None) -> int:
        slot = source if isinstance(source, int) else self._slots[source]
        if slot not in self._numbers:
            self._numbers[slot] = self._given + len(self._makers)
            self._makers.append(
                make or (_constant(slot) if isinstance(slot, int) else self._allocator(slot.type))
            )
        return self._numbers[slot]

    def _list(self, sources: Sequence[Buffer | int]) -> list[int]:
        return [len(sources), *map(self._slot, sources)]

    def _emit(self, *words: int) -> int:
        """Add an instruction, and return the place of its last word."""
        self._code += words
        return len(self._code) - 1

    def _land(self, *jumps: int) -> None:
        for jump in jumps:
            self._code[jump] = len(self._code)

    def _inline(self, program: Program) -> None:
        for step in program.steps:
            plan = self._plan(step)
            if isinstance(plan, list):
                for launch in plan:
                    self._emit(Op.LAUNCH, launch.address, *self._list(launch.buffers))
                self._referents += plan
            elif plan:
                for buffer in step.writes:
                    if self._slots[buffer] is buffer:  # the call brings its own memory
                        self._slot(buffer, _constant(0))
                given = [*step.scalars, *step.operands] if isinstance(step, Nested) else step.reads
                self._emit(
                    Op.CALL, len(self._referents), *self._list(given), *self._list(step.writes)
                )
                self._referents.append(plan)
            elif isinstance(step, Nested):
                self._nested(step)
        for pair in self._slots.swaps[program]:
            self._emit(Op.SWAP, *map(self._slot, pair))

    def _nested(self, step: Nested) -> None:
        scalars, kind = list(map(self._slot, step.scalars)), step.node.primitive.name
        if kind == "cond":
            exits = []
            for number, program in enumerate(step.programs):
                other = self._emit(Op.JUMP_UNLESS_LESS, scalars[0], self._slot(number + 1), 0)
                self._inline(program)
                exits.append(self._emit(Op.JUMP, 0))
                self._land(other)
            self._land(*exits)
            return
        body = step.programs[0]
        if kind == "repeat":
            counter = self._slot(body.inputs[0])
            top = self._emit(Op.COPY, counter, scalars[0]) + 1
            done = self._emit(Op.JUMP_UNLESS_LESS, counter, scalars[1], 0)
            self._inline(body)
            self._emit(Op.INCREMENT, counter)
        else:
            top, test = len(self._code), step.programs[1]
            self._inline(test)
            done = self._emit(Op.JUMP_UNLESS_TRUE, self._slot(test.outputs[0][0]), 0)
            self._inline(body)
        self._emit(Op.JUMP, top)
        self._land(done)


def _constant(value: int) -> Callable[[], np.ndarray]:
    array = np.array(value, np.int64)
    return lambda: array
