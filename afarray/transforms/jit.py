"""`jit`, which compiles a function into fused kernels, and `explain`, which reports on them."""

from __future__ import annotations

import copy
import functools
import inspect
import operator
import types
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypedDict, Unpack, overload

from afarray.core.array import Array
from afarray.core.cache import BoundedCache
from afarray.core.device import Device
from afarray.core.explanation import Explanation
from afarray.core.graph import Variable
from afarray.core.process import new_lock
from afarray.core.pytree import flatten
from afarray.core.settings import settings
from afarray.core.state import Donated
from afarray.core.trace import is_traced, tracing
from afarray.dispatch.active import current_device
from afarray.ops.control import call
from afarray.runtime.bind import bind
from afarray.runtime.deferred import settle
from afarray.runtime.execution import explanation
from afarray.runtime.lookup import MISS, Callee, run_cached
from afarray.runtime.operands import Donation, as_operand, freeze, inspect_operands
from afarray.runtime.plan import Plan, lower
from afarray.runtime.staging import Staged, stage
from afarray.transforms.ahead import Lowering
from afarray.transforms.portable import Function, Wrapper
from afarray.transforms.shapes import ShapeDtypeStruct, type_of
from afarray.transforms.writable import apply_writes, returning_writes, writable_places

_SIGNATURES_PER_FUNCTION = 256
_OTHER_LEAVES = (int, float, complex, ShapeDtypeStruct)
_PLAIN = ()  # the key of a call whose arguments are all leaves, passed by position

_caches: weakref.WeakSet[BoundedCache[Any]] = weakref.WeakSet()  # of all jitted functions
_lock = new_lock()


class _Options(TypedDict, total=False):
    static_argnums: int | Iterable[int] | None
    static_argnames: str | Iterable[str] | None
    donate_argnums: int | Iterable[int] | None
    donate_argnames: str | Iterable[str] | None
    keep_unused: bool
    inline: bool


class _Call(NamedTuple):
    """One call, split into its array leaves and everything else."""

    leaves: list[Any]
    key: tuple[Any, ...]  # of everything else
    function: Callable[..., Any]  # of the leaves
    static: dict[Any, Any]  # by position or name


