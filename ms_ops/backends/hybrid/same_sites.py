"""The check that two sparse tensors can be added."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted


@interpreted
def same_sites(indices: Array, other_indices: Array) -> Array:
    for row in np.flatnonzero((indices != other_indices).any(1))[:1]:
        raise RuntimeError(
            f"same_sites: a sum needs the same sites, in the same order, but row {row} differs"
        )
    return np.ones(1, np.int32)
