"""spconv's CPU wheel."""

from __future__ import annotations

import spconv
import torch
from spconv.pytorch.utils import PointToVoxel

from benchmarks.job import Calls, Job

VERSION = spconv.__version__


def calls(job: Job) -> Calls:
    a, points = job.args, torch.from_numpy(job.args["points"])
    voxelize = PointToVoxel(
        a["voxel_size"], a["coors_range"], points.shape[1], a["max_voxels"], a["max_points"]
    )
    return [lambda: tuple(each.numpy() for each in voxelize(points))]
