"""The libraries that are compared, each behind the same few functions."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import afarray as af
from benchmarks import numpy_loops

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def unchanged(value: Any) -> Any:
    return value


class Runner(NamedTuple):
    name: str
    kind: str  # of device: "cpu" or "gpu"
    library: Any
    compile: Callable[[Any], Any] = unchanged
    put: Callable[[Any], Any] = unchanged
    wait: Callable[[Any], Any] = unchanged
    get: Callable[[Any], Any] = np.asarray
    release: Callable[[], Any] = lambda: None  # gives pooled memory back
    plain_only: bool = False  # it has no transformations, and takes only the plain cases
    loops_only: bool = False
    models: Callable[[str], Any] | None = None  # its own form of each, and then it takes no others
    device: af.Device | None = None  # a peer has none
    warm_up: int = 0  # further calls before the timed ones

    def active(self) -> AbstractContextManager[Any]:
        return af.use_backend(self.device) if self.device else nullcontext()


def backends(kind: str) -> list[Runner]:
    """List afarray's runners for a kind of device."""
    if kind == "cpu":
        devices = af.devices("cpu")[:1]
    else:
        firsts = [af.devices(backend)[0] for backend in sorted(af.get_available_backends())]
        devices = [device for device in firsts if not device.capabilities.is_cpu]
    common = Runner("", kind, af, af.jit, af.device_put, af.block_until_ready, release=af.device_gc)
    return [common._replace(name=f"afarray {x.backend}", device=x) for x in devices]


def peers(kind: str, without: Collection[str]) -> list[Runner]:
    """List the peers that are installed and can use a kind of device."""
    known = {"JAX": ("jax", _jax), "torch.compile": ("torch", _torch)}
    known |= {"CuPy": ("cupy", _cupy)} if kind == "gpu" else {}
    known |= {"NumPy": ("numpy", numpy_runner)}
    found = (
        make(kind)
        for name, (module, make) in known.items()
        if name not in without and importlib.util.find_spec(module)
    )
    return [peer for peer in found if peer]


class _Submodules:
    """A package whose modules are imported when they are named."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> Any:
        return importlib.import_module(f"{self._package}.{name}")


def numpy_runner(kind: str) -> Runner:
    """It is a GPU's peer too in loops of small steps, where it may well be the quickest."""
    library = SimpleNamespace(numpy=np, scipy=_Submodules("scipy"), lax=numpy_loops.lax)
    return Runner("NumPy", kind, library, plain_only=True, loops_only=kind == "gpu")


def _cupy(kind: str) -> Runner:
    import cupy

    return Runner(
        "CuPy",
        kind,
        SimpleNamespace(numpy=cupy, scipy=_Submodules("cupyx.scipy")),
        put=cupy.asarray,
        wait=lambda _: cupy.cuda.get_current_stream().synchronize(),
        get=cupy.asnumpy,
        release=cupy.get_default_memory_pool().free_all_blocks,
        plain_only=True,
    )


def _jax(kind: str) -> Runner | None:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    if kind == "gpu" and jax.default_backend() != "gpu":
        return None
    device = jax.devices(kind)[0]
    return Runner(
        "JAX", kind, jax, jax.jit, lambda x: jax.device_put(x, device), jax.block_until_ready
    )


def model_peers(kind: str, without: Collection[str]) -> list[Runner]:
    """List PyTorch, as it is and compiled, for the `model/` family on a GPU."""
    if kind != "gpu" or not importlib.util.find_spec("torch") or not (base := _torch(kind)):
        return []
    from benchmarks.torch_models import gradient

    return [
        base._replace(name=name, compile=unchanged, models=partial(gradient, compile=how))
        for name, how in (("PyTorch", unchanged), (base.name, base.compile))
        if name not in without
    ]


def _torch(kind: str) -> Runner | None:
    import torch

    on_gpu = kind == "gpu"
    if on_gpu and not torch.cuda.is_available():
        return None
    same = {
        name: getattr(torch, name) for name in "abs argmin exp log mean sqrt sum tanh where".split()
    }
    return Runner(
        "torch.compile",
        kind,
        SimpleNamespace(numpy=SimpleNamespace(max=torch.amax, min=torch.amin, **same)),
        lambda function: torch.compile(function, dynamic=False),
        lambda x: torch.as_tensor(x, device="cuda" if on_gpu else "cpu"),
        (lambda _: torch.cuda.synchronize()) if on_gpu else unchanged,
        lambda x: x.cpu().numpy(),
        torch.cuda.empty_cache,
        plain_only=True,
    )
