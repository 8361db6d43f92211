"""The libraries that are compared, each behind the same few functions."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import afarray as af

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def unchanged(value: Any) -> Any:
    return value


class Runner(NamedTuple):
    name: str
    library: Any
    compile: Callable[[Any], Any]
    put: Callable[[Any], Any]
    wait: Callable[[Any], Any]
    get: Callable[[Any], Any] = np.asarray
    plain_only: bool = False  # it has the `numpy` namespace and nothing more
    device: af.Device | None = None
    warm_up: int = 0  # further calls before the timed ones


def runners(on_gpu: bool) -> list[Runner]:
    """List afarray's runners for a kind of device, then the peers that are installed."""
    ours = list(_afarray(on_gpu))
    peers = {"jax": _jax, "torch": _torch, "cupy" if on_gpu else "numpy": _op_by_op}
    found = (
        make(on_gpu) for name, make in peers.items() if ours and importlib.util.find_spec(name)
    )
    return ours + [peer for peer in found if peer]


def _afarray(on_gpu: bool) -> Iterator[Runner]:
    for kind in sorted(af.get_available_backends()):
        device = af.devices(kind)[0]
        if not device.capabilities.is_cpu if on_gpu else kind is af.Backend.CPU:
            yield Runner(
                f"afarray {kind}", af, af.jit, af.device_put, af.block_until_ready, device=device
            )


def _op_by_op(on_gpu: bool) -> Runner:
    if not on_gpu:
        return Runner(
            "NumPy", SimpleNamespace(numpy=np), unchanged, unchanged, unchanged, plain_only=True
        )
    import cupy

    def wait(_: Any) -> None:
        cupy.cuda.Device().synchronize()

    return Runner(
        "CuPy", SimpleNamespace(numpy=cupy), unchanged, cupy.asarray, wait, cupy.asnumpy, True
    )


def _jax(on_gpu: bool) -> Runner | None:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    if on_gpu and jax.default_backend() != "gpu":
        return None
    target = jax.devices("gpu" if on_gpu else "cpu")[0]
    return Runner("JAX", jax, jax.jit, lambda x: jax.device_put(x, target), jax.block_until_ready)


def _torch(on_gpu: bool) -> Runner | None:
    import torch

    if on_gpu and not torch.cuda.is_available():
        return None
    same = {
        name: getattr(torch, name) for name in "abs argmin exp log mean sqrt sum tanh where".split()
    }
    return Runner(
        "torch.compile",
        SimpleNamespace(numpy=SimpleNamespace(max=torch.amax, min=torch.amin, **same)),
        lambda function: torch.compile(function, dynamic=False),
        lambda x: torch.as_tensor(x, device="cuda" if on_gpu else "cpu"),
        (lambda _: torch.cuda.synchronize()) if on_gpu else unchanged,
        lambda x: x.cpu().numpy(),
        plain_only=True,
    )
