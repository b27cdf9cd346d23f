"""Nearest neighbours: any number of them, or three with their distances."""

from __future__ import annotations

from math import inf

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import (
    Array,
    Run,
    common_type,
    interpreted,
    is_finite,
    output_tensor,
    squared_distance,
)
from ms_ops.backends.hybrid._scans import scans


@kernel
def nearest(xyz: Array, center_xyz: Array, k: int) -> tuple[Array, Array]:
    """Each centre keeps a sorted list of the `k` nearest points so far."""
    batch, points, _ = xyz.shape
    centers = center_xyz.shape[1]
    squares = output_tensor((batch, centers, k), xyz.dtype)
    indices = output_tensor((batch, centers, k), "int32")
    for b in range(batch):
        for m in range(centers):
            for slot in range(k):
                squares[b, m, slot] = inf
            found = 0
            if is_finite(center_xyz[b, m]):
                for n in range(points):
                    d2 = squared_distance(xyz[b, n], center_xyz[b, m])
                    if (found < k or d2 < squares[b, m, k - 1]) and is_finite(xyz[b, n]):
                        _insert(squares[b, m], indices[b, m], k, found, d2, n)
                        found += 1
    return squares, indices


def _insert(squares: Array, indices: Array, k: int, found: int, d2: float, point: int) -> None:
    """Moves the further points down. Strict > keeps the lowest index first on ties."""
    place = min(found, k - 1)
    for slot in range(k - 1, 0, -1):
        if slot == place and squares[slot - 1] > d2:
            squares[slot] = squares[slot - 1]
            indices[slot] = indices[slot - 1]
            place -= 1
    squares[place] = d2
    indices[place] = point


def knn(run: Run, xyz: Array, center_xyz: Array, k: int, transposed: int) -> Array:
    if transposed:
        xyz, center_xyz = xyz.swapaxes(1, 2), center_xyz.swapaxes(1, 2)
    _, indices = run(nearest, *common_type(xyz, center_xyz), k)
    return indices.swapaxes(1, 2)


def three_nn(run: Run, target: Array, source: Array) -> tuple[Array, Array]:
    squares, indices = run(nearest, *common_type(source, target), 3)
    return np.sqrt(squares), indices


@interpreted
def stack_three_nn(
    unknown: Array, unknown_batch_cnt: Array, known: Array, known_batch_cnt: Array
) -> tuple[Array, Array]:
    unknown, known = common_type(unknown, known)
    squares, indices = np.zeros_like(unknown), np.zeros(unknown.shape, np.int32)
    for scan, (targets, sources) in enumerate(
        zip(scans(unknown_batch_cnt), scans(known_batch_cnt))
    ):
        if unknown_batch_cnt[scan] and not known_batch_cnt[scan]:
            raise RuntimeError(
                f"stack_three_nn: cannot pick from zero points: known_batch_cnt[{scan}] is 0, "
                f"but unknown_batch_cnt[{scan}] is {unknown_batch_cnt[scan]}"
            )
        (squares[targets],), (local,) = nearest(known[None, sources], unknown[None, targets], 3)
        indices[targets] = sources.start + local
    return np.sqrt(squares), indices
