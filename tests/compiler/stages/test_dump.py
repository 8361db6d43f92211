"""The verifier of programs catches each kind of fault."""

import pytest
from passes import f32, forms, traced

import afarray.numpy as xp
from afarray import lax
from afarray.compiler.stages.dump import verify


@pytest.fixture
def program():
    """Two kernels, of which the second reads what the first writes."""
    return forms(traced(lambda x: x / x.sum(0), f32(8, 6)))["plan_buffers"]


def test_a_buffer_read_before_it_is_written(program):
    program.steps.reverse()
    with pytest.raises(AssertionError, match="read before it is written"):
        verify(program)


def test_an_output_that_nothing_writes(program):
    program.steps.pop()
    with pytest.raises(AssertionError, match="return"):
        verify(program)


def test_a_write_to_an_input_that_is_not_donated(program):
    (x,) = program.inputs
    program.steps[-1].stores[0].buffer, program.outputs = x, [(x, x.type)]
    with pytest.raises(AssertionError, match="an input is overwritten"):
        verify(program)
    x.donated = True
    assert verify(program) is program


def test_a_store_outside_the_loop_of_its_value(program):
    program.steps[-1].stores[0].scope = None
    with pytest.raises(AssertionError, match="a store out of scope"):
        verify(program)


def test_a_copy_of_what_is_not_written_yet():
    program = forms(traced(lambda x: (-x).at[0].set(1), f32(8)))["fuse"]
    program.steps.reverse()
    with pytest.raises(AssertionError, match="unwritten"):
        verify(program)


def test_a_fault_in_the_body_of_a_loop():
    graph = traced(lambda x: lax.fori_loop(0, 3, lambda i, x: xp.sort(-x), x), f32(80))
    program = forms(graph)["plan_buffers"]
    program.steps[-1].programs[0].steps.reverse()
    with pytest.raises(AssertionError, match="read before it is written"):
        verify(program)
