"""The process-wide switches that tracing reads. `afarray.config` sets them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class Settings:
    """Whatever was traced under other values is forgotten, so no cache has them in its key."""

    as_jax: bool = False  # where JAX's rules differ from NumPy's, they hold
    enable_x64: bool = True  # off only with `as_jax`
    debug_nans: bool = False
    disable_jit: bool = False


settings = Settings()
