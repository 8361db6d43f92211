"""After `as_jax`, unchanged JAX programs and Optax give JAX's results."""

import importlib.util
import json

import numpy as np
import pytest
from support import ROOT, run_python, run_script

import afarray as af


@pytest.mark.parametrize("program", ["rules", "rules_in_64_bits", "optimisers"])
def test_a_program_gives_the_dtypes_and_values_of_jax(program, need):
    if program == "optimisers" and not importlib.util.find_spec("optax"):
        need("peers")
    done = run_python(ROOT / "tests/helpers/jax_programs.py", program, AF_BACKEND="cpu")
    assert done.returncode == 0, done.stderr
    actual = json.loads(done.stdout)[program]
    recorded = json.loads((ROOT / "tests/data/jax_programs.json").read_text())[program]
    for name, expected in recorded.items():
        assert [dtype for dtype, _ in actual[name]] == [dtype for dtype, _ in expected], name
        for (_, ours), (_, theirs) in zip(actual[name], expected, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6, err_msg=name)


def test_the_generators_of_lax_move_on():
    run_script(
        """
        af.as_jax()
        from jax import lax

        draw = af.jit(lambda key: lax.rng_bit_generator(key, (4000,), "uint8"))
        later, first = draw(key := xp.arange(4, dtype="uint32"))
        assert later.shape == (4,) and first.dtype == "u1" and abs(first.mean() - 127.5) < 5
        assert (draw(key)[1] == first).all() and (draw(later)[1] == first).mean() < 0.02
        uniform = af.jit(lambda: (lax.after_all(lax.create_token()), lax.rng_uniform(2.0, 3.0, 99)))
        a, b = uniform()[1], uniform()[1]
        assert a.dtype == "f4" and 2 <= a.min() < a.max() < 3 and (a != b).any()
        """,
        AF_BACKEND="cpu",
    )


def test_imports_lead_to_afarray_or_say_what_is_missing():
    run_script(
        """
        import pytest
        double = af.jit(lambda x: x * 2)
        assert double(1.0).dtype == "f8" and "jax" not in sys.modules
        af.as_jax()
        af.as_jax()
        import jax.numpy.linalg, jax.scipy.special
        from jax import lax, tree_util
        from jax.numpy import *

        assert jax.jit is af.jit and lax.scan is af.lax.scan and jax.numpy.sin is sin is xp.sin
        assert jax.numpy.linalg.inv is xp.linalg.inv and "erf" in dir(jax.scipy.special)
        assert jax.ops.segment_sum(xp.ones(3), xp.asarray([0, 1, 1])).tolist() == [1, 2]
        assert jax.default_backend() == jax.devices()[0].platform == "cpu"
        assert jax.jit(lambda x: isinstance(x, jax.core.Tracer))(1)
        assert double(1.0).dtype == "f4"
        slopes = lax.igamma_grad_a(2.0, 1.0), lax.random_gamma_grad(2.0, 1.0)
        np.testing.assert_allclose(slopes, [-0.2761960, 0.7507786], 1e-5)
        assert lax.composite(jax.numpy.abs, "name")(lax.stage(-2)) == lax.shape_as_value([2])
        with jax.enable_x64():
            assert double(1.0).dtype == "f8"
        for line in (
            "jax.pmap", "jax.runtime", "jax.lax.nothing", "import jax._src.core",
            "from jax.numpy import nothing", "from jax.experimental import pallas",
        ):
            with pytest.raises((AttributeError, ImportError), match="missing.*docs/from-jax.md"):
                exec(line)
        """,
        AF_BACKEND="cpu",
    )


def test_it_is_too_late_once_jax_is_imported(peer):
    peer("jax")
    with pytest.raises(RuntimeError, match="imported already"):
        af.as_jax()
    assert af.config.jax_enable_x64
