"""`decompose` leaves reductions of one axis, with enough work to do side by side."""

import functools

from passes import change, f32, i32, traced

import afarray.numpy as xp
from afarray.ops import indexing
from afarray.runtime.bind import apply


def test_a_small_product_becomes_a_reduction(same_dump):
    graph = traced(xp.matmul, f32(2, 3), f32(3, 4))
    expected = """
        graph(v0: float32[2, 3], v1: float32[3, 4]):
          v2: float32[2, 4] = matmul(v0, v1)
          return v2
        -->
        graph(v0: float32[2, 3], v1: float32[3, 4]):
          v2: float32[2, 3, 1] = reshape(v0, shape=(2, 3, 1))
          v3: float32[2, 3, 4] = broadcast(v2, shape=(2, 3, 4))
          v4: float32[1, 3, 4] = reshape(v1, shape=(1, 3, 4))
          v5: float32[2, 3, 4] = broadcast(v4, shape=(2, 3, 4))
          v6: float32[2, 3, 4] = multiply(v3, v5)
          v7: float32[2, 4] = reduce(v6, axes=(1,), op=add)
          return v7
    """
    same_dump(change("decompose", graph), expected)


def test_a_long_sum_is_flattened_and_cut_into_pieces(same_dump):
    graph = traced(xp.sum, f32(256, 512))
    expected = """
        graph(v0: float32[256, 512]):
          v1: float32[] = reduce(v0, axes=(0, 1), op=add)
          return v1
        -->
        graph(v0: float32[256, 512]):
          v1: float32[131072] = reshape(v0, shape=(131072,))
          v2: float32[4] = partial_reduce(v1, axis=0, op=add, chunk=32768, positions=False)
          v3: float32[] = reduce(v2, axes=(0,), op=add)
          return v3
    """
    same_dump(change("decompose", graph), expected)


def test_a_long_running_sum_is_reduced_in_pieces_and_then_scanned(same_dump):
    graph = traced(xp.cumsum, f32(2**17))
    expected = """
        graph(v0: float32[131072]):
          v1: float32[131072] = cumulate(v0, axis=0, op=add)
          return v1
        -->
        graph(v0: float32[131072]):
          v1: float32[4] = partial_reduce(v0, axis=0, op=add, chunk=32768, positions=False)
          v2: float32[4] = cumulate(v1, axis=0, op=add)
          v3: float32[131072] = partial_cumulate(v0, v2, axis=0, op=add, chunk=32768)
          return v3
    """
    same_dump(change("decompose", graph), expected)


def test_many_values_are_scattered_into_private_copies(same_dump):
    scatter = functools.partial(apply, indexing.scatter, op="add", unique=False)
    graph = traced(scatter, f32(8), f32(2**16), i32(2**16))
    expected = """
        graph(v0: float32[8], v1: float32[65536], v2: int32[65536]):
          v3: float32[8] = scatter(v0, v1, v2, op=add, unique=False)
          return v3
        -->
        graph(v0: float32[8], v1: float32[65536], v2: int32[65536]):
          v3: float32[2, 8] = partial_scatter(v1, v2, shape=(8,), op=add, chunk=32768)
          v4: float32[8] = reduce(v3, axes=(0,), op=add)
          v5: float32[8] = add(v0, v4)
          return v5
    """
    same_dump(change("decompose", graph), expected)
