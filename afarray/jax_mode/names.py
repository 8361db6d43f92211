"""The names of JAX's that programs use, and that have no place in afarray's own namespaces."""

from __future__ import annotations

import functools
import secrets
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import afarray.numpy as xp
from afarray.configuration import devices_of, option
from afarray.core.errors import TracerError
from afarray.core.trace import is_traced
from afarray.dispatch.active import active_device, use_backend
from afarray.numpy.creation.basic import from_dlpack
from afarray.runtime.transfer import sync
from afarray.transforms.callbacks import io_callback
from afarray.transforms.custom import checkpoint, custom_jvp, custom_vjp
from afarray.transforms.grad import jvp
from afarray.transforms.jit import jit
from afarray.transforms.shapes import ShapeDtypeStruct


class _Traced(type):
    def __instancecheck__(cls, value: object) -> bool:
        return is_traced(value)


class Tracer(metaclass=_Traced):
    """What `isinstance` takes a traced Array for."""


class Sharding:
    """For annotations. No array has one."""


def _module(**names: Any) -> ModuleType:
    module = ModuleType("jax")
    vars(module).update(names)
    return module


def _special(name: str) -> Callable[..., Any]:
    return lambda *operands: getattr(import_module("afarray.scipy.special"), name)(*operands)


def _gamma_slope(a: Any, x: Any) -> Any:
    a, x = xp.broadcast_arrays(a, x)
    return jvp(lambda a: _special("gammainc")(a, x), (a,), (xp.ones_like(a),))[1]


def _sample_slope(a: Any, x: Any) -> Any:
    return -_gamma_slope(a, x) / import_module("afarray.scipy.stats").gamma.pdf(x, a)


def _rng_bit_generator(key: Any, shape: Any, dtype: Any = "uint32") -> tuple[Any, Any]:
    """JAX leaves these bits to the backend too."""
    random, words = import_module("afarray.random"), xp.asarray(key).view("uint32")
    if words.shape != (4,):
        raise TypeError(f"rng_bit_generator takes 128 bits as its key, not {words.nbytes * 8}")
    later, now = random.split(random.fold_in(random.fold_in(words[:2], words[2]), words[3]))
    return random.bits(later, 4, "uint32").view(key.dtype), random.bits(now, shape, dtype)


def _rng_uniform(a: Any, b: Any, shape: Any) -> Any:
    random = import_module("afarray.random")
    seed = io_callback(lambda: secrets.randbits(31), ShapeDtypeStruct((), "int32"))
    return random.uniform(random.key(seed), shape, xp.result_type(a, b), a, b)


def _token(*tokens: Any) -> Any:
    """Effects always keep their order, so a token holds nothing."""
    return xp.zeros(0, bool)


def _device_count(backend: str | None = None) -> int:
    return len(devices_of(backend))


def _make_jaxpr(fun: Callable[..., Any], static_argnums: Any = ()) -> Callable[..., str]:
    jitted: Any = jit(fun, static_argnums=static_argnums)
    return lambda *args, **kwargs: jitted.lower(*args, **kwargs).as_text()


_enable_x64 = functools.partial(option, "jax_enable_x64")
_TRACER_ERRORS = """ConcretizationTypeError NonConcreteBooleanIndexError TracerArrayConversionError
    TracerBoolConversionError TracerIntegerConversionError UnexpectedTracerError""".split()

ONLY_IN_JAX: dict[str, Any] = {
    # Libraries choose their calls by it, and for later versions they ask arrays for a sharding.
    "jax.__version__": "0.6.2",
    "jax.__version_info__": (0, 6, 2),
    "jax.ad_checkpoint": _module(checkpoint=checkpoint, remat=checkpoint),
    "jax.core": _module(Tracer=Tracer, ShapedArray=ShapeDtypeStruct),
    "jax.custom_derivatives": _module(custom_jvp=custom_jvp, custom_vjp=custom_vjp),
    "jax.default_backend": lambda: active_device().platform,
    "jax.default_device": use_backend,
    "jax.default_matmul_precision": functools.partial(option, "jax_default_matmul_precision"),
    "jax.device_count": _device_count,
    "jax.devices": lambda backend=None: devices_of(backend),
    "jax.dlpack": _module(from_dlpack=from_dlpack),
    "jax.effects_barrier": sync,
    "jax.enable_x64": _enable_x64,
    "jax.errors": _module(**dict.fromkeys(_TRACER_ERRORS, TracerError)),
    "jax.experimental": _module(io_callback=io_callback, enable_x64=_enable_x64),
    "jax.lax.after_all": _token,
    "jax.lax.bessel_i0e": _special("i0e"),
    "jax.lax.bessel_i1e": _special("i1e"),
    "jax.lax.betainc": _special("betainc"),
    "jax.lax.composite": lambda decomposition, name, version=0: decomposition,  # labels for XLA
    "jax.lax.create_token": _token,
    "jax.lax.igamma": _special("gammainc"),
    "jax.lax.igamma_grad_a": _gamma_slope,
    "jax.lax.igammac": _special("gammaincc"),
    "jax.lax.random_gamma_grad": _sample_slope,
    "jax.lax.rng_bit_generator": _rng_bit_generator,
    "jax.lax.rng_uniform": _rng_uniform,
    "jax.lax.shape_as_value": lambda shape: xp.asarray(shape, int),
    "jax.lax.stage": xp.asarray,
    "jax.lax.zeta": _special("zeta"),
    "jax.local_device_count": _device_count,
    "jax.local_devices": lambda backend=None: devices_of(backend),
    "jax.make_jaxpr": _make_jaxpr,
    "jax.process_count": lambda: 1,
    "jax.process_index": lambda: 0,
    "jax.sharding": _module(Sharding=Sharding),
}
