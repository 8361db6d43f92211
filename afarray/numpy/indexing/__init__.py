"""`x[index]`, `x.at[index]` and `x[index] = values`."""

from afarray.numpy.indexing.assignment import item_assignment, set_item
from afarray.numpy.indexing.at import At
from afarray.numpy.indexing.reading import get_item

__all__ = ["At", "get_item", "item_assignment", "set_item"]
