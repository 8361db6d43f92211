"""What each primitive means under each transformation. Importing a module fills its table."""

from afarray.transforms.rules import (
    attention,
    batching,
    batching_control,
    callbacks,
    jvp_control,
    jvp_elementwise,
    jvp_linalg,
    jvp_structural,
    transposition,
    transposition_control,
    user_kernels,
)

__all__ = [
    "attention",
    "batching",
    "batching_control",
    "callbacks",
    "jvp_control",
    "jvp_elementwise",
    "jvp_linalg",
    "jvp_structural",
    "transposition",
    "transposition_control",
    "user_kernels",
]
