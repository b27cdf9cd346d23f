"""Calls of the operators on stacked batches, at any sizes."""

import numpy as np


def _cloud(counts, seed):
    return np.random.default_rng(seed).uniform(-1, 1, (sum(counts), 3)).astype(np.float32)


def ball_query(points, centers, slots=5, radius=0.3):
    return {
        "min_radius": 0,
        "max_radius": radius,
        "sample_num": slots,
        "xyz": _cloud(points, 0),
        "center_xyz": _cloud(centers, 1),
        "xyz_batch_cnt": np.int32(points),
        "center_xyz_batch_cnt": np.int32(centers),
        "return_counts": True,
    }


def three_nn(points, centers):
    return {
        "unknown": _cloud(centers, 1),
        "unknown_batch_cnt": np.int32(centers),
        "known": _cloud(points, 0),
        "known_batch_cnt": np.int32(points),
    }


def grouping(points, centers, channels=5, slots=6):
    rng = np.random.default_rng(0)
    limits = np.repeat(points, centers)[:, None]
    return {
        "features": rng.normal(size=(sum(points), channels)).astype(np.float32),
        "indices": rng.integers(-1, limits, (sum(centers), slots), np.int32),
        "features_batch_cnt": np.int32(points),
        "indices_batch_cnt": np.int32(centers),
    }


def interpolation(points, centers, channels=5):
    rng = np.random.default_rng(0)
    return {
        "features": rng.normal(size=(sum(points), channels)).astype(np.float32),
        "idx": rng.integers(0, sum(points), (sum(centers), 3), np.int32),
        "weight": _cloud(centers, 1),
    }


def sampling(points, centers):
    return {"xyz": _cloud(points, 0), "xyz_batch_cnt": np.int32(points), "npoint": tuple(centers)}


# From the points and the centres of each scan to the arguments, by the name of the spec.
CALLS = {
    "stack_ball_query": ball_query,
    "stack_farthest_point_sample": sampling,
    "stack_group_points": grouping,
    "stack_three_interpolate": interpolation,
    "stack_three_nn": three_nn,
}
COUNTS = [
    (name, key) for name, make in CALLS.items() for key in make([1], [1]) if key.endswith("_cnt")
]