class Jitted(Wrapper):
    """A function that is traced and compiled once for each signature and device."""

    _kind = "jit"

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnums: int | Iterable[int] | None,
        static_argnames: str | Iterable[str] | None,
        donate_argnums: int | Iterable[int] | None,
        donate_argnames: str | Iterable[str] | None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not a {type(function).__name__}")
        static = _places(function, "static", static_argnums, static_argnames)
        donated = _places(function, "donate", donate_argnums, donate_argnames)
        if not set(static).isdisjoint(donated):
            raise ValueError("an argument cannot be both static and donated")
        self._restore({"function": function, "static": static, "donated": donated})

    def _state(self) -> dict[str, Any]:
        return {"function": self._function, "static": self._static, "donated": self._donated}

    def _restore(self, state: dict[str, Any]) -> None:
        self._function: Callable[..., Any] = state["function"]
        self._static: tuple[int | str, ...] = state["static"]
        self._donated: tuple[int | str, ...] = state["donated"]
        functools.update_wrapper(self, self._function, updated=())
        self._label = f"jit({getattr(self._function, '__name__', 'function')})"
        self._plans: BoundedCache[Plan] = BoundedCache(_SIGNATURES_PER_FUNCTION)
        self._graphs: BoundedCache[Staged] = BoundedCache(_SIGNATURES_PER_FUNCTION)
        with _lock:
            _caches.update((self._plans, self._graphs))

    def clear_cache(self) -> None:
        """Forget what has been traced."""
        self._plans.clear()
        self._graphs.clear()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tracing.trace is None and not (kwargs or self._donated):
            if (result := run_cached(_PLAIN, args, self._plans)) is not MISS:
                return result
        if settings.disable_jit:
            return self._function(*args, **kwargs)
        split = self._split(args, kwargs)
        if (pure := _without_writes(split)) is not split:
            return apply_writes(split.leaves, *self._call(pure))
        if self._donated and tracing.trace is None:
            return self._call_donating(args, kwargs)
        return self._call(split)

    def _call(self, split: _Call) -> Any:
        if tracing.trace is not None:
            return self._call_traced(split)
        if (result := run_cached(split.key, split.leaves, self._plans)) is not MISS:
            return result
        return self._callee(split).run(split.leaves)

    def lower(self, *args: Any, **kwargs: Any) -> Lowering:
        """Prepare for a call like this one, in which a ShapeDtypeStruct may stand for an array."""
        split = self._split(args, kwargs)
        device, keys = _keys(split.leaves, self._given(args, kwargs))
        return Lowering(
            self,
            split.static,
            lambda: lower(split.function, keys, device, self._label).graph,
            lambda: self._callee(split).plan(device, keys),
        )

    def _callee(self, split: _Call) -> Callee:
        return Callee(split.key, split.function, self._label, True, self._plans)

    def _given(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """List the leaves of the donated arguments."""
        return flatten([_argument(place, args, kwargs) for place in self._donated])[0]

    def _call_donating(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        split = self._split(args, kwargs)
        settle(split.leaves)
        device, keys, operands = inspect_operands(split.leaves)
        donors = {id(x): x for x in self._given(args, kwargs) if type(x) is Array and x._is_placed}
        last = {id(x): position for position, x in enumerate(operands)}
        # The plan reads stand-ins, so that the donors can be gone before their buffers change. A
        # buffer that anything else holds, such as a second stand-in, is copied as usual.
        for position, x in enumerate(operands):
            if id(x) not in donors:
                continue
            if last[id(x)] == position and x._can_overwrite([x]):
                keys[position] = Donation(x._type)
                operands[position] = Array._make(x._type, x._state, x._buffer)
            else:
                operands[position] = copy.copy(x)
        if (plan := self._plans.get((device, *split.key, *keys))) is None:
            plan = self._callee(split).plan(device, keys)
            for key, x in zip(keys, split.leaves, strict=True):
                if type(key) is Donation and not x._can_overwrite([x]):
                    return self._call_donating(args, kwargs)  # tracing captured it
        for x in donors.values():
            x._state, x._buffer = Donated(device), None
        return plan.run(*operands)

    def _call_traced(self, split: _Call) -> Any:
        device = current_device()
        operands = [as_operand(leaf) for leaf in split.leaves]
        key = (device, split.key, *(x._type for x in operands))
        staged = self._graphs.get(key)
        if staged is None:
            inputs = [Variable(x._type) for x in operands]
            staged = fresh = stage(split.function, inputs, device, self._label)
            # A tracer that the function closed over belongs to this call alone.
            if not any(is_traced(x) for x in staged.captured):
                self._graphs.obtain(key, lambda: fresh)
        results = bind(call, [*operands, *staged.captured], {"graph": staged.graph})
        return staged.structure.unflatten(results)

    def _split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        positional, named = list(args), dict(kwargs)
        static: dict[Any, Any] = {}
        for place in self._static:
            if place in named:
                static[place] = named.pop(place)
            elif isinstance(place, int) and -len(args) <= place < len(args):
                static[place % len(args)], positional[place] = args[place], None
        for place, value in static.items():
            try:
                hash(value)
            except TypeError:
                raise TypeError(
                    f"static argument {place!r} of {self._label} must be hashable, and a "
                    f"{type(value).__name__} is not; pass a tuple, or make it an ordinary argument"
                ) from None
        leaves, structure = flatten((positional, named))
        for leaf in leaves:
            if not hasattr(leaf, "__array__") and not isinstance(leaf, _OTHER_LEAVES):
                raise TypeError(
                    f"{self._label} got a {type(leaf).__name__}, which is not an array; name that "
                    "argument in static_argnums or static_argnames"
                )

        def function(*values: Array) -> Any:
            positional, named = structure.unflatten(values)
            for place, value in static.items():
                (positional if isinstance(place, int) else named)[place] = value
            return self._function(*positional, **named)

        plain = not kwargs and len(leaves) == len(args) and all(map(operator.is_, leaves, args))
        key = _PLAIN if plain else ((structure, *static, *map(freeze, static.values())),)
        return _Call(leaves, key, function, static)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<{self._label}>"


def forget_traces() -> None:
    with _lock:
        for cache in _caches:
            cache.clear()


def _keys(leaves: list[Any], given: list[Any]) -> tuple[Device, list[Hashable]]:
    device, keys, _ = inspect_operands([0 if type(x) is ShapeDtypeStruct else x for x in leaves])
    donors = set(map(id, given))
    for position, x in enumerate(leaves):
        if type(x) is ShapeDtypeStruct or (type(x) is Array and x._is_placed):
            keys[position] = Donation(type_of(x)) if id(x) in donors else type_of(x)
    return device, keys


def _argument(place: int | str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if isinstance(place, str):
        return kwargs.get(place)
    return args[place] if -len(args) <= place < len(args) else None


def _places(
    function: Callable[..., Any],
    option: str,
    numbers: int | Iterable[int] | None,
    names: str | Iterable[str] | None,
) -> tuple[int | str, ...]:
    """List the positions and names of some parameters: each may be passed either way."""
    numbers = [numbers] if isinstance(numbers, int) else list(map(operator.index, numbers or ()))
    names = [names] if isinstance(names, str) else list(names or ())
    if not numbers and not names:
        return ()
    parameters = inspect.signature(function).parameters
    kinds = [parameter.kind for parameter in parameters.values()]
    positional = [name for name, p in parameters.items() if p.kind < p.VAR_POSITIONAL]
    for number in numbers:
        in_range = -len(positional) <= number < len(positional)
        if not in_range and inspect.Parameter.VAR_POSITIONAL not in kinds:
            raise ValueError(
                f"{option}_argnums has {number}, but the function takes {len(positional)} "
                "positional arguments"
            )
    for name in names:
        if name not in parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
            raise ValueError(
                f"{option}_argnames has {name!r}, but the function has no such parameter"
            )
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        numbers = [number % len(positional) for number in numbers]
    both = [(n, name) for n, name in enumerate(positional) if n in numbers or name in names]
    return tuple(dict.fromkeys([*numbers, *names, *(place for pair in both for place in pair)]))


# The result is declared as the function itself, the one form whose parameters every editor shows.
@overload
def jit(fun: Function, /, **options: Unpack[_Options]) -> Function: ...
@overload
def jit(
    **options: Unpack[_Options],
) -> Callable[[Function], Function]: ...
def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    keep_unused: bool = False,
    inline: bool = False,
) -> Any:
    """Compile a pure function of arrays, or of pytrees of them, into fused kernels.

    The function is traced again for each new combination of shapes, dtypes, device and values of
    the static arguments. A donated array is updated in place where that is safe, and cannot be
    used after the call. Given only options, it returns a decorator. `keep_unused` and `inline`
    are JAX's hints to its compiler, which change no result.

    >>> @af.jit
    ... def norm(x):
    ...     return xp.sqrt(xp.sum(x * x))
    >>> float(norm(xp.asarray([3.0, 4.0])))
    5.0
    """
    options = static_argnums, static_argnames, donate_argnums, donate_argnames
    return (lambda fun: Jitted(fun, *options)) if fun is None else Jitted(fun, *options)


def _without_writes(split: _Call) -> _Call:
    """Return a call that also returns what this one writes to its arguments, if it can write."""
    if not (places := writable_places(split.leaves)):
        return split
    return split._replace(
        leaves=[as_operand(x) if n in places else x for n, x in enumerate(split.leaves)],
        key=(*split.key, places),
        function=returning_writes(split.function, split.leaves),
    )


def explain(fun: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Report what `jit` makes of `fun` for these arguments, without running it.

    Pass a jitted function to give it static or donated arguments.
    """
    jitted = fun if isinstance(fun, Jitted) else Jitted(fun, None, None, None, None)
    split = _without_writes(jitted._split(args, kwargs))
    device, keys = _keys(split.leaves, jitted._given(args, kwargs))
    lowered = lower(split.function, keys, device, jitted._label)
    return explanation(lowered.graph, lowered.device)
