"""Voxels and training targets for Part-A2, in NumPy, as dataset workers need them."""

from __future__ import annotations

import numpy as np

import ms_ops
import streets

VOXEL = 0.2
REACH: np.ndarray = np.array([204.8, 204.8, 12.8])
SPATIAL_SHAPE = tuple(round(2 * reach / VOXEL) for reach in REACH[::-1])
CHANNELS = 5
_MARGIN = np.array([0, 0, -0.05, 0.2, 0.2, 0.1, 0], np.float32)


def voxels(scan: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each voxel's features, its site, and the mean of its points."""
    held, coors, counts = ms_ops.voxelization(
        scan[:, :3].astype(np.float32), (VOXEL,) * 3, (*-REACH, *REACH), 8, len(scan)
    )
    points = held.sum(1) / counts[:, None].astype(np.float32)
    within = (points + REACH) / VOXEL - coors[:, ::-1] - 0.5
    features = np.column_stack([within, points[:, 2], counts / 4]).astype(np.float32)
    return features, np.pad(coors, ((0, 0), (1, 0))), points


def labelled(scan: np.ndarray, cars: np.ndarray) -> tuple[np.ndarray, ...]:
    """`voxels`; for each a weight that is 0 off the cars, its place in its car, and the car's box
    as seen from it; and the cars."""
    features, indices, points = voxels(scan)
    cars = cars.astype(np.float32)
    owners = ms_ops.points_in_boxes_part(points[None], (cars + _MARGIN)[None])[0]
    boxes = cars[owners]
    # A near car has many more voxels than a far one, and should not count for as much more.
    weights = (owners >= 0) / np.sqrt(np.bincount(owners + 1)[owners + 1])

    offsets = points - boxes[:, :3]
    yaw = (boxes[:, 6] + np.pi / 2) % np.pi - np.pi / 2
    along = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * yaw)
    parts = np.column_stack([along.real, along.imag, offsets[:, 2]]) / boxes[:, 3:6] + [0.5, 0.5, 0]
    sizes = np.log(boxes[:, 3:6] / streets.CAR)
    codes = np.column_stack([-offsets, sizes, np.cos(2 * yaw), np.sin(2 * yaw)])
    targets = (weights[:, None], parts.clip(0, 1), codes)
    return features, indices, points, *(each.astype(np.float32) for each in targets), cars


class Streets:
    """A new generated street for each step of each worker."""

    def __init__(self, steps: int, rank: int) -> None:
        self.steps, self.rank = steps, rank

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        return labelled(*streets.generate(np.random.default_rng([1 + self.rank, step])))


class OneScan:
    """The same scan at every step."""

    def __init__(self, steps: int, scan: np.ndarray, cars: np.ndarray) -> None:
        self.steps, self.scan, self.cars = steps, scan, cars

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        return labelled(self.scan, self.cars)
