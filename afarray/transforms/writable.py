"""Lets a traced function see the writable arrays among its arguments as writable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.pytree import flatten, map_leaves
from afarray.core.writable import Writable


def writable_places(leaves: Sequence[Any]) -> tuple[int, ...]:
    return tuple(number for number, x in enumerate(leaves) if isinstance(x, Writable))


def returning_writes(function: Callable[..., Any], leaves: Sequence[Any]) -> Callable[..., Any]:
    """Return a pure function of Arrays, which also returns what `function` wrote, by place."""
    places = writable_places(leaves)
    holding = leaves[places[0]]._holding

    def pure(*values: Any) -> tuple[Any, dict[int, Any]]:
        given = [holding(x) if number in places else x for number, x in enumerate(values)]
        result, last = function(*given), {n: given[n]._value() for n in places}
        return result, {n: x for n, x in last.items() if x._state is not values[n]._state}

    return pure


def apply_writes(leaves: Sequence[Any], result: Any, written: dict[int, Any]) -> Any:
    """Finish a call of `returning_writes`. Its results become writable too."""
    places = writable_places(leaves)
    if any(a != b and leaves[a]._overlaps(leaves[b]) for a in written for b in places):
        raise ValueError(
            "a jitted function wrote to an argument that shares elements with another argument, "
            "which would not see the write; pass a copy"
        )
    for number, values in written.items():
        leaves[number]._assign(values)
    return map_leaves(leaves[places[0]]._holding, result)


def like_writables(model: Any, tree: Any) -> Any:
    """Where `model` has writable arrays, put read-only ones in `tree`: no write would last."""
    models, structure = flatten(model)
    if not writable_places(models):
        return tree
    pairs = zip(models, flatten(tree)[0], strict=True)
    return structure.unflatten(
        [a._holding(b, False) if isinstance(a, Writable) else b for a, b in pairs]
    )
