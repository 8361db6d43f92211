"""`fuse` defines each value inside the kernels that read it, or stores it."""

from passes import GPU, change, f32, traced

from afarray import lax


def test_movements_only_rewrite_indices(same_dump):
    graph = traced(lambda a, b: -a.T[::-1] + b, f32(2, 3), f32(2))
    expected = """
        graph(v0: float32[2, 3], v1: float32[2]):
          v2: float32[3, 2] = transpose(v0, axes=(1, 0))
          v3: float32[3, 2] = slice(v2, 2, 0, shape=(3, 2), steps=(-1, 1))
          v4: float32[3, 2] = negative(v3)
          v5: float32[3, 2] = broadcast(v1, shape=(3, 2))
          v6: float32[3, 2] = add(v4, v5)
          return v6
        -->
        program(b0: float32[2, 3], b1: float32[2]):
          b2: float32[3, 2] = kernel(b0, b1):
            for i0 < 3, i1 < 2:
              v0 = b0[i0 * -1 + i1 * 3 + 2]
              v1 = negative(v0)
              v2 = b1[i1]
              v3 = add(v1, v2)
              b2[i0 * 2 + i1] <- v3
          return b2
    """
    same_dump(change("fuse", graph, GPU), expected)


def test_a_reduction_joins_the_kernel_that_reads_it(same_dump):
    graph = traced(lambda x: x / x.sum(1, keepdims=True), f32(4, 8))
    expected = """
        graph(v0: float32[4, 8]):
          v1: float32[4] = reduce(v0, axes=(1,), op=add)
          v2: float32[4, 1] = reshape(v1, shape=(4, 1))
          v3: float32[4, 8] = broadcast(v2, shape=(4, 8))
          v4: float32[4, 8] = divide(v0, v3)
          return v4
        -->
        program(b0: float32[4, 8]):
          b1: float32[4, 8] = kernel(b0):
            for i0 < 4, i1 < 8:
              v0 = b0[i0 * 8 + i1]
              v1 = reduce add of v0 over i1 < 8
              v2 = divide(v0, v1)
              b1[i0 * 8 + i1] <- v2
          return b1
    """
    same_dump(change("fuse", graph), expected)


def test_a_reduction_that_would_be_repeated_is_stored(same_dump):
    graph = traced(lambda x: x / x.sum(0), f32(8, 6))
    expected = """
        graph(v0: float32[8, 6]):
          v1: float32[6] = reduce(v0, axes=(0,), op=add)
          v2: float32[8, 6] = broadcast(v1, shape=(8, 6))
          v3: float32[8, 6] = divide(v0, v2)
          return v3
        -->
        program(b0: float32[8, 6]):
          b1: float32[6] = kernel(b0):
            for i0 < 6:
              v0 = b0[i0 + i1 * 6]
              v1 = reduce add of v0 over i1 < 8
              b1[i0] <- v1
          b2: float32[8, 6] = kernel(b0, b1):
            for i0 < 8, i1 < 6:
              v0 = b0[i0 * 6 + i1]
              v1 = b1[i1]
              v2 = divide(v0, v1)
              b2[i0 * 6 + i1] <- v2
          return b2
    """
    same_dump(change("fuse", graph), expected)


def test_a_loop_of_independent_elements_is_one_kernel(same_dump):
    graph = traced(lambda x: lax.fori_loop(0, 5, lambda i, y: y * x, x), f32(8))
    expected = """
        graph(v0: float32[8]):
          v1: float32[8] = repeat(0, 5, v0, v0, body=graph(v0: int64[], v1: float32[8], v2: float32[8]):
              v3: float32[8] = multiply(v1, v2)
              return v3, carries=1)
          return v1
        -->
        program(b0: float32[8]):
          b1: float32[8] = kernel(b0):
            for i0 < 8, i1 < 5:
              v0 = b0[i0]
              v1 = b2
              v2 = multiply(v1, v0)
              b2[0] <- v0
              b2[0] <- v2
              b1[i0] <- b2
          return b1
    """
    same_dump(change("fuse", graph), expected)


def test_a_barrier_stores_its_operand():
    def program(hold):
        return traced(lambda x: hold(-x.T) + 1, f32(8, 9))

    assert change("fuse", program(lax.optimization_barrier), GPU).count("= kernel(") == 2
    assert change("fuse", program(lambda x: x), GPU).count("= kernel(") == 1
