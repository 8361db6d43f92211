"""`info()`: the backends, their devices, and why any is missing."""

from __future__ import annotations

from afarray._version import __version__
from afarray.core.backend import Backend
from afarray.core.device import Device, Library
from afarray.core.errors import AfError
from afarray.dispatch import registry
from afarray.dispatch.active import active_device
from afarray.interop.display.markup import MUTED, card, table, tag


class Report(str):
    """Text that a prompt or a notebook shows without quotes. A notebook shows it as a table."""

    _html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def info() -> Report:
    """Describe every backend and added library. This thread's active device is marked `*`."""
    title = f"afarray {__version__}" + ("" if registry.check_unified_backend() else " (standalone)")
    libraries = [*map(registry.probe, registry.builtin_kinds()), *registry.added_libraries()]
    try:
        active, note = active_device(), ""
    except AfError as error:
        active, note = None, f"No backend is active: {error}"
    if active and active.backend is Backend.OPENCL and active.capabilities.is_cpu:
        note = (
            f"The active device, {active}, is this machine's CPU behind OpenCL. The cpu backend is "
            'usually quicker: choose it with AF_BACKEND=cpu or af.set_default_backend("cpu").'
        )
    paragraphs = [title, *("\n".join(_describe(library, active)) for library in libraries), note]
    report = Report("\n\n".join(filter(None, paragraphs)))
    rows = [row for library in libraries for row in _rows(library, active)]
    report._html = card(title, [], table(["backend", "device", "details"], rows), tag("div", note))
    return report


def _describe(library: Library, active: Device | None) -> list[str]:
    if not library.devices:
        return [f"{library.kind}: not available: {library.reason}"]
    lines = [f"{_title(library)}: from {library.path}"]
    for device in library.devices:
        lines.append(f"{'*' if device is active else ' '} {device}  {_name(device)}")
        if versions := _versions(device):
            lines.append(f"      {versions}")
    return lines


def _rows(library: Library, active: Device | None) -> list[list[str]]:
    if not library.devices:
        return [[str(library.kind), tag("span", f"not available: {library.reason}", style=MUTED)]]
    rows: list[list[str]] = []
    for device in library.devices:
        label = tag("b", f"{device} (active)") if device is active else str(device)
        notes = (tag("div", x, style=MUTED) for x in (_versions(device), f"from {library.path}"))
        details = tag("div", _name(device), *notes)
        rows.append([_title(library), tag("span", label, style="white-space:nowrap"), details])
    return rows


def _title(library: Library) -> str:
    return library.label if library.index is None else f"{library.label} ({library.kind})"


def _name(device: Device) -> str:
    return device.name + ("" if device.capabilities.float64 else " (no float64)")


def _versions(device: Device) -> str:
    return "; ".join(f"{name} {text}" for name, text in device._driver.versions.items())
