"""Whole sparse backbones: SECOND's on one scan, and CenterPoint's on ten sweeps."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import mindspore as ms
import numpy as np

import ms_ops
from benchmarks import voxel_workloads
from benchmarks.job import Job
from benchmarks.scenes import side_by_side
from benchmarks.workloads import Jobs, Workload


def build(kind: str, channels: int, spatial_shape: Sequence[int]) -> ms.nn.Cell:
    """One of the examples' backbones. They are scripts, and no package to import from."""
    examples = importlib.import_module("examples.sparse_backbones")
    return getattr(examples, kind)(channels, spatial_shape)


def _backbone(kind: str, voxelize: Job, seed: int) -> Job:
    """The arguments are the voxels, the grid's shape, and the convolutions' parameters by name."""
    voxels, coors, counts = ms_ops.voxelization(**voxelize.args)
    low, high = np.reshape(voxelize.args["coors_range"], (2, 3))
    x, y, z = (round(cells) for cells in (high - low) / voxelize.args["voxel_size"])
    ms.set_seed(seed)
    network = build(kind, voxels.shape[2], (z + 1, y, x))
    args = {
        "features": voxels.sum(1) / counts[:, None].astype(np.float32),
        "indices": np.pad(coors, ((0, 0), (1, 0))),
        "spatial_shape": [z + 1, y, x],
    }
    for parameter in network.trainable_params():
        if parameter.name.endswith(("weight", "bias")):
            # Large enough that, without the norms, the features do not fade from layer to layer.
            args[parameter.name] = 4 * parameter.init_data().asnumpy()
    return Job(kind, args)


def second(j: Jobs, copies: int = 1) -> Job:
    xyz = j.scenes.ahead[np.abs(j.scenes.ahead[:, 0] - 35.2) < 35.2]
    extent = [0, -40, -3, 70.4 * copies, 40, 1]
    xyz = side_by_side(xyz, copies, 70.4)
    voxelize = voxel_workloads.voxelize(j, xyz, 4, [0.05, 0.05, 0.1], extent, 5, len(xyz))
    return _backbone("VoxelBackBone8x", voxelize, j.seed)


def training_step(job: Job) -> Job:
    """The gradients of the outputs' sum to the weights, with the norms in training."""
    return replace(job, gradients=tuple(name for name in job.args if name.endswith("weight")))


def targets(j: Jobs) -> list[Workload]:
    return [
        Workload("VoxelBackBone8x inference", lambda: second(j), ("spconv",), 1.7),
        Workload(
            "VoxelBackBone8x training step", lambda: training_step(second(j)), ("spconv",), 1.5
        ),
        Workload(
            "VoxelResBackBone8x ten sweeps",
            lambda: _backbone("VoxelResBackBone8x", voxel_workloads.fine_voxels(j), j.seed),
            ("torch", "spconv"),
            2,
        ),
    ]


def growth(j: Jobs) -> dict[str, Callable[[int], Job]]:
    """Each job at `n` times its size."""
    return {
        "VoxelBackBone8x": lambda n: second(j, n),
        "VoxelBackBone8x training step": lambda n: training_step(second(j, n)),
    }
