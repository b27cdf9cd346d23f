"""The workloads of voxel detectors, at the sizes of PointPillars, CenterPoint and PV-RCNN."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import ms_ops
from benchmarks.job import Job
from benchmarks.scenes import side_by_side, sweeps
from benchmarks.workloads import Jobs, Workload, with_gradients

ROI_GRID = 6


def voxelize(
    j: Jobs, xyz: np.ndarray, columns: int, size: list[float], extent: list[float], *limits: int
) -> Job:
    points = np.hstack([xyz, j.values((len(xyz), columns - 3))])
    args = {"points": points, "voxel_size": size, "coors_range": extent}
    return Job("voxelization", {**args, "max_points": limits[0], "max_voxels": limits[1]})


def pillars(j: Jobs) -> Job:
    extent = [0, -39.68, -3, 69.12, 39.68, 1]
    return voxelize(j, j.scenes.ahead, 4, [0.16, 0.16, 4], extent, 32, 16_000)


def _ten_sweeps(j: Jobs, reach: float, copies: int) -> tuple[np.ndarray, list[float]]:
    """The points within `reach` of each copy's sensor, and the range that holds them."""
    xyz = sweeps(j.scenes.all_round, 10, j.rng())
    xyz = xyz[(np.abs(xyz - [0, 0, -1]) < [reach, reach, 4]).all(axis=1)]
    extent = [-reach, -reach, -5, (2 * copies - 1) * reach, reach, 3]
    return side_by_side(xyz, copies, 2 * reach), extent


def fine_voxels(j: Jobs, copies: int = 1) -> Job:
    xyz, extent = _ten_sweeps(j, 54, copies)
    return voxelize(j, xyz, 5, [0.075, 0.075, 0.2], extent, 10, 160_000 * copies)


def scatter(j: Jobs, copies: int = 1) -> Job:
    xyz, extent = _ten_sweeps(j, 51.2, copies)
    coors = ms_ops.voxelization(xyz, (0.2, 0.2, 8), extent, -1, -1)
    args = {"feats": j.values((len(coors), 64)), "coors": coors, "reduce_type": "max"}
    return Job("dynamic_scatter", args)


def _roi_grids(xyz: np.ndarray, rng: np.random.Generator, rois: int = 100) -> np.ndarray:
    """The grid points of car-sized RoIs at any heading, each around a point of the scan."""
    steps = (np.arange(ROI_GRID) + 0.5) / ROI_GRID - 0.5
    x, y, z = (axis.ravel() for axis in np.meshgrid(*np.outer([3.9, 1.6, 1.56], steps)))
    turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random((rois, 1)))
    offsets = np.stack(np.broadcast_arrays(turned.real, turned.imag, z), axis=-1)
    return (rng.choice(xyz, rois)[:, None] + offsets).reshape(-1, 3).astype(np.float32)


def stacked_ball(j: Jobs, scans: int = 2) -> Job:
    ahead, rng = j.scenes.ahead, j.rng()
    clouds = [rng.permutation(ahead) for _ in range(scans)]
    keypoints = [cloud[ms_ops.furthest_point_sample(cloud[None], 2048)[0]] for cloud in clouds]
    centres = [_roi_grids(ahead, rng) for _ in range(scans)]
    args = {
        "xyz": np.vstack(keypoints),
        "center_xyz": np.vstack(centres),
        "xyz_batch_cnt": np.array([len(each) for each in keypoints], np.int32),
        "center_xyz_batch_cnt": np.array([len(each) for each in centres], np.int32),
    }
    return Job("ball_query", {"min_radius": 0.0, "max_radius": 0.8, "sample_num": 16, **args})


def voxel_query(j: Jobs, scans: int = 1, rois: int = 100) -> Job:
    """Around the sites of a backbone's second stage, as Voxel R-CNN does."""
    size, low, grid = (0.1, 0.1, 0.2), np.array([0, -40, -3]), (21, 800, 704)
    sites = ms_ops.voxelization(j.scenes.ahead, size, (*low, 70.4, 40, 1), 1, 100_000)[1]
    table = np.full((scans, *grid), -1, np.int32)
    table[(slice(None), *sites.T)] = np.arange(scans * len(sites)).reshape(scans, -1)
    rng = j.rng()
    centres = np.vstack([_roi_grids(j.scenes.ahead, rng, rois) for _ in range(scans)])
    scan_of = np.arange(len(centres)) // (len(centres) // scans)
    args = {
        "xyz": np.tile((sites[:, ::-1] + 0.5) * size + low, (scans, 1)).astype(np.float32),
        "new_xyz": centres,
        "new_coords": np.c_[scan_of, ((centres - low) // size)[:, ::-1]].astype(np.int32),
        "point_indices": table,
    }
    return Job("voxel_query", {"max_range": [4, 4, 4], "radius": 0.4, "nsample": 16, **args})


def targets(j: Jobs) -> list[Workload]:
    voxelizers = ("numba", "spconv")
    return [
        Workload("voxelization pillars of 32 points", lambda: pillars(j), voxelizers, 1.5),
        Workload("voxelization ten sweeps", lambda: fine_voxels(j), voxelizers, 3),
        Workload("dynamic_scatter ten sweeps, C=64", lambda: scatter(j), ("torch", "numba"), 2),
        Workload(
            "dynamic_scatter with its gradient",
            lambda: with_gradients(scatter(j), "feats"),
            ("torch",),
            6,
        ),
        Workload("ball_query stacked, 2 x 2,048 x 21,600", lambda: stacked_ball(j), ("numba",), 10),
        Workload("voxel_query 21,600 centres", lambda: voxel_query(j), ("numba",), 2),
    ]


def growth(j: Jobs) -> dict[str, Callable[[int], Job]]:
    """Each job at `n` times its size."""
    return {
        "voxelization": lambda n: fine_voxels(j, n),
        "dynamic_scatter": lambda n: scatter(j, n),
        "ball_query stacked": lambda n: stacked_ball(j, 2 * n),
        "voxel_query": lambda n: voxel_query(j, n),
    }
