"""`tidy_loops` leaves a counted loop only the carries that it needs."""

from passes import change, f32, i32, traced

from afarray import lax


def test_unread_and_unchanging_carries_and_counters_go(same_dump):
    def step(i, state):
        x, scale, unread = state
        return x * scale + i, scale, -unread

    graph = traced(lambda x, scale: lax.fori_loop(0, 5, step, (x, scale, x))[0], f32(), f32())
    expected = """
        graph(v0: float32[], v1: float32[]):
          v2: weak int64[], v3: float32[], v4: float32[], v5: float32[] = repeat(0, 5, 0, v0, v1, v0, body=graph(v0: int64[], v1: weak int64[], v2: float32[], v3: float32[], v4: float32[]):
              v5: weak int64[] = add(v1, 1)
              v6: float32[] = multiply(v2, v3)
              v7: float32[] = convert(v1, dtype=float32, weak=False)
              v8: float32[] = add(v6, v7)
              v9: float32[] = negative(v4)
              return v5, v8, v3, v9, carries=4)
          return v3
        -->
        graph(v0: float32[], v1: float32[]):
          v2: float32[] = repeat(0, 5, v0, v1, body=graph(v0: int64[], v1: float32[], v2: float32[]):
              v3: float32[] = multiply(v1, v2)
              v4: float32[] = convert(v0, dtype=float32, weak=False)
              v5: float32[] = add(v3, v4)
              return v5, carries=1)
          return v2
    """
    same_dump(change("tidy_loops", graph), expected)


def test_a_loop_that_only_counts_becomes_arithmetic(same_dump):
    graph = traced(lambda n: lax.fori_loop(0, 5, lambda i, n: n + 3, n), i32())
    expected = """
        graph(v0: int32[]):
          v1: weak int64[], v2: int32[] = repeat(0, 5, 0, v0, body=graph(v0: int64[], v1: weak int64[], v2: int32[]):
              v3: weak int64[] = add(v1, 1)
              v4: int32[] = add(v2, 3)
              return v3, v4, carries=2)
          return v2
        -->
        graph(v0: int32[]):
          v1: int32[] = add(v0, 15)
          return v1
    """
    same_dump(change("tidy_loops", graph), expected)
