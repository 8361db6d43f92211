"""`use_backend` follows asyncio's tasks, and `set_backend` its thread."""

import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import afarray as af
import afarray.numpy as xp


@pytest.fixture
def other(need):
    return need("opencl")


def where():
    return str((xp.ones(2) + 1).backend)


def in_new_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


async def watch():
    seen = set()
    for _ in range(3):
        await asyncio.sleep(0)
        seen.add(where())
    return seen


def test_a_block_holds_in_its_task_and_in_the_tasks_that_it_starts(other):
    async def pinned(backend):
        with af.use_backend(backend):
            seen, child = await watch(), asyncio.create_task(watch())
        return seen, await child, await watch()

    async def main():
        return await asyncio.gather(pinned(other), pinned("cpu"), watch())

    assert asyncio.run(main()) == [({"opencl"}, {"opencl"}, {"cpu"}), ({"cpu"},) * 3, {"cpu"}]


def test_set_backend_in_a_task_is_for_the_whole_thread(other, default_backend):
    async def choose():
        af.set_backend(other)

    async def main():
        with af.use_backend("cpu"):
            blocked = asyncio.create_task(watch())
        return await asyncio.gather(watch(), blocked, choose())

    default_backend("cpu")
    seen, after = in_new_thread(lambda: (asyncio.run(main()), where()))
    assert (seen, after) == ([{"opencl"}, {"cpu"}, None], "opencl")


def test_a_copied_context_does_not_choose_for_another_thread(other, default_backend):
    default_backend("cpu")
    with af.use_backend(other):
        assert asyncio.run(asyncio.to_thread(where)) == "cpu"
        in_new_thread(contextvars.copy_context().run, af.set_backend, "cpu")
        assert where() == "opencl"


def test_a_block_on_the_default_follows_it(other, default_backend):
    default_backend("cpu")
    with af.use_backend("default"):
        assert where() == "cpu"
        default_backend(other)
        assert where() == "opencl"


def test_a_block_may_end_in_another_task(other):
    def blocked():
        with af.use_backend(other):
            yield where()
        yield where()

    steps = blocked()
    assert [contextvars.copy_context().run(next, steps) for _ in range(2)] == ["opencl", "cpu"]


def test_a_block_holds_while_an_operand_converts_itself(other):
    class Lazy:
        def __array__(self, dtype=None, copy=None):
            return np.asarray(where() == "opencl")

    with af.use_backend(other):
        assert xp.asarray(Lazy())
