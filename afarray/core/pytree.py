"""Takes nested containers of arrays apart, and puts them together again."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import optree

from afarray.core.process import stop_if_exiting

NAMESPACE = "afarray"
Structure: TypeAlias = Any  # optree's PyTreeSpec, whose own types are too narrow to be of use


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    found = optree.tree_flatten(tree, namespace=NAMESPACE)
    stop_if_exiting()  # at exit optree forgets what is a container
    return found


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    return optree.tree_map(function, tree, namespace=NAMESPACE)


class Partial(functools.partial[Any]):
    """A `functools.partial` that is a pytree, so that it can be passed to a jitted function."""

    __module__ = "afarray.tree_util"  # which pickles name


_register: Any = functools.partial(optree.register_pytree_node, namespace=NAMESPACE)
_register(
    Partial,
    lambda partial: ((partial.args, partial.keywords), partial.func),
    lambda function, parts: Partial(function, *parts[0], **parts[1]),
)
