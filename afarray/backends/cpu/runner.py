"""Makes Python functions out of instructions for the machine in `runner.c`."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from afarray.backend_api import AfError, Executable, RenderedKernel, new_lock, usable_cores

from .toolchain import Toolchain

_MAX_WORK = 2**40
# Ctrl-C is noticed between pieces. A task that may be long also looks for it by itself.
_WORK_PER_PIECE = 2**26
_SMALLEST_PIECE = 16
# In the order of the struct `Python` in `runner.c`.
_PYTHON_FUNCTIONS = """
    PyEval_SaveThread PyEval_RestoreThread PyErr_CheckSignals PyErr_SetString Py_IncRef Py_DecRef
    PyObject_GetBuffer PyBuffer_Release PyObject_Vectorcall PySequence_GetItem PyBytes_AsString
    PyTuple_New PyTuple_GetItem PyTuple_SetItem PyCFunction_NewEx PyThread_get_thread_ident
""".split()


class Op(IntEnum):
    """As in `runner.c`. A list of slots begins with its length."""

    RETURN = 0  # slots
    LAUNCH = 1  # address of a `Launch`, slots
    CALL = 2  # number of a referent, slots of its operands, slots that its results replace
    SWAP = 3  # slot, slot
    COPY = 4  # to, from
    INCREMENT = 5  # slot
    JUMP = 6  # target
    JUMP_UNLESS_LESS = 7  # slot, slot, target
    JUMP_UNLESS_TRUE = 8  # slot, target


class Launch:
    """A loaded kernel and how to share it out. `address` is that of its struct for `runner.c`."""

    def __init__(self, library: ctypes.CDLL, kernel: RenderedKernel) -> None:
        work = min(kernel.work, _MAX_WORK)
        cores = usable_cores()
        pieces = 1 + min(work // _WORK_PER_PIECE, kernel.groups // _SMALLEST_PIECE)
        nanoseconds = work  # which even scalar code beats
        self.buffers = kernel.buffers
        self._library = library
        self._values = [np.array(value) for value in kernel.values]
        fields = [_address(library.af_kernel), kernel.groups, cores, pieces, work, nanoseconds]
        fields += [value.ctypes.data for value in self._values]
        self._struct = (ctypes.c_int64 * len(fields))(*fields)
        self.address = ctypes.addressof(self._struct)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Runner:
    """Builds and loads `runner.c` when it is first needed."""

    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain
        self._library: ctypes.CDLL | None = None
        self._lock = new_lock()

    def _loaded(self) -> ctypes.CDLL:
        with self._lock:
            if self._library is None:
                source = Path(__file__).with_name("runner.c").read_text(encoding="utf-8")
                library = self.toolchain.load(source)
                functions = [_address(ctypes.pythonapi[name]) for name in _PYTHON_FUNCTIONS]
                python = *functions, id(RuntimeError), threading.main_thread().ident
                library.af_connect((ctypes.c_void_p * len(python))(*python))
                self._library = library
            return self._library

    def load_ahead(self) -> None:
        """Start to load on another thread. Whoever needs the result meets any error again."""

        def load() -> None:
            with suppress(Exception):
                self._loaded()

        if self._library is None:
            with suppress(RuntimeError):  # threads cannot start once the main one has ended
                threading.Thread(target=load).start()

    def can_build(self) -> bool:
        """Tell whether the compiler works at all, and so whether a kernel is to blame."""
        with suppress(AfError, OSError):
            self._loaded()
        return self._library is not None

    def function(self, code: Sequence[int], referents: Sequence[Launch | Executable]) -> Executable:
        """Return a builtin that runs `code` with a dense NumPy array for each slot.

        It keeps alive the `referents`, which are what the code launches and calls.
        """
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
        create = prototype(("af_function", self._loaded()))
        return create((np.array(code, np.int64).tobytes(), *referents))

    def launcher(self, launch: Launch) -> Executable:
        """Return a function that runs one kernel on its buffers."""
        count = len(launch.buffers)
        code = Op.LAUNCH, launch.address, count, *range(count), Op.RETURN, 0
        return self.function(code, [launch])
