"""Pytrees: nested tuples, lists, dicts and registered classes, with arrays as their leaves.

None is a container with nothing in it. The names are those of `jax.tree_util`.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import optree

from afarray.core.key_paths import DictKey, FlattenedIndexKey, GetAttrKey, SequenceKey, keystr
from afarray.core.pytree import NAMESPACE, Partial

__all__ = [
    "DictKey",
    "FlattenedIndexKey",
    "GetAttrKey",
    "KeyEntry",
    "KeyPath",
    "Partial",
    "PyTreeDef",
    "SequenceKey",
    "all_leaves",
    "keystr",
    "register_dataclass",
    "register_pytree_node",
    "register_pytree_node_class",
    "register_pytree_with_keys",
    "register_pytree_with_keys_class",
    "register_static",
    "tree_all",
    "tree_broadcast",
    "tree_flatten",
    "tree_flatten_with_path",
    "tree_leaves",
    "tree_leaves_with_path",
    "tree_map",
    "tree_map_with_path",
    "tree_reduce",
    "tree_reduce_associative",
    "tree_structure",
    "tree_transpose",
    "tree_unflatten",
    "treedef_children",
    "treedef_is_leaf",
    "treedef_tuple",
]

PyTreeDef = optree.PyTreeSpec
KeyEntry = Hashable
KeyPath = tuple[KeyEntry, ...]
_Class = TypeVar("_Class", bound=type)
_IsLeaf = Callable[[Any], bool] | None
_WithKeys = Callable[[Any], tuple[Iterable[tuple[KeyEntry, Any]], Hashable]]
_ABSENT: Any = object()

_with_keys: dict[type, _WithKeys | None] = {}  # by registered class


def tree_flatten(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[Any], PyTreeDef]:
    """Return the leaves of a pytree, and its structure."""
    return optree.tree_flatten(tree, is_leaf, namespace=NAMESPACE)


def tree_unflatten(treedef: PyTreeDef, leaves: Iterable[Any]) -> Any:
    """Build a pytree from a structure and leaves."""
    return treedef.unflatten(leaves)


def tree_leaves(tree: Any, is_leaf: _IsLeaf = None) -> list[Any]:
    """Return the leaves of a pytree."""
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: Any, is_leaf: _IsLeaf = None) -> PyTreeDef:
    """Return the structure of a pytree."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: _IsLeaf = None) -> Any:
    """Apply a function to each leaf of a pytree and to what the other trees have in its place."""
    return optree.tree_map(f, tree, *rest, is_leaf=is_leaf, namespace=NAMESPACE)


def tree_flatten_with_path(
    tree: Any, is_leaf: Callable[..., bool] | None = None, is_leaf_takes_path: bool = False
) -> tuple[list[tuple[KeyPath, Any]], PyTreeDef]:
    """Return each leaf of a pytree after the path to it, and the structure."""
    found: list[tuple[KeyPath, Any]] = []

    def visit(path: KeyPath, node: Any) -> PyTreeDef:
        stops = is_leaf and (is_leaf(path, node) if is_leaf_takes_path else is_leaf(node))
        if stops or all_leaves([node]):
            found.append((path, node))
            return optree.treespec_leaf()
        is_root = iter([False])
        children, level = tree_flatten(node, lambda _: next(is_root, True))
        below = iter(
            [visit((*path, k), x) for k, x in zip(_keys(node, level), children, strict=True)]
        )
        return level.transform(None, lambda _: next(below))

    return found, visit((), tree)


def _keys(node: Any, level: PyTreeDef) -> Iterator[KeyEntry]:
    if with_keys := _with_keys.get(type(node)):
        return (key for key, _ in with_keys(node)[0])
    if level.kind == optree.PyTreeKind.CUSTOM:
        return map(FlattenedIndexKey, range(level.num_children))
    if level.kind == optree.PyTreeKind.NAMEDTUPLE:
        return map(GetAttrKey, node._fields)
    return map(DictKey if isinstance(node, dict) else SequenceKey, level.entries())


def tree_leaves_with_path(
    tree: Any, is_leaf: Callable[..., bool] | None = None, is_leaf_takes_path: bool = False
) -> list[tuple[KeyPath, Any]]:
    """Return each leaf of a pytree after the path to it."""
    return tree_flatten_with_path(tree, is_leaf, is_leaf_takes_path)[0]


def tree_map_with_path(
    f: Callable[..., Any],
    tree: Any,
    *rest: Any,
    is_leaf: Callable[..., bool] | None = None,
    is_leaf_takes_path: bool = False,
) -> Any:
    """As `tree_map`, with the path to the leaf as the function's first argument.

    >>> af.tree.map_with_path(lambda path, x: af.tree_util.keystr(path), {"w": [1, 2]})
    {'w': ["['w'][0]", "['w'][1]"]}
    """
    pairs, structure = tree_flatten_with_path(tree, is_leaf, is_leaf_takes_path)
    rows = zip(pairs, *map(structure.flatten_up_to, rest), strict=True)
    return structure.unflatten([f(*pair, *others) for pair, *others in rows])


def tree_broadcast(prefix_tree: Any, full_tree: Any, is_leaf: _IsLeaf = None) -> Any:
    """Return `full_tree`'s structure, with each leaf of a prefix of it repeated all below it."""
    return tree_map(
        lambda x, part: tree_map(lambda _: x, part), prefix_tree, full_tree, is_leaf=is_leaf
    )


