"""Values that are hard to order."""

import numpy as np
from support import COMPLEX, special_values


def awkward(shape, dtype, seed=0):
    """Return special values with many ties, and NaN of both signs."""
    random = np.random.default_rng(seed)
    if dtype in COMPLEX:
        parts = np.array([0.0, -0.0, 1, -1, np.inf, np.nan], np.finfo(dtype).dtype)
        return random.choice(parts, (*shape, 2)).view(dtype)[..., 0]
    values = special_values(dtype)
    return random.choice(np.append(values, -values[-1]) if "float" in dtype else values, shape)
