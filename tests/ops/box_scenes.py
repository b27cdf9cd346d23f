"""Scenes for the box operators, large and odd enough to exercise their spatial indices."""

import numpy as np
import pytest

from ms_ops.specs._boxes import proposals, random_boxes
from tests.support import TARGETS, data_file

# On arrays `hybrid` is `python`, and the 910_93 runs the 910B's binary.
every_backend = pytest.mark.parametrize(
    "target", [target for target in TARGETS if target not in ("hybrid", "emulator-ascend910_93")]
)


def floats(values):
    return np.array(values, np.float32)


def upright(*rows):
    """Boxes from `(x, y, dx, dy, yaw)`, one high."""
    return floats([[x, y, 0, dx, dy, 1, yaw] for x, y, dx, dy, yaw in rows])


def street(rng, count):
    return proposals(rng, random_boxes(rng, count // 10, spread=2 * count**0.5), count)


def piled_up(rng, count):
    return proposals(rng, random_boxes(rng, 1), count)


def mixed_sizes(rng, count):
    boxes = street(rng, count)
    boxes[:, 3:6] *= 10 ** rng.choice([-3, -1, 0, 0, 0, 0.5, 1.5], (count, 1))
    return boxes


def far_outliers(rng, count):
    boxes = street(rng, count)
    boxes[:4, :2] = [[1e30, 0], [1e30, 0], [-3e38, 3e38], [0, 1e7]]
    return boxes


def one_centre(rng, count):
    return street(rng, count) * [0, 0, 0, 1, 1, 1, 1]


def in_a_line(rng, count):
    return street(rng, count) * [0, 10, 1, 1, 1, 1, 1]


def map_coordinates(rng, count):
    return street(rng, count) + [246805, 4002327, 1000, 0, 0, 0, 0]


def huge_yaw(rng, count):
    return street(rng, count) + [0, 0, 0, 0, 0, 0, 1e6]


def huge(rng, count):
    return piled_up(rng, count) * [*[2e37] * 6, 1]


def subnormal(rng, count):
    return piled_up(rng, count) * [*[1e-43] * 6, 1]


def some_empty(rng, count):
    boxes = street(rng, count)
    boxes.flat[rng.integers(boxes.size, size=count // 3)] = rng.choice(
        [np.nan, np.inf, 0], count // 3
    )
    return boxes


SPARSE = [street, mixed_sizes, far_outliers, in_a_line, map_coordinates, huge_yaw, some_empty]
CROWDED = [piled_up, one_centre, huge, subnormal]
every_layout = pytest.mark.parametrize("layout", SPARSE + CROWDED)


def points_around(rng, boxes, count):
    """Many lie on a face to within rounding, where the indices' bounds must not cut them off."""
    with np.errstate(all="ignore"):
        near = boxes[rng.integers(len(boxes), size=count)].astype(float)
        local = np.clip(rng.uniform(-0.7, 0.7, (count, 3)), -0.5, 0.5) * near[:, 3:6]
        turned = (local[:, 0] + 1j * local[:, 1]) * np.exp(1j * near[:, 6])
        offsets = np.stack([turned.real, turned.imag, local[:, 2] + near[:, 5] / 2], axis=1)
        return floats(near[:, :3] + offsets)


def scan(name):
    """The points, labelled boxes and published counts of "kitti" or "nuscenes"."""
    stem, file, columns = {
        "kitti": ("kitti_000008", "kitti_000008.bin", 4),
        "nuscenes": ("nuscenes", "nuscenes_lidar_top.pcd.bin", 5),
    }[name]
    points = np.fromfile(data_file(file), np.float32).reshape(-1, columns)[:, :3]
    boxes, counts = (np.load(data_file(f"{stem}_{part}.npy")) for part in ("boxes", "counts"))
    return points, floats(boxes), counts
