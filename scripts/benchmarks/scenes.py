"""The scans that workloads are cut from: generated ones, or public samples from a folder."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ms_ops.cli.demo.scene import generate_street, ray_hits


@dataclass(frozen=True)
class Scenes:
    all_round: np.ndarray
    """A 32-beam scan of a full circle, as nuScenes has."""
    objects: np.ndarray
    """Its 69 boxes."""
    ahead: np.ndarray
    """A 64-beam scan of the road ahead, as KITTI has."""
    room: np.ndarray
    """A depth camera's view of a room, as SUN RGB-D has."""


def load(folder: Path) -> Scenes:
    """The demo samples of mmdetection3d, with the boxes in the LiDAR's frame."""

    def scan(name: str, columns: int) -> np.ndarray:
        return np.fromfile(folder / name, np.float32).reshape(-1, columns)[:, :3].copy()

    return Scenes(
        scan("nuscenes_lidar_top.pcd.bin", 5),
        np.load(folder / "nuscenes_boxes.npy").astype(np.float32),
        scan("kitti_000008.bin", 4),
        scan("sunrgbd_000017.bin", 6),
    )


def generate(rng: np.random.Generator) -> Scenes:
    sizes = rng.permutation([[4.4, 1.9, 1.6]] * 16 + [[0.7, 0.7, 1.8]] * 30 + [[0.6, 2, 1]] * 23)
    bearing, distance = rng.uniform(0, 2 * np.pi, 69), rng.uniform(8, 50, 69)
    objects = np.column_stack(
        [
            distance * np.cos(bearing),
            distance * np.sin(bearing),
            np.full(69, -1.8),
            sizes,
            rng.normal(size=69),
        ]
    )
    azimuth, elevation = (
        a.ravel()
        for a in np.meshgrid(
            np.linspace(-np.pi, np.pi, 1084), np.radians(np.linspace(-30, 10, 32)), indexing="ij"
        )
    )
    all_round = _cast(
        azimuth, elevation, objects * [1, 1, 1, 0.95, 0.95, 0.95, 1], (60, 60, 1.8), rng
    )

    furniture = np.column_stack(
        [
            rng.uniform(1.5, 4.5, 9),
            rng.uniform(-2, 2, 9),
            np.full(9, -1.3),
            rng.uniform(0.4, 1.2, (9, 3)),
            rng.normal(size=9),
        ]
    )
    room = _cast(
        rng.uniform(-0.5, 0.5, 50_000),
        rng.uniform(-0.6, 0.15, 50_000),
        furniture,
        (5, 2.5, 1.3),
        rng,
    )
    return Scenes(all_round, objects.astype(np.float32), generate_street()[0][:, :3].copy(), room)


def _cast(
    azimuth: np.ndarray,
    elevation: np.ndarray,
    solids: np.ndarray,
    walls: tuple[float, float, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """Where rays end among `solids`, between walls at this x and y, on a floor this far down."""
    flat = np.cos(elevation)
    rays = np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)])
    limits = np.abs(walls / rays)
    limits[rays[:, 2] > 0, 2] = np.inf
    ranges = np.min([limits.min(axis=1), *(ray_hits(rays, solid) for solid in solids)], axis=0)
    return (rays * (ranges * rng.normal(1, 0.002, len(rays)))[:, None]).astype(np.float32)


def proposals(objects: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Labels drawn with replacement and jittered."""
    return jittered(objects[rng.integers(len(objects), size=count)], rng)


def jittered(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    boxes = labels.astype(np.float64)
    noise = rng.normal(size=boxes.shape)
    boxes[:, :3] += 0.15 * noise[:, :3] * boxes[:, 3:6]
    boxes[:, 3:6] *= 1 + 0.1 * noise[:, 3:6]
    boxes[:, 6] += 0.15 * noise[:, 6]
    return boxes.astype(np.float32)


def sweeps(scan: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Copies of a scan, 0.4 m and 0.003 rad apart and with 2 cm of noise, without the own car."""
    x, y, z = scan[np.abs(scan[:, :2]).max(axis=1) >= 1].T
    steps = np.arange(count)[:, None]
    moved = (x + 1j * y) * np.exp(0.003j * steps) + 0.4 * steps
    points = np.stack(np.broadcast_arrays(moved.real, moved.imag, z), axis=-1).reshape(-1, 3)
    return (points + rng.normal(0, 0.02, points.shape)).astype(np.float32)


def warp(batch: int, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """The identity grid under a random affine map per image."""
    axes = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in size), indexing="ij")
    identity = np.stack([*reversed(axes), np.ones(size, np.float32)], axis=-1)
    rank = len(size)
    maps = np.eye(rank, rank + 1) + 0.1 * rng.normal(size=(batch, rank, rank + 1))
    return np.stack([identity @ affine.T.astype(np.float32) for affine in maps])


def side_by_side(rows: np.ndarray, copies: int, spacing: float) -> np.ndarray:
    """Points or boxes repeated along x."""
    tiled = np.tile(rows, (copies, 1))
    tiled[:, 0] += np.repeat(np.arange(copies, dtype=np.float32) * spacing, len(rows))
    return tiled
