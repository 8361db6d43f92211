"""Compiles the CPU kernels of many programs in one run of the C compiler, which is mostly start-up.

A rehearsal on NumPy collects the sources. They are compiled with a suffix on each global name.
"""

import contextlib
import functools
import re
from types import SimpleNamespace
from unittest.mock import patch

from afarray.toolkit import kernel_device

from .comparison import MODES, define, results_of

DEFINITION = re.compile(
    r"^(?:FUNCTION|TASKS|void|static) [^(\n]*?(\w+)[(\[]|^typedef .*} (\w+);", re.M
)


def with_suffix(number, source):
    names = "|".join(function or type_ for function, type_ in DEFINITION.findall(source))
    return re.sub(rf"\b({names})\b", rf"\1_{number}", source)


def compile_ahead(driver, cases):
    """Load the kernels that comparing these cases is likely to need."""
    sources, compile_graph, rehearsing = {}, driver.compile, True

    def collect(graph):
        rendered = kernel_device.render_program(graph, driver.target, driver.dialect)
        sources.update(dict.fromkeys(kernel.source for kernel in rendered[1].values()))
        on_numpy = driver.prepare(graph)

        @functools.cache
        def compiled():
            with patch.object(kernel_device, "render_program", lambda *_: rendered):
                return compile_graph(graph)

        # afarray may keep this function, which must then run the kernels and not NumPy.
        return lambda *buffers: (on_numpy if rehearsing else compiled())(*buffers)

    with patch.object(driver, "compile", collect):
        for source, inputs, *options in cases:
            values = [x.values() for x in inputs]
            with contextlib.suppress(Exception):  # the comparison reports it
                for mode in MODES:
                    results_of(mode, define(source), values, *options)
    rehearsing = False
    new = [source for source in sources if driver._loaded.get(source) is None]
    library = driver.build("\n".join(with_suffix(*pair) for pair in enumerate(new)))
    for number, source in enumerate(new):
        kernel = SimpleNamespace(af_kernel=library[f"af_kernel_{number}"], library=library)
        driver._loaded.obtain(source, lambda kernel=kernel: kernel)
