"""The functions of `afarray.tree_util` under the short names of `jax.tree`."""

from afarray.tree_util import tree_all as all
from afarray.tree_util import tree_broadcast as broadcast
from afarray.tree_util import tree_flatten as flatten
from afarray.tree_util import tree_flatten_with_path as flatten_with_path
from afarray.tree_util import tree_leaves as leaves
from afarray.tree_util import tree_leaves_with_path as leaves_with_path
from afarray.tree_util import tree_map as map
from afarray.tree_util import tree_map_with_path as map_with_path
from afarray.tree_util import tree_reduce as reduce
from afarray.tree_util import tree_reduce_associative as reduce_associative
from afarray.tree_util import tree_structure as structure
from afarray.tree_util import tree_transpose as transpose
from afarray.tree_util import tree_unflatten as unflatten

__all__ = [
    "all",
    "broadcast",
    "flatten",
    "flatten_with_path",
    "leaves",
    "leaves_with_path",
    "map",
    "map_with_path",
    "reduce",
    "reduce_associative",
    "structure",
    "transpose",
    "unflatten",
]
