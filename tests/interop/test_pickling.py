"""Pickles and copies of keys and transformed functions. `test_array` has those of arrays."""

import copy
import functools
import gc
import inspect
import pickle
import textwrap
import weakref

import numpy as np
import pytest
import stored_functions
from support import ROOT, assert_same, run_python, run_script

import afarray as af
import afarray.numpy as xp


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def stored(name):
    return pickle.loads((ROOT / "tests/data" / name).read_bytes())


def check_functions(functions):
    x = xp.asarray([1.0, 2.0])
    assert functions["decorated"](x, power=3) == functions["static"](x, 3) == 9
    assert functions["gradients"](x).tolist() == [2, 4]
    assert [part.tolist() for part in functions["value"](x)] == [5, [2, 4]]
    for name, slope in {"hessian": 2.0, "halved": 0.5, "tripled": 3.0}.items():
        assert_same(functions[name](x), slope * np.eye(2))
    with pytest.raises(TypeError, match="hashable"):
        functions["static"](x, power=[3])
    assert functions["donating"](x).tolist() == [1, 2]
    assert repr(x) == "Donated(float64[2])"


@pytest.mark.parametrize("duplicate", [through_pickle, copy.copy, copy.deepcopy])
def test_functions_that_have_run(duplicate, numpy_only):
    functions = stored_functions.transformed()
    check_functions(functions)
    twins = {name: duplicate(function) for name, function in functions.items()}
    check_functions(twins)
    assert twins["static"].__name__ == "energy"
    assert inspect.signature(twins["static"]) == inspect.signature(stored_functions.energy)


def test_a_decorated_function_goes_by_its_name():
    assert through_pickle(stored_functions.decorated) is stored_functions.decorated


def test_stored_functions_open():
    check_functions(stored("functions_v1.pickle"))


def test_stored_names_of_the_namespace_open():
    script = """
        import importlib, pickle
        names, others = pickle.load(open("tests/data/namespace_v1.pickle", "rb"))
        for path, value in names.items():
            module, name = path.split(":")
            present = getattr(importlib.import_module(module), name)
            assert value is present if hasattr(value, "__code__") else type(value) is type(present)
        assert others["jit"](others["results"][1].counts) == others["method"]([1, 2]) == 3
    """
    done = run_python("-c", textwrap.dedent(script), AF_BACKEND="cpu")
    assert done.returncode == 0, done.stderr  # and the pickle was the first to import afarray


def test_a_function_goes_by_its_public_module():
    for module, name in [(xp, "sin"), (xp, "matmul"), (xp.linalg, "trace"), (xp.fft, "fft")]:
        data = pickle.dumps(getattr(module, name), protocol=0)
        assert data.startswith(f"c{module.__name__}\n{name}\n".encode())


def test_keys_keep_their_streams(real_backend):
    keys = af.random.key(7), af.random.PRNGKey(7)
    for twins in (through_pickle(keys), copy.deepcopy(keys), stored("keys_v1.pickle")):
        for key, twin in zip(keys, twins, strict=True):
            assert twin.device is real_backend
            assert_same(twin, key)
            assert_same(af.random.bits(twin, 3), af.random.bits(keys[0], 3))


def test_deferred_arrays():
    x = xp.asarray(np.zeros(2**18))
    for duplicate in (through_pickle, copy.copy, copy.deepcopy):
        assert_same(duplicate(x + 1), np.ones(2**18))


class Model:
    def __init__(self, weight):
        self.weight = weight
        self.apply = af.jit(self.scale)

    def scale(self, x):
        return self.weight * x


@pytest.mark.parametrize("duplicate", [through_pickle, copy.deepcopy])
def test_a_jitted_method_follows_its_object(duplicate, numpy_only):
    model = Model(xp.asarray(2.0))
    assert model.apply(1.0) == 2
    twin = duplicate(model)
    twin.weight = xp.asarray(5.0)
    assert (twin.apply(1.0), model.apply(1.0)) == (5, 2)


def test_an_object_that_holds_its_own_gradient_is_collected():
    model = Model(2.0)
    model.slope = af.grad(model.scale)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_wrapper_of_a_gradient_is_not_taken_for_the_gradient(peer, numpy_only):
    slope = af.grad(stored_functions.energy)
    negated = af.jit(functools.wraps(slope)(lambda x: -slope(x)))
    assert pickle.loads(peer("cloudpickle").dumps(negated))(3.0) == -6


def test_plain_pickle_refuses_a_lambda():
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(af.jit(lambda x: x))


def test_cloudpickle_takes_closures_to_another_backend(peer, need):
    cloudpickle, scale = peer("cloudpickle"), xp.asarray([2.0, 3.0])
    slopes = af.vmap(af.grad(af.checkpoint(lambda x: x * x)))
    function = af.jit(lambda x: slopes(x) * scale)
    assert function(scale).tolist() == [8, 18]
    data = cloudpickle.dumps(function)
    with af.use_backend(need("opencl")) as device:
        result = pickle.loads(data)(xp.ones(2))
    assert (result.tolist(), result.device) == ([4, 6], device)


SCRIPT = """
import pickle

@af.custom_vjp
def clipped(x):
    return x
clipped.defvjp(lambda x: (clipped(x), None), lambda _, g: (xp.clip(g, -1, 1),))

@af.custom_jvp
def doubled(x):
    return 2 * x
doubled.defjvps(lambda tangent, result, x: 4 * tangent)

@af.jit(static_argnums=1)
def power(x, n):
    return x * power(x, n - 1) if n else 1.0

@af.jit
@af.grad
def slope(x):
    return 5 * clipped(x) + doubled(x)
"""
CHECK = """
power, slope, clipped = pickle.load(open(sys.argv[1], "rb"))
print(power(2.0, 3), slope(1.0), af.grad(lambda x: 9 * clipped(x))(1.0))
"""


@pytest.mark.parametrize("module", ["pickle", "cloudpickle"])
def test_functions_of_a_script_reach_another_process(module, peer, tmp_path):
    """pickle needs the script on the other side too, as it does for any function."""
    peer(module)
    dump = f"import {module}; {module}.dump((power, slope, clipped), open(sys.argv[1], 'wb'))"
    run_script(SCRIPT + dump, tmp_path / "functions", AF_BACKEND="cpu")
    prelude = SCRIPT if module == "pickle" else "import pickle"
    done = run_script(prelude + CHECK, tmp_path / "functions", AF_BACKEND="cpu")
    assert done.stdout.split() == ["8.0", "5.0", "1.0"]
