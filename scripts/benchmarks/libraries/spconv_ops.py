"""spconv's CPU wheel."""

from __future__ import annotations

import spconv
import spconv.pytorch
import torch
from spconv.pytorch.utils import PointToVoxel

from benchmarks.job import Calls, Job
from benchmarks.libraries import torch_backbones

VERSION = spconv.__version__


def calls(job: Job) -> Calls:
    if job.op != "voxelization":
        spconv.pytorch.ops.get_current_stream = lambda: 0  # Its gradient asks CUDA for one.
        return torch_backbones.calls(spconv.pytorch, job)
    a, points = job.args, torch.from_numpy(job.args["points"])
    voxelize = PointToVoxel(
        a["voxel_size"], a["coors_range"], points.shape[1], a["max_voxels"], a["max_points"]
    )
    return [lambda: tuple(each.numpy() for each in voxelize(points))]
