"""Point clouds for the tests of sampling and neighbour search."""

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support import data_file

both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


def on_a_line(*positions):
    """One cloud along x."""
    return np.float32([[[x, 0, 0] for x in positions]])


def _with_outlier(rng, points, limits):
    points[:, points.shape[1] // 2] = 1e15
    return points


def _with_holes(rng, points, limits):
    holes = rng.random(points.shape) < 0.1
    points[holes] = rng.choice([np.nan, np.inf, -np.inf], holes.sum())
    return points


def _of_extreme_sizes(rng, points, limits):
    """Coordinates that are subnormal, or whose squares are, or whose differences overflow."""
    sizes = [limits.tiny / 64, limits.tiny**0.5 / 8, 1, limits.max**0.5, limits.max]
    return points * rng.choice(sizes, (*points.shape[:2], 1))


def _of_every_size(rng, points, limits):
    """No split in space halves this, so it makes the deepest tree."""
    return points * 2.0 ** rng.integers(limits.minexp, limits.maxexp, (*points.shape[:2], 1))


_KINDS = {
    "cube": lambda rng, points, limits: points,
    "lattice": lambda rng, points, limits: np.round(points * 4) / 4,
    "all_equal": lambda rng, points, limits: np.full_like(points, 0.25),
    "flat": lambda rng, points, limits: points * [1, 1, 0],
    "map_coordinates": lambda rng, points, limits: points + [3e5, 4e6, 0],
    "outlier": _with_outlier,
    "not_finite": _with_holes,
    "extreme_sizes": _of_extreme_sizes,
    "every_size": _of_every_size,
}
every_kind = pytest.mark.parametrize("kind", _KINDS)


def cloud(kind, batch, count, dtype="float32"):
    rng = np.random.default_rng([batch, count])
    points = rng.uniform(-1, 1, (batch, count, 3))
    return _KINDS[kind](rng, points, np.finfo(dtype)).astype(dtype)


def kitti_scan():
    return np.fromfile(data_file("kitti_000008.bin"), np.float32).reshape(1, -1, 4)[..., :3].copy()


def small_clouds(most=40):
    """A strategy whose coordinates often tie, and are at times extreme."""
    extremes = st.sampled_from([np.nan, np.inf, float(np.float32(-1e38)), 2.0**-140])
    values = st.integers(-2, 2).map(float) | st.floats(-2, 2, width=32)
    shapes = st.tuples(st.just(1), st.integers(1, most), st.just(3))
    return arrays(np.float32, shapes, elements=values | extremes, fill=values) | arrays(
        np.float32, shapes, elements=values, fill=st.nothing()
    )
