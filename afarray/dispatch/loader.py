"""Loads a backend library from a path and checks it against the contract."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import itertools
import sys
from pathlib import Path
from types import ModuleType

from afarray.core.backend import Backend, as_backend
from afarray.core.contract import (
    CONTRACT_VERSION,
    TOOLKIT_VERSION,
    BackendDevice,
    Unavailable,
)
from afarray.core.device import Library
from afarray.core.errors import AfError, ErrorCode
from afarray.core.log import is_switched_on, logger

_load_numbers = itertools.count()


def load_library(path: Path) -> Library:
    """Load a library that has a device, or raise and leave none of its modules behind.

    An error 505 has the library's own exception as its cause.
    """
    # Each load has a package of its own, so two loads of one path share no module.
    package = f"_afarray_library_{next(_load_numbers)}"
    try:
        module = _import(path, package)
        if is_switched_on("AF_SHOW_LOAD_PATH"):
            print(f"Using {path}")
        logger.debug("loaded %s", path)
        return Library(_check_contract(module, path), path, _probe(module, path))
    except BaseException:
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
            del sys.modules[name]
        raise


def _import(path: Path, package: str) -> ModuleType:
    def failure(cause: str) -> AfError:
        return AfError(ErrorCode.LOAD_LIBRARY, f"cannot load {path}: {cause}")

    file = path / "__init__.py" if path.is_dir() else path
    if not file.is_file():
        raise failure(
            "the folder has no __init__.py" if path.is_dir() else "no such file or folder"
        )
    # An extension module's entry point is found by the last part of the module's name.
    name = f"{package}.{path.name.partition('.')[0]}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise failure("a library is a .py file, a package folder or a compiled extension module")
    parent = importlib.machinery.ModuleSpec(package, None, is_package=True)
    parent.submodule_search_locations = [str(path.parent)]
    sys.modules[package] = importlib.util.module_from_spec(parent)
    try:
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise failure(f"importing it raised {type(error).__name__}: {error}") from error
    return module


def _invalid(path: Path, cause: str) -> AfError:
    return AfError(ErrorCode.INVALID_LIBRARY, f"{path} is not a usable backend library: {cause}")


def _check_contract(module: ModuleType, path: Path) -> Backend:
    missing = [
        name for name in ("CONTRACT_VERSION", "KIND", "devices") if not hasattr(module, name)
    ]
    if missing:
        raise _invalid(path, f"it does not define {', '.join(missing)}")
    if module.CONTRACT_VERSION not in range(1, CONTRACT_VERSION + 1):
        raise _invalid(
            path,
            f"it needs contract version {module.CONTRACT_VERSION!r} and this afarray has "
            f"{CONTRACT_VERSION}; upgrade afarray",
        )
    toolkit = getattr(module, "TOOLKIT_VERSION", TOOLKIT_VERSION)
    if toolkit != TOOLKIT_VERSION:
        raise _invalid(
            path,
            f"it was built on version {toolkit!r} of the kernel toolkit and this afarray has "
            f"version {TOOLKIT_VERSION}; use the afarray it came with",
        )
    try:
        kind = as_backend(module.KIND)
    except AfError:
        kind = Backend.DEFAULT
    if not kind or not callable(module.devices):
        raise _invalid(path, "KIND must be cpu, cuda or opencl, and devices must be a function")
    return kind


def _probe(module: ModuleType, path: Path) -> list[BackendDevice]:
    try:
        drivers = list(module.devices())
        if not drivers:
            raise Unavailable("it lists no device")
    except Exception as error:
        cause = error
        if not isinstance(error, Unavailable):
            cause = Unavailable(f"its probe raised {type(error).__name__}: {error}", broken=True)
            cause.__cause__ = error
        raise AfError(ErrorCode.NO_DEVICE, f"{path} has no device: {cause}") from cause
    if not all(isinstance(driver, BackendDevice) for driver in drivers):
        raise _invalid(path, "devices() must return instances of backend_api.BackendDevice")
    return drivers
