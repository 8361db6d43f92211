"""Prints the table in docs/from-jax.md: how many of JAX's public names exist under `as_jax`.

With `--missing` it lists the names that do not, and the arguments that functions lack.
"""

import importlib
import inspect
import json
import subprocess
import sys
from typing import Any

MODULES = """
    jax jax.numpy jax.numpy.linalg jax.numpy.fft jax.lax jax.lax.linalg jax.nn jax.nn.initializers
    jax.random jax.ops jax.image jax.scipy.fft jax.scipy.linalg jax.scipy.ndimage jax.scipy.signal
    jax.scipy.special jax.scipy.stats jax.tree jax.tree_util jax.flatten_util jax.debug jax.dtypes
    jax.typing
""".split()


def keywords(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [x.name for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]


def survey(name: str) -> dict[str, list[str]]:
    """Return the keywords of each public name of a module, but for primitives (`add_p`)."""
    try:
        module = importlib.import_module(name)
    except ImportError:
        return {}
    public = [x for x in dir(module) if not x.startswith("_") and not x.endswith("_p")]
    return {x: keywords(getattr(module, x)) for x in public}


def main() -> None:
    if "--survey" in sys.argv:  # in a process of its own, since one cannot have both
        print(json.dumps({name: survey(name) for name in MODULES}))
        return
    theirs = json.loads(subprocess.check_output([sys.executable, __file__, "--survey"]))
    importlib.import_module("afarray").as_jax()
    print("| Module | Names in JAX | In afarray | Share |\n|---|---:|---:|---:|")
    for module, names in theirs.items():
        ours = survey(module)
        count = len(ours.keys() & names)
        print(f"| `{module}` | {len(names)} | {count} | {count / len(names):.0%} |")
        if "--missing" in sys.argv:
            lacking = {
                x: [key for key in names[x] if key not in ours[x]] for x in names if x in ours
            }
            print(*sorted(names.keys() - ours))
            print(*(f"{name}({', '.join(keys)})" for name, keys in lacking.items() if keys))


if __name__ == "__main__":
    main()
