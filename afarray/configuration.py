"""`config`, which sets the process-wide options under JAX's names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from afarray.core.device import all_devices
from afarray.core.settings import settings
from afarray.dispatch.active import active_device, devices, set_default_backend
from afarray.transforms.jit import forget_traces

SWITCHES = ("jax_enable_x64", "jax_debug_nans", "jax_disable_jit")
# Options that may be given only the values that afarray meets anyway. The first is what it does.
_FIXED: dict[str, tuple[Any, ...]] = {
    "jax_default_matmul_precision": (
        *("highest", "float32", "high", "tensorfloat32", "default", "bfloat16", None),
    ),
    "jax_default_prng_impl": ("threefry2x32",),
    "jax_numpy_dtype_promotion": ("standard",),
    "jax_numpy_rank_promotion": ("allow",),
    "jax_threefry_partitionable": (True,),
}


def clear_caches() -> None:
    """Forget every traced function. Compiled kernels are kept."""
    forget_traces()
    for device in all_devices:
        device._plans.clear()


def devices_of(platform: str | None = None) -> list[Any]:
    """`devices`, which also takes JAX's "gpu" for the active library's, if they are GPUs."""
    if platform == "gpu" != active_device().platform:
        raise RuntimeError(f"the active device, {active_device()!r}, is no GPU")
    return list(devices(None if platform == "gpu" else platform))


class Config:
    """Options, for all threads. Read one as an attribute."""

    __slots__ = ()

    def update(self, name: str, value: Any) -> None:
        """Set an option. After a change, functions are traced again."""
        if name in ("jax_platforms", "jax_platform_name"):
            set_default_backend(devices_of(value.partition(",")[0])[0] if value else "default")
        elif name not in SWITCHES:
            self.read(name)
            if value not in _FIXED[name]:
                raise ValueError(f"{name} can only be one of {_FIXED[name]}, not {value!r}")
        elif bool(value) != self.read(name):
            if name == "jax_enable_x64" and not settings.as_jax:
                raise ValueError("32-bit defaults are JAX's rule, so call afarray.as_jax() first")
            setattr(settings, name.removeprefix("jax_"), bool(value))
            clear_caches()

    def read(self, name: str) -> Any:
        """Return an option's value."""
        if name in SWITCHES:
            return getattr(settings, name.removeprefix("jax_"))
        if name not in _FIXED:
            raise AttributeError(f"afarray has no option {name!r}; see docs/from-jax.md")
        return _FIXED[name][0]

    def __getattr__(self, name: str) -> Any:
        return self.read("jax_enable_x64" if name == "x64_enabled" else name)


config = Config()


@contextmanager
def option(name: str, value: Any = True) -> Iterator[None]:
    previous = config.read(name)
    config.update(name, value)
    try:
        yield
    finally:
        config.update(name, previous)


def debug_nans(enabled: bool = True) -> AbstractContextManager[None]:
    """Within it, a call that returns a NaN raises FloatingPointError with the line that made it."""
    return option("jax_debug_nans", enabled)


def disable_jit(disable: bool = True) -> AbstractContextManager[None]:
    """Within it, a jitted function is simply called."""
    return option("jax_disable_jit", disable)
