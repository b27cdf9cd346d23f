"""Five-column boxes as an input; and boxes and points for samples, drawn so that no backend's
rounding can change an answer."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from ms_ops.schema import FLOATS, Input

# A hundred times what float32 loses at the sizes drawn here.
_FACE_MARGIN = 1e-3
_IOU_MARGIN = 1e-4


def FlatBoxes(leading: str) -> Input:
    hint = "a box is [x, y, w, h, angle]; take those of seven columns with [..., [0, 1, 3, 4, 6]]"
    return Input(f"{leading} 5", FLOATS, hint=hint)


def five_columns(boxes: np.ndarray, clockwise: bool = True) -> np.ndarray:
    """The same footprints as `[x, y, w, h, angle]`."""
    return boxes[:, [0, 1, 3, 4, 6]] * [1, 1, 1, 1, 1 if clockwise else -1]


def random_boxes(rng: Generator, count: int, spread: float = 4.0, yaw: float = 7.0) -> np.ndarray:
    """Boxes of 1 to 5 a side, within `spread` of the origin and turned by up to `yaw`."""
    low, high = (-spread, -spread, -1, 1, 1, 1, -yaw), (spread, spread, 1, 5, 3, 3, yaw)
    return rng.uniform(low, high, (count, 7))


def proposals(rng: Generator, objects: np.ndarray, count: int) -> np.ndarray:
    """What a detector offers: the objects again and again, each time a little off."""
    boxes = objects[rng.integers(len(objects), size=count)]
    boxes[:, :3] += rng.normal(0, 0.15, (count, 3)) * boxes[:, 3:6]
    boxes[:, 3:6] *= rng.uniform(0.8, 1.2, (count, 3))
    boxes[:, 6] += rng.normal(0, 0.15, count)
    return boxes


def displaced(rng: Generator, targets: np.ndarray) -> np.ndarray:
    """A box near each target. Their sides cross at 0.1 rad or more, where rounding moves a
    crossing, and with it the IoU's gradient, but little."""
    count = len(targets)
    boxes = targets.copy()
    boxes[:, :3] += rng.normal(0, 0.25, (count, 3)) * boxes[:, 3:6]
    boxes[:, 3:6] *= rng.uniform(0.6, 1.5, (count, 3))
    boxes[:, 6] += rng.uniform(0.1, np.pi / 2 - 0.1, count) + np.pi / 2 * rng.integers(-2, 2, count)
    return boxes


def dirty_boxes() -> np.ndarray:
    """Copies of one box, each spoilt in another way, and last the box itself, twice."""
    faults = [(column, (np.nan, np.inf, -np.inf)[column % 3]) for column in range(7)]
    faults += itertools.product((3, 4, 5), (0, -2))
    boxes = np.tile([0.5, -1, 0, 4, 2, 1.5, 0.625], (len(faults) + 3, 1))
    for row, (column, value) in enumerate(faults):
        boxes[row, column] = value
    boxes[-3, 3:5] *= -1  # Their product is positive.
    return boxes


def coarse(values: np.ndarray) -> np.ndarray:
    """Rounded to the eight significant bits of bfloat16."""
    fraction, exponent = np.frexp(values.astype(np.float32))
    return np.ldexp(np.round(fraction.astype(float) * 256) / 256, exponent)


_ROUNDINGS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda values: values,
    lambda values: values.astype(np.float32).astype(float),
    lambda values: values.astype(np.float16).astype(float),
    coarse,
)


def points_near(
    rng: Generator, boxes: np.ndarray, count: int, voxels: Sequence[int] = (1, 1, 1)
) -> np.ndarray:
    """Points in and around `boxes`, clear of their faces and voxel borders in every float type."""
    usable = boxes[np.isfinite(boxes).all(axis=1) & (boxes[:, 3:6] > 0).all(axis=1)]
    if len(usable) == 0:
        return rng.normal(size=(count, 3))
    points = np.zeros((0, 3))
    while len(points) < count:
        near = usable[rng.integers(len(usable), size=count)]
        drawn = (
            near[:, :3]
            + rng.uniform((-0.6, -0.6, -0.6), (0.6, 0.6, 1.1), (count, 3)) * near[:, 3:6]
        )
        clear = np.ones(count, bool)
        with np.errstate(all="ignore"):
            for narrow in _ROUNDINGS:
                clear &= _clear_of_borders(narrow(drawn), narrow(usable), voxels)
        points = np.concatenate([points, drawn[clear]])
    return points[:count]


def scenes(
    rng: Generator, batch: int, points: int, boxes: int, yaw: float = 7.0
) -> tuple[np.ndarray, np.ndarray]:
    """`[batch, points, 3]` and `[batch, boxes, 7]`."""
    drawn = random_boxes(rng, batch * boxes, yaw=yaw).reshape(batch, boxes, 7)
    return np.reshape([points_near(rng, each, points) for each in drawn], (batch, points, 3)), drawn


