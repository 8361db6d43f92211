"""`info()`: the backends, their devices, and why any is missing."""

from __future__ import annotations

from afarray._version import __version__
from afarray.core.backend import Backend
from afarray.core.errors import AfError
from afarray.dispatch import registry
from afarray.dispatch.active import active_device
from afarray.dispatch.library import Device, Library


class Report(str):
    """Text that a prompt or a notebook shows without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def info() -> Report:
    """Describe every backend and added library. This thread's active device is marked `*`."""
    lines = [
        f"afarray {__version__}" + ("" if registry.check_unified_backend() else " (standalone)")
    ]
    libraries = [*map(registry.probe, registry.builtin_kinds()), *registry.added_libraries()]
    try:
        active, note = active_device(), ""
    except AfError as error:
        active, note = None, f"No backend is active: {error}"
    for library in libraries:
        lines += ["", *_describe(library, active)]
    if active and active.backend is Backend.OPENCL and active.capabilities.is_cpu:
        note = (
            f"The active device, {active}, is this machine's CPU behind OpenCL. The cpu backend is "
            'usually quicker: choose it with AF_BACKEND=cpu or af.set_default_backend("cpu").'
        )
    return Report("\n".join([*lines, "", note] if note else lines))


def _describe(library: Library, active: Device | None) -> list[str]:
    if not library.devices:
        return [f"{library.kind}: not available: {library.reason}"]
    title = library.label if library.index is None else f"{library.label} ({library.kind})"
    lines = [f"{title}: from {library.path}"]
    for device in library.devices:
        limits = "" if device.capabilities.float64 else " (no float64)"
        lines.append(f"{'*' if device is active else ' '} {device}  {device.name}{limits}")
        if versions := device._driver.versions:
            lines.append("      " + "; ".join(f"{name} {text}" for name, text in versions.items()))
    return lines
