"""fpsample's exact bucket sampler, at each tree height."""

from __future__ import annotations

from functools import partial
from importlib.metadata import version

import fpsample

from benchmarks.job import Calls, Job

VERSION = version("fpsample")


def calls(job: Job) -> Calls:
    (points,), count = job.args["points_xyz"], job.args["num_points"]
    return [
        partial(fpsample.bucket_fps_kdline_sampling, points, count, height, 0)
        for height in (5, 6, 7, 8, 9)
    ]
