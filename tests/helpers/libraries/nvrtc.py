"""Computes with NumPy, and compiles the CUDA kernels of each graph to show that they build."""

import dataclasses
import importlib.util

from afarray.backend_api import Backend, Capabilities, Unavailable, render_program
from afarray.backends.cpu.device import CpuDevice

CONTRACT_VERSION = 1
KIND = Backend.CUDA
ARCHITECTURE = 90


class CompilingDevice(CpuDevice):
    capabilities = Capabilities()

    def __init__(self, nvrtc):
        super().__init__()
        self.nvrtc, self.fuses = nvrtc, False
        self.target, self.dialect = nvrtc.TARGET, nvrtc.DIALECT

    def prepare(self, graph):
        return self.check(graph, dataclasses.replace(self.target, generic=True))

    def compile(self, graph):
        return self.check(graph, self.target)

    def check(self, graph, target):
        for kernel in render_program(graph, target, self.dialect)[1].values():
            self.load(kernel.source)
        return super().prepare(graph)

    def build(self, source):
        return self.nvrtc.compile_source(source, ARCHITECTURE)


def devices():
    if importlib.util.find_spec("cupy") is None:
        raise Unavailable("the `nvrtc` extra is not installed")
    from afarray.backends.cuda import nvrtc

    nvrtc.version()
    return [CompilingDevice(nvrtc)]
