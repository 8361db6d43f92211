"""The package's modules import one another one way only."""

import ast
import graphlib

from support import ROOT

PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "afarray").rglob("*.py")
}


def imported_by(path):
    """Yield the modules that a file names in any import statement, also within a function."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in PATHS else node.module


def test_no_modules_form_a_circle():
    """import-linter takes a folder as one module, so it cannot check those of `numpy`."""
    imports = {name: set(imported_by(path)) - {name} for name, path in PATHS.items()}
    graphlib.TopologicalSorter(imports).prepare()
