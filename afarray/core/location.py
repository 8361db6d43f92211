"""Finds the line of the user's program that afarray is working for."""

from __future__ import annotations

import contextlib
import opcode
import os
import sys
from types import FrameType

_OURS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__, "<afarray")


def user_line() -> str:
    """Return `file:line` of the innermost caller outside afarray."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"


def is_discarded(frame: FrameType) -> bool:
    """Tell whether the call that a frame is making is a whole statement."""
    later = filter(None, frame.f_code.co_code[frame.f_lasti + 2 :: 2])  # zeros are inline caches
    return next(later, None) == opcode.opmap["POP_TOP"]
