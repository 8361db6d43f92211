"""Every mode of `pad`, against NumPy."""

import numpy as np
import pytest
from expressions import agree, agree_jitted, sweep
from support import DTYPES, assert_same, sample, special_values

import afarray.numpy as xp

MODES = """
"constant"
"constant", constant_values=3
"constant", constant_values=(1, 2.5)
"constant", constant_values=[(n, n + 5) for n in range(x.ndim)] or 1
"edge"
"linear_ramp"
"linear_ramp", end_values=(4, 1)
"maximum"
"minimum", stat_length=(1, 3)
"mean"
"mean", stat_length=2
"median"
"median", stat_length=(2, 99)
"reflect"
"reflect", reflect_type="odd"
"symmetric"
"symmetric", reflect_type="odd"
"wrap"
""".strip().splitlines()

REFUSED = """
xp.pad(x, -1)
xp.pad(x, 1.0)
xp.pad(x, (1, 2, 3))
xp.pad(x, 1, "other")
xp.pad(x, 1, "edge", constant_values=1)
xp.pad(x, 1, constant_values=(1, 2, 3))
xp.pad(x, 1, "maximum", stat_length=0)
xp.pad(x, 1, "mean", stat_length=-1)
""".strip().splitlines()


def tolerance(mode):
    """Return no tolerance for the modes that only copy elements."""
    computes = any(word in mode for word in ("ramp", "mean", "median", "odd"))
    return {"ulps": 2 * computes, "scale": 2}


@pytest.mark.parametrize("mode", MODES)
def test_modes(mode):
    sweep(f"xp.pad(x, (2, 1), {mode})", DTYPES, [(5,), (3, 4)], **tolerance(mode))
    for width in ("0", "(17, 0)", "[(3, 11)]", "[(n, 2 * n) for n in range(x.ndim)] or 0"):
        sweep(f"xp.pad(x, {width}, {mode})", ["int16", "float64"], **tolerance(mode))


@pytest.mark.parametrize("mode", ["constant", "edge", "maximum", "reflect", "symmetric", "wrap"])
def test_special_values(mode):
    for dtype in ("uint64", "int64", "float32"):
        assert agree(f"xp.pad(x, 3, '{mode}')", special_values(dtype))


@pytest.mark.parametrize("expression", REFUSED)
def test_bad_arguments(expression):
    assert not agree(expression, sample((3, 4)))


def test_widths_by_axis_and_empty_mode():
    x = sample((2, 3))
    assert_same(xp.pad(x, {-1: (1, 2)}, "empty"), np.pad(x, [(0, 0), (1, 2)]))
    assert_same(xp.pad(x, {0: 2}), np.pad(x, [(2, 2), (0, 0)]))
    with pytest.raises(ValueError, match="reflect_type"):
        xp.pad(x, 1, "reflect", reflect_type="other")


def test_a_function_as_the_mode():
    def returning(vector, widths, axis, options):
        return vector.at[: widths[0]].set(options["value"] + axis)

    def in_place(vector, widths, axis, options):
        vector[: widths[0]] = options["value"] + axis

    x = sample((2, 3))
    assert_same(xp.pad(x, (2, 1), returning, value=5), np.pad(x, (2, 1), in_place, value=5))
    with pytest.raises(TypeError, match="must return"):
        xp.pad(x, 1, lambda *arguments: None)


def test_jitted_on_each_backend(backend):
    modes = [mode for mode in MODES if "=" not in mode or "odd" in mode]
    pads = ", ".join(f"xp.pad(x[0], (2, 7), {mode})" for mode in modes)
    expressions = [f"xp.stack([{pads}])", "xp.pad(x, 2, constant_values=x[0, 0])"]
    agree_jitted([*expressions, "xp.pad(x, (1, 2), 'reflect')"], sample((4, 5)), ulps=2, scale=2)
