"""Writes a loop or a branch as instructions for the machine in `runner.c`.

Each buffer has a numbered slot. An iteration hands its results to the next by swapping slots, so
that only library calls allocate while the loop runs.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from afarray.backend_api import ArrayType, Buffer, Executable, Kernel, LibraryCall, Nested, Program

from .runner import Launch, Op, Runner

_new_counter = functools.partial(np.empty, (), np.int64)


class Assembly:
    """The instructions for one outermost loop or branch."""

    def __init__(
        self,
        step: Nested,
        launch: Callable[[Kernel], Launch],
        library_call: Callable[[LibraryCall], Executable],
        allocator: Callable[[ArrayType], Callable[[], np.ndarray]],
    ) -> None:
        self._launch, self._library_call, self._allocator = launch, library_call, allocator
        self._code: list[int] = []
        self._referents: list[Launch | Executable] = []
        given = [*step.scalars, *step.operands]
        self._slots = {buffer: number for number, buffer in enumerate(given)}
        self._given = len(given)
        self._makers: list[Callable[[], np.ndarray]] = []  # for the slots after those given
        self._nested(step)
        self._emit(Op.RETURN, *self._list(step.writes))

    def executable(self, runner: Runner) -> Executable:
        run, makers = runner.function(self._code, self._referents), self._makers
        return lambda *given: run(*given, *[make() for make in makers])

    def _new_slot(self, make: Callable[[], np.ndarray]) -> int:
        self._makers.append(make)
        return self._given + len(self._makers) - 1

    def _new_constant(self, value: int) -> int:
        constant = np.array(value, np.int64)
        return self._new_slot(lambda: constant)

    def _slot(self, buffer: Buffer | int) -> int:
        if buffer not in self._slots:
            self._slots[buffer] = (
                self._new_constant(buffer)
                if isinstance(buffer, int)
                else self._new_slot(self._allocator(buffer.type))
            )
        return self._slots[buffer]

    def _list(self, buffers: Sequence[Buffer]) -> list[int]:
        return [len(buffers), *map(self._slot, buffers)]

    def _emit(self, *words: int) -> int:
        """Add an instruction, and return the place of its last word."""
        self._code += words
        return len(self._code) - 1

    def _land(self, *jumps: int) -> None:
        for jump in jumps:
            self._code[jump] = len(self._code)

    def _inline(self, program: Program, inputs: Sequence[int]) -> list[int]:
        """Add a program's steps. A buffer takes over the slot of a dead one of its type."""
        self._slots.update(zip(program.inputs, inputs, strict=True))
        touched = {step: dict.fromkeys([*step.reads, *step.writes]) for step in program.steps}
        last_use = {buffer: step for step in program.steps for buffer in touched[step]}
        # A loop's results share the slots of its operands.
        lent = {b for step in program.steps if isinstance(step, Nested) for b in touched[step]}
        reusable = set(program.temporaries()) - lent
        spare: dict[ArrayType, list[int]] = defaultdict(list)
        for step in program.steps:
            if isinstance(step, Nested):
                self._nested(step)
                continue
            for buffer in step.writes:
                if buffer not in self._slots and spare[buffer.type]:
                    self._slots[buffer] = spare[buffer.type].pop()
            if isinstance(step, Kernel):
                self._referents.append(launch := self._launch(step))
                self._emit(Op.LAUNCH, launch.address, *self._list(launch.buffers))
            else:
                self._call(step)
            for buffer in touched[step]:
                if buffer in reusable and last_use[buffer] is step:
                    spare[buffer.type].append(self._slots[buffer])
        return [self._slot(buffer) for buffer, _ in program.outputs]

    def _call(self, call: LibraryCall) -> None:
        for buffer in call.writes:
            if buffer not in self._slots:  # the call brings its own memory
                self._slots[buffer] = self._new_constant(0)
        self._emit(Op.CALL, len(self._referents), *self._list(call.reads), *self._list(call.writes))
        self._referents.append(self._library_call(call))

    def _move(self, sources: list[int], destinations: Sequence[int]) -> None:
        """Bring the buffers of distinct slots into others, all at once."""
        reader = {source: number for number, source in enumerate(sources)}
        for number, destination in enumerate(destinations):
            source = sources[number]
            if source != destination:
                self._emit(Op.SWAP, source, destination)
                if destination in reader:  # what was there is now at `source`
                    reader[source] = other = reader.pop(destination)
                    sources[other] = source

    def _nested(self, step: Nested) -> None:
        scalars = list(map(self._slot, step.scalars))
        operands = list(map(self._slot, step.operands))
        kind = step.node.primitive.name
        if kind == "cond":
            exits = []
            for number, program in enumerate(step.programs):
                other = self._emit(Op.JUMP_UNLESS_LESS, scalars[0], self._slot(number + 1), 0)
                self._move(self._inline(program, operands), list(map(self._slot, step.writes)))
                exits.append(self._emit(Op.JUMP, 0))
                self._land(other)
            self._land(*exits)
            return
        carries = operands[: len(step.writes)]
        counter = [self._new_slot(_new_counter)] if kind == "repeat" else []
        if counter:
            self._emit(Op.COPY, *counter, scalars[0])
        top = len(self._code)
        if counter:
            done = self._emit(Op.JUMP_UNLESS_LESS, *counter, scalars[1], 0)
        else:
            done = self._emit(Op.JUMP_UNLESS_TRUE, *self._inline(step.programs[1], operands), 0)
        self._move(self._inline(step.programs[0], counter + operands), carries)
        if counter:
            self._emit(Op.INCREMENT, *counter)
        self._emit(Op.JUMP, top)
        self._land(done)
        self._slots.update(zip(step.writes, carries, strict=True))
