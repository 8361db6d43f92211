"""Runs NumPy without floating-point warnings."""

import contextvars

import numpy as np

_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")

# `quiet().run(function, *args)` costs a twentieth of `np.errstate`. A context can be entered by
# only one caller at a time, so each call takes a copy.
quiet = _QUIET.copy
