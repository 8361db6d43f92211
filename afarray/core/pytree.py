"""Takes nested containers of arrays apart, and puts them together again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import optree

NAMESPACE = "afarray"
Structure: TypeAlias = Any  # optree's PyTreeSpec, whose own types are too narrow to be of use


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    return optree.tree_flatten(tree, namespace=NAMESPACE)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    return optree.tree_map(function, tree, namespace=NAMESPACE)
