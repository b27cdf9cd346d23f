"""The demo's input: a scan, and what a detector's first stage would have made of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ms_ops.cli.files import local_origin

MAP_PIXELS = 512
PROPOSALS_PER_OBJECT = 24

SENSOR_HEIGHT = 1.73
_CAR, _VAN, _CYCLIST, _PEDESTRIAN = (
    (4.2, 1.8, 1.5),
    (5.6, 2.1, 2.3),
    (1.8, 0.7, 1.7),
    (0.8, 0.7, 1.8),
)


@dataclass(frozen=True)
class Scene:
    """All float32, and relative to `origin`."""

    origin: np.ndarray
    points: np.ndarray
    features: np.ndarray
    """`[N, 3]`: 1, height above the ground, and intensity within [0, 1]."""
    objects: np.ndarray
    proposals: np.ndarray
    scores: np.ndarray
    bev: np.ndarray
    """`[3, H, W]`: the largest features in each pixel, with x to the right and y up."""
    bev_window: np.ndarray
    """The map's centre x and y, and half its side."""


def generate_street(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A scan `[N, 4]` and its objects `[T, 7]`: a 64-beam sensor's rays, cast into a street."""
    rng = np.random.default_rng(seed)
    lanes = [(_CAR, -5.6, 0), (_CAR, 2.2, np.pi), (_CYCLIST, -3.0, 0), (_VAN, 5.8, np.pi)]
    lanes += [(_PEDESTRIAN, -8.2, 1.5), (_CAR, -1.6, 0.3), (_CAR, 5.8, np.pi), (_CAR, -5.6, 0)]
    objects = np.array(
        [
            [
                6 + 3.2 * i + rng.uniform(-0.5, 0.5),
                y,
                0.05 - SENSOR_HEIGHT,
                *size,
                yaw + rng.normal(0, 0.08),
            ]
            for i, (size, y, yaw) in enumerate(lanes)
        ]
    )
    # An object is a body with a narrower top, both a little inside its box.
    bodies, tops = objects * [1, 1, 1, 0.94, 0.9, 0.55, 1], objects * [1, 1, 1, 0.55, 0.8, 0.96, 1]
    walls = np.array([[20, side * 12, -SENSOR_HEIGHT, 60, 2, 6, 0] for side in (-1, 1)])
    azimuth, elevation = np.meshgrid(
        np.radians(np.linspace(-70, 70, 400)), np.radians(np.linspace(-20, 2, 64))
    )
    flat = np.cos(elevation)
    rays = np.stack(
        [flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], -1
    ).reshape(-1, 3)
    ground = np.where(rays[:, 2] < 0, -SENSOR_HEIGHT / rays[:, 2], np.inf)
    ranges = np.array([ground, *(ray_hits(rays, solid) for solid in (*walls, *bodies, *tops))])
    nearest = ranges.min(axis=0) + rng.normal(0, 0.015, len(rays))
    intensity = rng.uniform(0.1, 0.9, len(ranges))[ranges.argmin(axis=0)] + rng.normal(
        0, 0.03, len(rays)
    )
    seen = nearest < 45
    scan = np.column_stack([rays[seen] * nearest[seen, None], intensity[seen]])
    return scan.astype(np.float32), objects.astype(np.float32)


def ray_hits(rays: np.ndarray, box: np.ndarray) -> np.ndarray:
    """How far each ray from the origin travels before it enters `box`; infinite if it misses."""
    cos, sin = np.cos(box[6]), np.sin(box[6])
    to_box = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    half = box[3:6] / 2
    centre, direction = to_box @ [box[0], box[1], box[2] + half[2]], rays @ to_box.T
    faces = np.array([(centre - half) / direction, (centre + half) / direction])
    enter, leave = faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)
    return np.where((enter > 0) & (enter < leave), enter, np.inf)


@np.errstate(all="ignore")
def prepare(scan: np.ndarray, objects: np.ndarray | None) -> Scene:
    """Without `objects`, proposals are drawn around the scan's densest places."""
    origin = local_origin(scan)
    points = (scan[:, :3] - origin).astype(np.float32)
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        raise ValueError("the scan's coordinates are too large for float32")
    ground = float(np.percentile(points[finite, 2], 10))
    intensity = (
        np.nan_to_num(scan[:, 3], posinf=0, neginf=0) if scan.shape[1] > 3 else np.zeros(len(scan))
    )
    height = np.where(finite, points[:, 2] - ground, 0).clip(0, 4)
    features = np.column_stack(
        [np.ones(len(scan)), height, intensity / max(np.abs(intensity).max(), 1)]
    ).astype(np.float32)

    if objects is None:
        objects = np.zeros((0, 7))
    objects = np.column_stack([objects[:, :3] - origin, objects[:, 3:]]).astype(np.float32)
    centres = objects if len(objects) else _dense_places(points[finite], ground)
    proposals, scores = _propose(centres, np.random.default_rng(0))
    window = _window(points[finite], centres)
    return Scene(
        origin,
        points,
        features,
        objects,
        proposals,
        scores,
        _rasterise(points, features, window),
        window,
    )


def _dense_places(points: np.ndarray, ground: float, count: int = 8) -> np.ndarray:
    """Car-sized boxes on the cells with the most points at a car's height."""
    cell = 4.0
    raised = points[(points[:, 2] > ground + 0.4) & (points[:, 2] < ground + 2)]
    cells, sizes = np.unique(
        np.floor((raised if len(raised) else points)[:, :2] / cell), axis=0, return_counts=True
    )
    densest = (cells[np.argsort(-sizes, kind="stable")[:count]] + 0.5) * cell
    return np.array([[x, y, ground, *_CAR, 0] for x, y in densest], np.float32)


def _propose(objects: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Jittered copies of each object, scored higher the less they moved."""
    proposals = np.repeat(objects, PROPOSALS_PER_OBJECT, axis=0)
    noise = rng.normal(size=proposals.shape)
    proposals[:, :3] += 0.06 * noise[:, :3] * proposals[:, 3:6]
    proposals[:, 3:6] *= 1 + 0.05 * noise[:, 3:6]
    proposals[:, 6] += 0.08 * noise[:, 6]
    return proposals, np.exp(-0.3 * np.mean(noise**2, axis=1)).astype(np.float32)


def _window(points: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """A square around the objects and most of the scan."""
    corners = np.vstack([np.percentile(points[:, :2], [2, 98], axis=0), objects[:, :2]])
    corners = corners[np.isfinite(corners).all(axis=1)]
    low, high = corners.min(axis=0), corners.max(axis=0)
    return np.array([*(low + high) / 2, (high - low).max() / 2 + 4], np.float32)


def _rasterise(points: np.ndarray, features: np.ndarray, window: np.ndarray) -> np.ndarray:
    unit = (points[:, :2] - window[:2]) / window[2] * [1, -1]
    inside = (np.abs(unit) < 1).all(axis=1)
    column, row = ((unit[inside] + 1) / 2 * MAP_PIXELS).astype(int).clip(0, MAP_PIXELS - 1).T
    bev = np.zeros((MAP_PIXELS, MAP_PIXELS, features.shape[1]), np.float32)
    np.maximum.at(bev, (row, column), features[inside])
    return np.ascontiguousarray(bev.transpose(2, 0, 1))
