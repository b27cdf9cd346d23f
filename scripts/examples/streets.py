"""For the detectors: generated streets with the road at z = 0, proposals, and a picture."""

from __future__ import annotations

from pathlib import Path

import numpy as np

import ms_ops
from ms_ops.cli.demo.scene import SENSOR_HEIGHT, ray_hits

CAR = np.array([3.8, 1.65, 1.55])


def generate(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A scan of cars among walls, posts and bushes, and the cars."""
    count = 28
    sizes = np.vstack(
        [
            CAR * rng.normal(1, 0.07, (8, 3)),
            np.exp(rng.uniform([-1.5, -1.5, -0.7], [2.3, 1.0, 1.4], (count - 8, 3))),
        ]
    )
    bearing, distance = rng.uniform(-0.8, 0.8, count), rng.uniform(6, 35, count)
    boxes = np.column_stack(
        [
            distance * np.cos(bearing),
            distance * np.sin(bearing),
            np.zeros(count),
            sizes,
            rng.uniform(0, np.pi, count),
        ]
    )
    apart = ms_ops.nms3d(boxes, -np.arange(count, dtype=float), 0.0)
    cars, clutter = boxes[apart[apart < 8]], boxes[apart[apart >= 8]]
    bodies, cabins = cars * [1, 1, 1, 0.97, 0.95, 0.6, 1], cars * [1, 1, 1, 0.55, 0.8, 0.97, 1]

    azimuth, elevation = np.meshgrid(
        np.linspace(-0.9, 0.9, 240), np.radians(np.linspace(-15, 2, 36))
    )
    rays = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], -1).reshape(-1, 3)
    solids = np.vstack([bodies, cabins, clutter]) - [0, 0, SENSOR_HEIGHT, 0, 0, 0, 0]
    road = np.where(rays[:, 2] < 0, -SENSOR_HEIGHT / rays[:, 2], np.inf)
    hits = np.array([road, *(ray_hits(rays, solid) for solid in solids)])
    # Rays end at any depth in a bush, which every other piece of clutter is.
    bushes = hits[1 + 2 * len(cars) :: 2]
    bushes += rng.exponential(0.8, bushes.shape)
    ranges = hits.min(axis=0)
    points = rays[ranges < 45] * ranges[ranges < 45, None] + [0, 0, SENSOR_HEIGHT]
    return (points + rng.normal(0, 0.05, points.shape)).astype(np.float32), cars.astype(np.float32)


def level(scan: np.ndarray) -> np.ndarray:
    """A scan's finite points, moved up or down to put the road at z = 0."""
    points = scan[np.isfinite(scan[:, :3]).all(axis=1), :3]
    return (points - [0, 0, np.percentile(points[:, 2], 15)]).astype(np.float32)


def anchors(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Car-sized boxes at any heading, spread over whatever stands on the road."""
    raised = points[(points[:, 2] > 0.4) & (points[:, 2] < 1.8)]
    raised = raised if len(raised) else points
    places = raised[
        ms_ops.furthest_point_sample(raised[None], min(count // 8 + 1, len(raised)))[0], :2
    ]
    centres = rng.choice(places, count) + rng.normal(0, 0.7, (count, 2))
    return np.column_stack(
        [centres, np.zeros(count), np.tile(CAR, (count, 1)), rng.uniform(0, np.pi, count)]
    ).astype(np.float32)


def jitter(boxes: np.ndarray, scale: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = scale * rng.normal(size=boxes.shape) * [0.6, 0.6, 0.1, 0.2, 0.08, 0.08, 0.4]
    return (boxes + noise).astype(np.float32)


def training_batch(
    points: np.ndarray, cars: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Some of the points, proposals near cars and elsewhere, first-stage scores, and the cars."""
    points = points[rng.random(len(points)) < rng.uniform(0.5, 1)]
    near = jitter(np.repeat(cars, 8, axis=0), rng.random((8 * len(cars), 1)), rng)
    proposals = np.vstack([near, anchors(points, 48, rng)])
    return [points, proposals, rng.random(len(proposals), np.float32), cars]


def draw(points: np.ndarray, cars: np.ndarray, scores: np.ndarray, path: Path, title: str) -> None:
    from matplotlib.figure import Figure

    from ms_ops.cli.demo.plot import outlines

    figure = Figure(figsize=(8, 8), layout="constrained")
    axes = figure.subplots()
    heights = level(points)[:, 2]
    axes.scatter(points[:, 1], points[:, 0], 1.5, heights, vmin=0, vmax=2.2, linewidths=0)
    axes.plot(*outlines(cars), color="crimson")
    for car, value in zip(cars, scores):
        axes.annotate(f"{value:.2f}", (car[1] - 1.5, car[0]), color="crimson")
    axes.set(aspect="equal", xlabel="y (m)", ylabel="x (m)", title=title)
    axes.invert_xaxis()
    figure.savefig(path, dpi=100)