def _clear_of_borders(points: np.ndarray, boxes: np.ndarray, voxels: Sequence[int]) -> np.ndarray:
    offset = points[:, None] - boxes[:, :3]
    turned = (offset[..., 0] + 1j * offset[..., 1]) * np.exp(-1j * boxes[:, 6])
    local = np.stack([turned.real, turned.imag, offset[..., 2]], axis=-1)
    # Borders lie whole half voxels from the box's origin, whichever `z_origin` says that is.
    step = boxes[:, 3:6] / voxels / 2
    on_border = np.abs(local - np.round(local / step) * step) < _FACE_MARGIN
    nearby = (np.abs(local) < 1.1 * boxes[:, 3:6]).all(axis=-1)
    return ~(on_border.any(axis=-1) & nearby).any(axis=-1)


def on_faces() -> tuple[np.ndarray, np.ndarray]:
    """Two upright boxes side by side, and a lattice of points on their faces and mid-planes."""
    boxes = np.array([[1, 0, -1, 4, 2, 2, 0], [4, 0, 0, 2, 2, 1, 0]], float)
    lattice = itertools.product((-1, 0, 1, 3, 4), (-1, 0, 0.5, 1), (-2, -1, -0.5, 0, 1, 1.5))
    return boxes, np.array(list(lattice), float)


def dirty_scene(
    rng: Generator, count: int, voxels: Sequence[int] = (1, 1, 1)
) -> tuple[np.ndarray, np.ndarray]:
    """Empty boxes before sound ones, and points of which some are not finite."""
    boxes = dirty_boxes()
    points = points_near(rng, boxes, count, voxels)
    for row, (column, value) in enumerate(itertools.product(range(3), (np.nan, np.inf, -np.inf))):
        points[2 * row, column] = value
    return boxes, points


def decisive_proposals(
    rng: Generator, count: int, threshold: float, yaw: float = 7.0, use_yaw: bool = True
) -> np.ndarray:
    """Proposals that every float type holds exactly, of which no pair's IoU is near `threshold`."""
    objects = random_boxes(rng, count // 6 + 1, spread=count**0.5, yaw=yaw)
    boxes: list[np.ndarray] = []
    mask = np.array([1, 1, 1, 1, 1, 1, use_yaw])
    while len(boxes) < count:
        box = coarse(proposals(rng, objects, 1)[0])
        box[np.abs(box) < 2**-14] = 0  # Subnormal in float16.
        if all(_is_decisive(box * mask, other * mask, threshold) for other in boxes):
            boxes.append(box)
    return np.reshape(boxes, (count, 7))


def _is_decisive(a: np.ndarray, b: np.ndarray, threshold: float) -> bool:
    if np.hypot(*(a - b)[:2]) > np.hypot(*a[3:5]) / 2 + np.hypot(*b[3:5]) / 2 + _FACE_MARGIN:
        return True
    # Growing a box tells a near miss, which matters at a threshold of 0, from a clear one.
    return _iou(a, b, 0) > threshold + _IOU_MARGIN or _iou(a, b, _FACE_MARGIN) <= max(
        threshold - _IOU_MARGIN, 0
    )


def _iou(a: np.ndarray, b: np.ndarray, growth: float) -> float:
    """Clips `b`, as complex corners, to one side of `a` after another."""
    centre = complex(*(b - a)[:2]) * np.exp(-1j * a[6])
    turn = np.exp(1j * b[6]) * np.exp(-1j * a[6])
    signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
    polygon = [centre + complex(x * b[3], y * b[4]) / 2 * turn for x, y in signs]
    for limit in np.tile(a[3:5], 2) / 2 + growth:
        clipped = []
        for p, q in zip(polygon, polygon[1:] + polygon[:1]):
            if p.real <= limit:
                clipped.append(p)
            if (p.real <= limit) != (q.real <= limit):
                clipped.append(p + (q - p) * (limit - p.real) / (q.real - p.real))
        polygon = [1j * p for p in clipped]
    area = sum((p.conjugate() * q).imag for p, q in zip(polygon, polygon[1:] + polygon[:1])) / 2
    return area / (a[3] * a[4] + b[3] * b[4] - area)


def touching_boxes() -> np.ndarray:
    """Upright boxes that share edges and corners but no area."""
    tiles = [[2 * x, y, 0, 2, 1, 1, 0] for x, y in itertools.product(range(3), repeat=2)]
    return np.array([*tiles, [-3, 0.5, 0, 4, 4, 1, 0]], float)
