"""The parts of JAX that libraries are built on: key paths, linear maps, and small utilities."""

import collections
import dataclasses

import numpy as np
import pytest

import afarray as af
import afarray.numpy as xp
from afarray import lax, tree_util

pytestmark = pytest.mark.usefixtures("numpy_only")
Pair = collections.namedtuple("Pair", "left right")


def forest(util):
    """Return a tree with every kind of node, whose classes are registered with `util`."""

    @util.register_dataclass
    @dataclasses.dataclass
    class Layer:
        weight: object
        name: str = dataclasses.field(default="", metadata={"static": True})

    class Plain(Layer):
        pass

    class Keyed(Layer):
        pass

    @util.register_static
    class Label(str):
        pass

    util.register_pytree_node(Plain, lambda x: ([x.weight], None), lambda _, xs: Plain(*xs))
    util.register_pytree_with_keys(
        Keyed, lambda x: ([(util.DictKey("w"), x.weight)], None), lambda _, xs: Keyed(*xs)
    )
    ordered = collections.OrderedDict(z=6, y=7)
    return {"b": [Pair(1, None), (Layer(2),)], "a": [Plain(3), Keyed([4, 5]), Label(), ordered]}


@pytest.mark.parametrize("is_leaf", [None, lambda x: x is None or type(x) is Pair])
@pytest.mark.parametrize("style", [{}, {"simple": True, "separator": "/"}])
def test_key_paths_are_those_of_jax(peer, is_leaf, style):
    def spelled(util):
        tree = forest(util)
        pairs, structure = util.tree_flatten_with_path(tree, is_leaf)
        assert structure == util.tree_structure(tree, is_leaf)
        return [(util.keystr(path, **style), leaf) for path, leaf in pairs]

    assert spelled(tree_util) == spelled(peer("jax.tree_util"))


def test_mapping_with_paths_and_prefixes():
    mapped = af.tree.map_with_path(
        lambda path, x, y: (len(path), x, y),
        [1, [2], [3]],
        [4, [[5]], 6],
        is_leaf=lambda path, _: path == (tree_util.SequenceKey(2),),
        is_leaf_takes_path=True,
    )
    assert mapped == [(1, 1, 4), [(2, 2, [5])], (1, [3], 6)]
    assert af.tree.broadcast([1, 2], [0, {"a": 0, "b": 0}]) == [1, {"a": 2, "b": 2}]
    assert af.tree.reduce_associative(max, [], identity=7) == 7
    parts = tree_util.treedef_children(af.tree.structure([1, [2]]))
    assert tree_util.treedef_tuple(parts) == af.tree.structure((1, [2]))
    assert list(map(tree_util.treedef_is_leaf, parts)) == [True, False]


def test_linearize_and_its_transpose(mode):
    def both(x, t):
        value, forward = af.linearize(lambda x, n: xp.sin(x).sum() * n, x, 2)
        return value, forward(t, 0), af.linear_transpose(lambda t: forward(t, 0), af.typeof(x))(1.0)

    x = np.array([0.5, 2.0])
    value, slope, (gradient,) = mode(both)(x, np.array([1.0, 3.0]))
    expected = [2 * np.sin(x).sum(), 2 * np.cos(x) @ [1, 3], *2 * np.cos(x)]
    np.testing.assert_allclose([value, slope, *gradient], expected, 1e-14)


def test_a_pull_back_is_a_pytree(mode):
    doubled = af.custom_vjp(xp.square)
    doubled.defvjp(lambda x: af.vjp(xp.square, x), lambda pull_back, c: pull_back(2 * c))
    assert mode(af.grad(doubled))(3.0) == 12
    assert af.jit(lambda x: af.vjp(xp.square, x)[1])(3.0)(1.0) == (6,)


def test_custom_gradient(mode):
    product = af.custom_gradient(lambda x, y: (x * y, lambda c: (c * x, c * y * 10)))
    assert mode(af.value_and_grad(product, (0, 1)))(2.0, 3.0) == (6, (2, 30))


def test_arguments_are_set_aside_by_name():
    apply = af.custom_jvp(lambda x, how: how(x), nondiff_argnames=["how"])
    apply.defjvp(lambda how, primals, tangents: (how(*primals), 5 * tangents[0]))
    assert af.grad(lambda x: apply(x, how=xp.sin))(1.0) == 5
    with pytest.raises(ValueError, match="no parameter 'y'"):
        af.custom_vjp(lambda x: x, nondiff_argnames=["y"])


def test_ravel_pytree_restores_shapes_and_dtypes():
    tree = {"a": xp.ones((2, 2), "f4"), "b": xp.arange(2)}
    flat, unravel = af.flatten_util.ravel_pytree(tree)
    assert flat.tolist() == [1, 1, 1, 1, 0, 1]
    assert af.eval_shape(unravel, flat) == af.tree.map(af.typeof, tree)
    assert unravel(2 * flat)["b"].tolist() == [0, 2]
    with pytest.raises(ValueError, match=r"shape \(6,\)"):
        unravel(flat[1:])


def test_lowering_compiles_before_the_first_call():
    traces = []
    scale = af.jit(lambda n, x: traces.append(n) or x * n, static_argnums=0, inline=True)
    compiled = scale.lower(3, af.ShapeDtypeStruct((2,), "f4")).compile()
    assert traces == [3]
    assert compiled(xp.ones(2, "f4")).tolist() == [3, 3] and traces == [3]
    assert "multiply" in scale.lower(3, xp.ones(2)).as_text()


def test_small_names():
    with af.named_scope("outer"):
        assert af.named_call(xp.negative)(1) == -1
    assert xp.zeros_like(af.ShapeDtypeStruct((2,), "i1")).dtype == "i1"
    assert lax.cond(True, xp.negative, xp.positive, operand=1) == -1
    assert isinstance(1.0, af.typing.ArrayLike) and not isinstance([1.0], af.typing.ArrayLike)
    assert af.dtypes.issubdtype(af.random.key(0).dtype, af.dtypes.prng_key)


def test_config_refuses_what_it_cannot_do():
    af.config.update("jax_enable_x64", True)
    with pytest.raises(ValueError, match="as_jax"):
        af.config.update("jax_enable_x64", False)
    with pytest.raises(ValueError, match="can only be"):
        af.config.update("jax_numpy_rank_promotion", "raise")
    with pytest.raises(AttributeError, match="no option"):
        af.config.update("jax_num_cpu_devices", 8)
    assert af.config.jax_enable_x64
