"""Which sites a sparse layer has, and which of its input's rows each of them reads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted
from ms_ops.backends.hybrid._sites import checked_keys, in_3d, keys_of, on_grid
from ms_ops.specs._sites import Sides, Window


@interpreted
def sparse_sites(indices: Array, *attrs: Any) -> tuple[Array, Array]:
    in_sizes, out_sizes, window = _geometry(attrs)
    checked_keys("sparse_sites", "indices", indices, in_sizes)
    reached = [cells[valid] for cells, valid in _readers(indices, out_sizes, window)]
    sites = np.unique(np.concatenate(reached), axis=0)
    return sites if indices.shape[1] == 4 else sites[:, [0, 2, 3]], np.array([len(sites)])


@interpreted
def sparse_rules(indices: Array, sites: Array, *attrs: Any) -> tuple[Array, Array]:
    return _rules("sparse_rules", indices, sites, attrs)


@interpreted
def submanifold_rules(indices: Array, *attrs: Any) -> Array:
    return _rules("submanifold_rules", indices, indices, attrs)[0]


def _geometry(attrs: tuple[Any, ...]) -> tuple[Sides, Sides, Window]:
    batch_size, spatial_shape, out_shape = attrs[:3]
    return (batch_size, *spatial_shape), (batch_size, *out_shape), Window(*attrs[3:7])


def _readers(indices: Array, out_sizes: Sides, window: Window) -> Iterator[tuple[Array, Array]]:
    """For each offset, the output cell that would read each site there, and whether one does."""
    for offset in np.ndindex(window.kernel_size):
        moved = in_3d(indices) + (0, *(window.padding - np.multiply(offset, window.dilation)))
        cells, rest = np.divmod(moved, (1, *window.stride))
        yield cells, on_grid(cells, out_sizes) & ~rest.any(axis=1)


def _rules(op: str, indices: Array, sites: Array, attrs: tuple[Any, ...]) -> tuple[Array, Array]:
    in_sizes, out_sizes, window = _geometry(attrs)
    checked_keys(op, "indices", indices, in_sizes)
    site_keys = checked_keys(op, "sites", sites, out_sizes)
    sources = np.full((window.offsets, len(sites)), -1)
    targets = np.full((window.offsets, len(indices)), -1)
    for offset, (cells, valid) in enumerate(_readers(indices, out_sizes, window)):
        wanted = keys_of(cells[valid], out_sizes)
        _, found, written = np.intersect1d(wanted, site_keys, True, return_indices=True)
        read = np.flatnonzero(valid)[found]
        sources[offset, written], targets[offset, read] = read, written
    return sources, targets
