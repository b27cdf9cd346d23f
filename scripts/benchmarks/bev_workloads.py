"""The workloads of pooling camera features into a bird's-eye grid, as BEVDet and BEVFusion do."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from benchmarks.job import Job
from benchmarks.workloads import Jobs, Workload, with_gradients

CAMERAS = 6


def _frustums(j: Jobs, shape: tuple[int, ...], side: int, reach: float) -> np.ndarray:
    """`[B, 6, D, H, W, 2]`: the cell, as y and x, of each pixel at each depth from 1 to 60 m.

    The cameras look all round from a car's roof, each 65 degrees wide and slightly askew. The grid
    spans `reach` metres each way, and a point more than 10 m up or down has the cell -1.
    """
    batch, _, depths, height, width = shape
    cameras, rng = (batch, CAMERAS, 1, 1, 1), j.rng()
    ahead = np.linspace(1, 60, depths, endpoint=False)[:, None, None]
    left, up = np.linspace(0.63, -0.63, width), np.linspace(0.13, -0.33, height)[:, None]
    pitch, roll, askew = rng.normal(0, 0.02, (3, *cameras))
    heading = np.exp(1j * (np.arange(CAMERAS)[:, None, None, None] * np.pi / 3 + askew))
    ground = heading * (0.7 + ahead * (1 - pitch * up + 1j * (left - roll * up)))
    cells = np.floor((np.stack([ground.imag, ground.real], -1) + reach) * (side / (2 * reach)))
    return np.where(np.abs(1.5 + ahead * up)[..., None] < 10, cells, -1).astype(np.int32)


def _seen(j: Jobs, shape: tuple[int, ...], side: int, reach: float) -> tuple[np.ndarray, ...]:
    """The points that fall on the grid: their flat indices, and their y, x and batch item."""
    cells = _frustums(j, shape, side, reach).reshape(-1, 2)
    kept = np.flatnonzero(((cells >= 0) & (cells < side)).all(axis=1))
    return kept, *cells[kept].T, kept // (len(cells) // shape[0])


def pool_v2(j: Jobs, batch: int = 1) -> Job:
    shape, side, channels = (batch, CAMERAS, 59, 16, 44), 128, 64
    kept, y, x, item = _seen(j, shape, side, 51.2)
    cells = (item * side + y) * side + x
    order = np.argsort(cells, kind="stable")
    _, starts, lengths = np.unique(cells[order], return_index=True, return_counts=True)
    camera, _, pixel = np.unravel_index(kept[order], (batch * CAMERAS, 59, 16 * 44))
    indices = {
        "ranks_depth": kept[order],
        "ranks_feat": camera * 16 * 44 + pixel,
        "ranks_bev": cells[order],
        "interval_starts": starts,
        "interval_lengths": lengths,
    }
    args = {"depth": j.values(shape), "feat": j.values((batch, CAMERAS, 16, 44, channels))}
    args |= {name: each.astype(np.int32) for name, each in indices.items()}
    return Job("bev_pool_v2", {**args, "bev_feat_shape": (batch, 1, side, side, channels)})


def pool(j: Jobs, batch: int = 1, frustum: tuple[int, ...] = (118, 32, 88), side: int = 360) -> Job:
    _, y, x, item = _seen(j, (batch, CAMERAS, *frustum), side, 54)
    coords = np.stack([x, y, 0 * x, item], axis=1).astype(np.int32)
    args = {"feats": j.values((len(coords), 80)), "coords": coords}
    return Job("bev_pool", {**args, "B": batch, "D": 1, "H": side, "W": side})


def small_pool(j: Jobs, batch: int = 1) -> Job:
    """At BEVDet's sizes, which leave room for a tenfold batch."""
    return pool(j, batch, (59, 16, 44), 128)


def targets(j: Jobs) -> list[Workload]:
    peers = ("torch", "numba")
    return [
        Workload("bev_pool_v2 6x59x16x44, C=64", lambda: pool_v2(j), peers, 1.5),
        Workload(
            "bev_pool_v2 with its gradients",
            lambda: with_gradients(pool_v2(j), "depth", "feat"),
            ("torch",),
            6,
        ),
        Workload("bev_pool 6x118x32x88, C=80", lambda: pool(j), peers, 1.5),
    ]


def growth(j: Jobs) -> dict[str, Callable[[int], Job]]:
    """Each job at `n` times its size."""
    return {"bev_pool_v2": lambda n: pool_v2(j, n), "bev_pool": lambda n: small_pool(j, n)}
