"""`plan_buffers` updates in place what nothing else will read, and copies the rest."""

from passes import change, f32, traced


def test_a_borrowed_input_is_copied_once(same_dump):
    graph = traced(lambda x: x.at[0].set(1).at[5].set(2), f32(8))
    expected = """
        program(b0: float32[8]):
          b1: float32[8] = copy(b0)
          b1 = kernel():
              b1[0] <- 1.0
          b2: float32[8] = copy(b1)
          b2 = kernel():
              b2[5] <- 2.0
          return b2
        -->
        program(b0: float32[8]):
          b1: float32[8] = kernel(b0):
            for i0 < 8:
              v0 = b0[i0]
              b1[i0] <- v0
          b1 = kernel():
              b1[0] <- 1.0
          b1 = kernel():
              b1[5] <- 2.0
          return b1
    """
    same_dump(change("plan_buffers", graph), expected)


def test_a_donated_input_is_overwritten(same_dump):
    graph = traced(lambda x: x.at[:4].multiply(2), f32(8, donated=True))
    expected = """
        program(b0: float32[8]):
          b1: float32[8] = copy(b0)
          b1 = kernel(b0):
            for i0 < 4:
              v0 = b0[i0]
              v1 = multiply(v0, 2.0)
              b1[i0] <- v1
          return b1
        -->
        program(b0: float32[8]):
          b0 = kernel(b0):
            for i0 < 4:
              v0 = b0[i0]
              v1 = multiply(v0, 2.0)
              b0[i0] <- v1
          return b0
    """
    same_dump(change("plan_buffers", graph), expected)


def test_a_kernel_may_not_overwrite_what_its_other_points_read(same_dump):
    graph = traced(lambda x: x.at[1:].set(x[:-1]), f32(8, donated=True))
    expected = """
        program(b0: float32[8]):
          b1: float32[8] = copy(b0)
          b1 = kernel(b0):
            for i0 < 7:
              v0 = b0[i0]
              b1[i0 + 1] <- v0
          return b1
        -->
        program(b0: float32[8]):
          b1: float32[8] = kernel(b0):
            for i0 < 8:
              v0 = b0[i0]
              b1[i0] <- v0
          b1 = kernel(b0):
            for i0 < 7:
              v0 = b0[i0]
              b1[i0 + 1] <- v0
          return b1
    """
    same_dump(change("plan_buffers", graph), expected)


def test_a_cpu_stores_a_large_result_over_an_operand_that_dies(same_dump):
    graph = traced(lambda x, y: (x + y, y[::-1] * 2), *(f32(8192, donated=True) for _ in "xy"))
    expected = """
        program(b0: float32[8192], b1: float32[8192]):
          b2: float32[8192], b3: float32[8192] = kernel(b1, b0):
            for i0 < 8192:
              v0 = b1[i0 * -1 + 8191]
              v1 = multiply(v0, 2.0)
              v2 = b0[i0]
              v3 = b1[i0]
              v4 = add(v2, v3)
              b2[i0] <- v1
              b3[i0] <- v4
          return b3, b2
        -->
        program(b0: float32[8192], b1: float32[8192]):
          b0, b2: float32[8192] = kernel(b1, b0):
            for i0 < 8192:
              v0 = b1[i0 * -1 + 8191]
              v1 = multiply(v0, 2.0)
              v2 = b0[i0]
              v3 = b1[i0]
              v4 = add(v2, v3)
              b0[i0] <- v1
              b2[i0] <- v4
          return b2, b0
    """
    same_dump(change("plan_buffers", graph), expected)
