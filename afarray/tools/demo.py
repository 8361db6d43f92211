"""k-means on every available backend, checked against NumPy and timed beside it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import afarray.numpy
from afarray.core.errors import AfError
from afarray.dispatch import registry
from afarray.dispatch.active import use_backend
from afarray.runtime.transfer import device_get, device_put
from afarray.tools.timing import milliseconds, steady_seconds, table, timed
from afarray.transforms.jit import jit


class DemoError(Exception):
    """Input that the demo cannot use."""


def step(xp: Any, points: Any, centres: Any) -> tuple[Any, Any, Any]:
    """One step of Lloyd's algorithm, in any namespace: new centres, labels and the inertia."""
    distances = xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1)
    labels = xp.argmin(distances, axis=1)
    members = (labels[:, None] == xp.arange(len(centres))).astype(points.dtype)
    counts = xp.sum(members, axis=0)[:, None]
    means = members.T @ points / xp.maximum(counts, 1)
    return xp.where(counts > 0, means, centres), labels, xp.sum(xp.min(distances, axis=1))


jitted_step = jit(functools.partial(step, afarray.numpy))
numpy_step = functools.partial(step, np)


def kmeans(advance: Callable[..., Any], points: Any, centres: Any, steps: int) -> Any:
    """Return what the last of some steps gives."""
    for _ in range(steps):
        result = advance(points, centres)
        centres = result[0]
    return result


def first_centres(points: np.ndarray, clusters: int) -> np.ndarray:
    """Choose rows at random, and nudge them so that whole-number data has no exact ties."""
    random = np.random.default_rng(0)
    chosen = points[random.choice(len(points), min(clusters, len(points)), replace=False)]
    nudge = 1e-2 * points.std(axis=0, dtype=float) * random.standard_normal(chosen.shape)
    return (chosen + nudge).astype(points.dtype)


def generated_points() -> np.ndarray:
    random = np.random.default_rng(0)
    blobs = random.normal(0, 4, (10, 16))
    return (blobs[random.integers(10, size=100_000)] + random.normal(size=(100_000, 16))).astype(
        "f4"
    )


def read_points(path: Path) -> np.ndarray:
    """Read a `.npy` file as one point per row. The last axis of an image holds its channels."""
    try:
        with path.open("rb") as file:
            data = np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise DemoError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError, SyntaxError, MemoryError) as error:
        raise DemoError(
            f"{path} is not a .npy file of numbers, as np.save writes: {error}"
        ) from None
    if data.dtype.kind not in "biuf":
        raise DemoError(f"{path} holds {data.dtype}, but k-means needs real numbers")
    if not data.ndim or not data.size:
        raise DemoError(f"{path} has shape {data.shape}, but k-means needs at least one row")
    wide = data.dtype.itemsize >= (8 if data.dtype.kind == "f" else 4)
    points = data.reshape(-1, data.shape[-1] if data.ndim > 1 else 1).astype("f8" if wide else "f4")
    # Beyond this size, a sum of squared distances could overflow.
    usable = np.abs(points) < np.sqrt(np.finfo(points.dtype).max / (4 * points.size))
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        raise DemoError(
            f"row {row}, column {column} of {path} is {points[row, column]}, but k-means needs "
            "finite numbers whose squares can be added up"
        )
    return points


def disagreement(points: np.ndarray, centres: np.ndarray, result: Any) -> str | None:
    """Check one step against NumPy in float64, and say what is wrong with it, if anything.

    A point within rounding of two centres may go to either, which sends later steps another way.
    So each step is checked from its own start, and its centres against its own labels.
    """
    new_centres, labels, inertia = result
    tolerance = 200 * np.finfo(points.dtype).eps
    points, centres = points.astype(float), centres.astype(float)
    distances = np.stack([((points - centre) ** 2).sum(axis=1) for centre in centres], axis=1)
    nearest = distances.min(axis=1)
    if not np.allclose(distances[np.arange(len(points)), labels], nearest, tolerance, 0):
        return "labels differ"
    if not np.isclose(inertia, nearest.sum(), tolerance, 0):
        return "inertia differs"
    for number in np.unique(labels):
        centres[number] = points[labels == number].mean(axis=0)
    slack = tolerance * np.abs(points).max(axis=0)
    return None if np.allclose(new_centres, centres, 0, slack) else "centres differ"


def check(points: np.ndarray, centres: np.ndarray, steps: int) -> str | None:
    """Run k-means on the active backend, and return the first disagreement with NumPy."""
    on_device = device_put(points)
    for number in range(steps):
        result = device_get(jitted_step(on_device, centres))
        if problem := disagreement(points, centres, result):
            return f"{problem} in step {number + 1}"
        centres = result[0]
    return None


def run(path: Path | None, clusters: int, steps: int) -> bool:
    """Print the demo's table, and tell whether every backend that ran agreed with NumPy."""
    points = generated_points() if path is None else read_points(path)
    centres = first_centres(points, clusters)
    print(
        f"k-means: {len(points):,} points of {points.shape[1]} {points.dtype} values, "
        f"{len(centres)} clusters, {steps} steps\n"
    )
    (_, _, inertia), baseline = timed(lambda: kmeans(numpy_step, points, centres, steps))
    rows = [
        ["backend", "first run", "steady", "speed", "inertia", "against NumPy", "device"],
        ["NumPy", "", milliseconds(baseline), "1.0x", f"{inertia:.6g}", "", ""],
    ]
    skipped, agreed = [], True
    for library in map(registry.probe, registry.builtin_kinds()):
        if not library.devices:
            skipped.append(f"Skipped {library.kind}: {library.reason}")
            continue
        try:
            with use_backend(library.kind) as device:
                data, start = device_put((points, centres))
                cluster = functools.partial(kmeans, jitted_step, data, start, steps)
                (_, _, inertia), first = timed(cluster)
                steady = steady_seconds(cluster)
                problem = check(points, centres, steps)
        except AfError as error:
            skipped.append(f"Failed on {library.kind}: {error}")
            agreed = False
            continue
        agreed = agreed and not problem
        times = [milliseconds(first), milliseconds(steady), f"{baseline / steady:.1f}x"]
        rows.append(
            [str(device), *times, f"{float(inertia):.6g}", problem or "matches", device.name]
        )
    print("\n".join([table(rows), *([""] if skipped else []), *skipped]))
    return agreed
