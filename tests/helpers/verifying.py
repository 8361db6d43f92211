"""Has the compiler's verifiers run after every pass of whatever is compiled."""

from afarray.compiler.graphs import analysis
from afarray.compiler.pipeline import unobserved
from afarray.compiler.stages import dump as stages
from afarray.compiler.statements import verify as statements
from afarray.compiler.statements.form import Routine
from afarray.core.graph import Graph
from afarray.toolkit import kernel_device, program_cache

_render_program = kernel_device.render_program


def verify(name, form):
    try:
        if isinstance(form, Graph):
            analysis.at_every_depth(analysis.verify, form)
        else:
            (statements if isinstance(form, Routine) else stages).verify(form)
    except AssertionError as error:
        raise AssertionError(f"after {name}: {error}") from None


def render_program(graph, target, dialect, observe=unobserved):
    def both(name, form):
        verify(name, form)
        observe(name, form)

    return _render_program(graph, target, dialect, both)


def install():
    """Programs are still pickled, but never found on disk, since tests change the compiler."""
    kernel_device.render_program = render_program
    program_cache.cached_build = lambda source, toolchain, build, load, kind: load(build(source))
