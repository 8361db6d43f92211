"""Pytrees: nested tuples, lists, dicts and registered classes, with arrays as their leaves.

None is a container with nothing in it. The names are those of `jax.tree_util`.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import optree

from afarray.core.pytree import NAMESPACE

__all__ = [
    "Partial",
    "PyTreeDef",
    "register_dataclass",
    "register_pytree_node",
    "register_pytree_node_class",
    "tree_all",
    "tree_flatten",
    "tree_leaves",
    "tree_map",
    "tree_reduce",
    "tree_structure",
    "tree_transpose",
    "tree_unflatten",
]

PyTreeDef = optree.PyTreeSpec
_Class = TypeVar("_Class", bound=type)
_IsLeaf = Callable[[Any], bool] | None
_ABSENT: Any = object()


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


def tree_reduce(
    function: Callable[[Any, Any], Any],
    tree: Any,
    initializer: Any = _ABSENT,
    is_leaf: _IsLeaf = None,
) -> Any:
    """Combine the leaves of a pytree, as `functools.reduce` does."""
    start = () if initializer is _ABSENT else (initializer,)
    return functools.reduce(function, tree_leaves(tree, is_leaf), *start)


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
) -> None:
    """Make a class a container: `flatten_func` gives `(children, aux)`, which the other undoes."""
    optree.register_pytree_node(nodetype, flatten_func, unflatten_func, namespace=NAMESPACE)


def register_pytree_node_class(cls: _Class) -> _Class:
    """Register a class that has the methods `tree_flatten` and `tree_unflatten`."""
    methods: Any = cls
    register_pytree_node(cls, methods.tree_flatten, methods.tree_unflatten)
    return cls


def register_dataclass(
    nodetype: _Class,
    data_fields: Sequence[str] | None = None,
    meta_fields: Sequence[str] | None = None,
) -> _Class:
    """Register a dataclass. `meta_fields` are static; by default, those with `static` metadata."""
    fields = [field for field in dataclasses.fields(nodetype) if field.init]
    if (data_fields is None) != (meta_fields is None):
        raise TypeError("give register_dataclass both data_fields and meta_fields, or neither")
    static = (
        [f.name for f in fields if f.metadata.get("static")] if meta_fields is None else meta_fields
    )
    data = [f.name for f in fields if f.name not in static] if data_fields is None else data_fields
    if sorted([*data, *static]) != sorted(field.name for field in fields):
        raise ValueError(f"data_fields and meta_fields must name each field of {nodetype} once")
    register_pytree_node(
        nodetype,
        lambda x: ([getattr(x, name) for name in data], tuple(getattr(x, name) for name in static)),
        lambda aux, children: nodetype(
            **dict(zip([*data, *static], [*children, *aux], strict=True))
        ),
    )
    return nodetype


class Partial(functools.partial[Any]):
    """A `functools.partial` that is a pytree, so that it can be passed to a jitted function."""


register_pytree_node(
    Partial,
    lambda partial: ((partial.args, partial.keywords), partial.func),
    lambda function, parts: Partial(function, *parts[0], **parts[1]),
)