def tree_reduce(
    function: Callable[[Any, Any], Any],
    tree: Any,
    initializer: Any = _ABSENT,
    is_leaf: _IsLeaf = None,
) -> Any:
    """Combine the leaves of a pytree, as `functools.reduce` does."""
    start = () if initializer is _ABSENT else (initializer,)
    return functools.reduce(function, tree_leaves(tree, is_leaf), *start)


def tree_reduce_associative(
    operation: Callable[[Any, Any], Any],
    tree: Any,
    *,
    identity: Any = _ABSENT,
    is_leaf: _IsLeaf = None,
) -> Any:
    """Combine the leaves of a pytree in any grouping. With none, return `identity`."""
    leaves = tree_leaves(tree, is_leaf)
    return tree_reduce(operation, tree, _ABSENT if leaves else identity, is_leaf)


def all_leaves(iterable: Iterable[Any], is_leaf: _IsLeaf = None) -> bool:
    """Tell whether none of some values is a container."""
    return optree.all_leaves(iterable, is_leaf, namespace=NAMESPACE)


def treedef_children(treedef: PyTreeDef) -> list[PyTreeDef]:
    """Return the structures just below the root."""
    return treedef.children()


def treedef_is_leaf(treedef: PyTreeDef) -> bool:
    """Tell whether a structure has nothing below its root."""
    return treedef.num_nodes == 1


def treedef_tuple(treedefs: Iterable[PyTreeDef]) -> PyTreeDef:
    """Return the structure of a tuple of pytrees with these structures."""
    return optree.treespec_tuple(treedefs, namespace=NAMESPACE)


def tree_all(tree: Any, *, is_leaf: _IsLeaf = None) -> bool:
    """Tell whether every leaf is true."""
    return all(tree_leaves(tree, is_leaf))


def tree_transpose(
    outer_treedef: PyTreeDef, inner_treedef: PyTreeDef | None, pytree_to_transpose: Any
) -> Any:
    """Turn an outer structure of inner ones into an inner structure of outer ones."""
    parts = outer_treedef.flatten_up_to(pytree_to_transpose)
    inner = tree_structure(parts[0]) if inner_treedef is None else inner_treedef
    rows = [inner.flatten_up_to(part) for part in parts]
    return inner.unflatten(
        [outer_treedef.unflatten([row[n] for row in rows]) for n in range(inner.num_leaves)]
    )


def register_pytree_node(
    nodetype: type,
    flatten_func: Callable[[Any], tuple[Iterable[Any], Hashable]],
    unflatten_func: Callable[[Any, Any], Any],
    flatten_with_keys_func: _WithKeys | None = None,
) -> None:
    """Make a class a container: `flatten_func` gives `(children, aux)`, which the other undoes."""
    optree.register_pytree_node(nodetype, flatten_func, unflatten_func, namespace=NAMESPACE)
    _with_keys[nodetype] = flatten_with_keys_func


def register_pytree_with_keys(
    nodetype: type,
    flatten_with_keys: _WithKeys,
    unflatten_func: Callable[[Any, Any], Any],
    flatten_func: Callable[[Any], tuple[Iterable[Any], Hashable]] | None = None,
) -> None:
    """As `register_pytree_node`, where each child comes as a pair `(key, child)`."""

    def without_keys(node: Any) -> tuple[list[Any], Hashable]:
        pairs, aux = flatten_with_keys(node)
        return [child for _, child in pairs], aux

    register_pytree_node(nodetype, flatten_func or without_keys, unflatten_func, flatten_with_keys)


def register_pytree_node_class(cls: _Class) -> _Class:
    """Register a class that has the methods `tree_flatten` and `tree_unflatten`."""
    methods: Any = cls
    register_pytree_node(cls, methods.tree_flatten, methods.tree_unflatten)
    return cls


def register_pytree_with_keys_class(cls: _Class) -> _Class:
    """Register a class that has the methods `tree_flatten_with_keys` and `tree_unflatten`."""
    methods: Any = cls
    plain = getattr(cls, "tree_flatten", None)
    register_pytree_with_keys(cls, methods.tree_flatten_with_keys, methods.tree_unflatten, plain)
    return cls


def register_static(cls: _Class) -> _Class:
    """Make the instances of a hashable class part of a pytree's structure, with no leaves."""
    register_pytree_node(cls, lambda x: ((), x), lambda x, _: x)
    return cls


def register_dataclass(
    nodetype: _Class,
    data_fields: Sequence[str] | None = None,
    meta_fields: Sequence[str] | None = None,
    drop_fields: Sequence[str] = (),
) -> _Class:
    """Register a dataclass. `meta_fields` are static; by default, those with `static` metadata."""
    is_listed = data_fields is not None and not dataclasses.is_dataclass(nodetype)
    fields = [] if is_listed else dataclasses.fields(nodetype)
    fields = [field for field in fields if field.init and field.name not in drop_fields]
    if (data_fields is None) != (meta_fields is None):
        raise TypeError("give register_dataclass both data_fields and meta_fields, or neither")
    static = (
        [f.name for f in fields if f.metadata.get("static")] if meta_fields is None else meta_fields
    )
    data = [f.name for f in fields if f.name not in static] if data_fields is None else data_fields
    if not is_listed and sorted([*data, *static]) != sorted(field.name for field in fields):
        raise ValueError(f"data_fields and meta_fields must name each field of {nodetype} once")
    register_pytree_node(
        nodetype,
        lambda x: ([getattr(x, name) for name in data], tuple(getattr(x, name) for name in static)),
        lambda aux, children: nodetype(
            **dict(zip([*data, *static], [*children, *aux], strict=True))
        ),
        lambda x: ([(GetAttrKey(name), getattr(x, name)) for name in data], None),
    )
    return nodetype
