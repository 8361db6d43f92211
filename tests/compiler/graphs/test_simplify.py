"""The simplifier shares, folds and drops nodes, and changes no value."""

from passes import before_and_after, f32, i32, traced

import afarray.numpy as xp
from afarray.compiler.graphs.simplify import Simplifier
from afarray.core.graph import rewrite


def test_equal_nodes_are_shared_and_small_powers_multiplied(same_dump):
    graph = traced(lambda x: xp.sin(x) ** 3 + xp.sin(x), f32(4))
    expected = """
        graph(v0: float32[4]):
          v1: float32[4] = sin(v0)
          v2: float32[4] = broadcast(3.0, shape=(4,))
          v3: float32[4] = power(v1, v2)
          v4: float32[4] = sin(v0)
          v5: float32[4] = add(v3, v4)
          return v5
        -->
        graph(v0: float32[4]):
          v1: float32[4] = sin(v0)
          v2: float32[4] = multiply(v1, v1)
          v3: float32[4] = multiply(v1, v2)
          v4: float32[4] = add(v3, v1)
          return v4
    """
    same_dump(before_and_after(graph, rewrite(graph, Simplifier())), expected)


def test_constants_are_folded_and_only_integers_lose_a_zero(same_dump):
    graph = traced(lambda n, x: (n + (xp.ones_like(n) - 1), x + 0), i32(), f32())
    expected = """
        graph(v0: int32[], v1: float32[]):
          v2: int32[] = subtract(1, 1)
          v3: int32[] = add(v0, v2)
          v4: float32[] = add(v1, 0.0)
          return v3, v4
        -->
        graph(v0: int32[], v1: float32[]):
          v2: float32[] = add(v1, 0.0)
          return v0, v2
    """
    same_dump(before_and_after(graph, rewrite(graph, Simplifier())), expected)


def test_a_choice_moves_inside_an_update(same_dump):
    graph = traced(lambda x, n: xp.where(n > 0, x.at[:2].set(1), x), f32(8), i32())
    expected = """
        graph(v0: float32[8], v1: int32[]):
          v2: bool[] = less(0, v1)
          v3: float32[2] = broadcast(1.0, shape=(2,))
          v4: float32[8] = update(v0, v3, 0, steps=(1,))
          v5: bool[8] = broadcast(v2, shape=(8,))
          v6: float32[8] = select(v5, v4, v0)
          return v6
        -->
        graph(v0: float32[8], v1: int32[]):
          v2: bool[] = less(0, v1)
          v3: float32[2] = broadcast(1.0, shape=(2,))
          v4: float32[2] = slice(v0, 0, shape=(2,), steps=(1,))
          v5: bool[2] = broadcast(v2, shape=(2,))
          v6: float32[2] = select(v5, v3, v4)
          v7: float32[8] = update(v0, v6, 0, steps=(1,))
          return v7
    """
    same_dump(before_and_after(graph, rewrite(graph, Simplifier())), expected)


def test_moving_only_axes_of_one_element_is_a_reshape():
    graph = traced(lambda x: (x.transpose(1, 0, 2), x.transpose(2, 1, 0)), f32(3, 1, 4))
    assert [x.primitive.name for x in rewrite(graph, Simplifier()).nodes] == [
        "reshape",
        "transpose",
    ]
