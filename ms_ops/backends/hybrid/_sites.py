"""The sites of a sparse tensor as keys: each one's position in its flattened batch of grids."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array
from ms_ops.specs._sites import Sides


def in_3d(sites: Array) -> Array:
    """`[N, 4]`, int64."""
    return (sites if sites.shape[1] == 4 else np.insert(sites, 1, 0, axis=1)).astype(np.int64)


def on_grid(cells: Array, sizes: Sides) -> Array:
    return ((cells >= 0) & (cells < sizes)).all(axis=1)


def keys_of(cells: Array, sizes: Sides) -> Array:
    return ((cells[:, 0] * sizes[1] + cells[:, 1]) * sizes[2] + cells[:, 2]) * sizes[3] + cells[
        :, 3
    ]


def checked_keys(op: str, name: str, sites: Array, sizes: Sides) -> Array:
    """The keys of sites in a batch of grids, or the error that `cpu` has for them."""
    cells = in_3d(sites)
    for row in np.flatnonzero(~on_grid(cells, sizes))[:1]:
        raise RuntimeError(
            f"{op}: {name}[{row}] is {tuple(sites[row].tolist())}, out of range for batch_size "
            f"{sizes[0]} and spatial_shape {sizes[5 - sites.shape[1] :]}"
        )
    keys = keys_of(cells, sizes)
    order = np.argsort(keys, kind="stable")
    for place in np.flatnonzero(np.diff(keys[order]) == 0)[:1]:
        first, second = order[place : place + 2]
        raise RuntimeError(
            f"{op}: {name}[{first}] and {name}[{second}] are both {tuple(sites[first].tolist())}, "
            "but a site may not be repeated"
        )
    return keys
