"""The verifier of graphs catches each kind of fault."""

from dataclasses import replace

import pytest
from passes import f32, traced

import afarray.numpy as xp
from afarray import lax
from afarray.compiler.graphs.analysis import at_every_depth, verify


@pytest.fixture
def graph():
    return verify(traced(lambda x: xp.exp(-x), f32(4)))


def test_a_value_read_before_it_is_made(graph):
    with pytest.raises(AssertionError, match="unmade"):
        verify(replace(graph, nodes=graph.nodes[::-1]))


def test_an_output_that_nothing_makes(graph):
    with pytest.raises(AssertionError, match="unmade"):
        verify(replace(graph, nodes=graph.nodes[:1]))


def test_a_value_made_twice(graph):
    with pytest.raises(AssertionError, match="made twice"):
        verify(replace(graph, nodes=graph.nodes * 2))


def test_a_type_that_the_rule_does_not_give(graph):
    graph.outputs[0].type = f32(5).type
    with pytest.raises(AssertionError, match=r"exp gives float32\[4\], not float32\[5\]"):
        verify(graph)


def test_a_fault_in_the_body_of_a_loop():
    graph = traced(lambda x: lax.fori_loop(0, 3, lambda i, x: -x, x), f32(4))
    graph.nodes[-1].params["body"].nodes *= 2
    with pytest.raises(AssertionError, match="made twice"):
        at_every_depth(verify, graph)
