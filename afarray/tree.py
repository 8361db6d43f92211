"""The functions of `afarray.tree_util` under the short names of `jax.tree`."""

from afarray.tree_util import tree_all as all
from afarray.tree_util import tree_flatten as flatten
from afarray.tree_util import tree_leaves as leaves
from afarray.tree_util import tree_map as map
from afarray.tree_util import tree_reduce as reduce
from afarray.tree_util import tree_structure as structure
from afarray.tree_util import tree_transpose as transpose
from afarray.tree_util import tree_unflatten as unflatten

__all__ = ["all", "flatten", "leaves", "map", "reduce", "structure", "transpose", "unflatten"]
