"""The `afarray` logger, which reports probes, loads and compiles."""

import logging
import os

logger = logging.getLogger("afarray")


def is_switched_on(variable: str) -> bool:
    """Tell whether an environment variable is set to anything but 0."""
    return os.environ.get(variable, "") not in ("", "0")


if is_switched_on("AF_TRACE"):
    _handler = logging.StreamHandler()
    _handler.setFormatter(logging.Formatter("[afarray %(threadName)s] %(message)s"))
    logger.addHandler(_handler)
    logger.setLevel(logging.DEBUG)
