"""`alternate` has a stencil write into the array before the last."""

from passes import change, f32, traced

from afarray import lax


def shift(u):
    return u.at[1:].set(u[:-1])


def test_a_second_step_updates_the_first_array(same_dump):
    graph = traced(lambda u: shift(shift(u)), f32(8))
    expected = """
        graph(v0: float32[8]):
          v1: float32[7] = slice(v0, 0, shape=(7,), steps=(1,))
          v2: float32[8] = update(v0, v1, 1, steps=(1,))
          v3: float32[7] = slice(v2, 0, shape=(7,), steps=(1,))
          v4: float32[8] = update(v2, v3, 1, steps=(1,))
          return v4
        -->
        graph(v0: float32[8]):
          v1: float32[7] = slice(v0, 0, shape=(7,), steps=(1,))
          v2: float32[8] = update(v0, v1, 1, steps=(1,))
          v3: float32[7] = slice(v2, 0, shape=(7,), steps=(1,))
          v4: float32[8] = update(v0, v3, 1, steps=(1,))
          return v4
    """
    same_dump(change("alternate", graph), expected)


def test_a_loop_carries_a_spare_array(same_dump):
    graph = traced(lambda u: lax.fori_loop(0, 5, lambda i, u: shift(u), u), f32(8))
    expected = """
        graph(v0: float32[8]):
          v1: float32[8] = repeat(0, 5, v0, body=graph(v0: int64[], v1: float32[8]):
              v2: float32[7] = slice(v1, 0, shape=(7,), steps=(1,))
              v3: float32[8] = update(v1, v2, 1, steps=(1,))
              return v3, carries=1)
          return v1
        -->
        graph(v0: float32[8]):
          v1: float32[8], v2: float32[8] = repeat(0, 5, v0, v0, body=graph(v0: int64[], v1: float32[8], v2: float32[8]):
              v3: float32[7] = slice(v1, 0, shape=(7,), steps=(1,))
              v4: float32[8] = update(v2, v3, 1, steps=(1,))
              return v4, v1, carries=2)
          return v1
    """
    same_dump(change("alternate", graph), expected)
