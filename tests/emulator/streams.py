"""Runs the plain operators of `stream/`, by which the cycle model is checked and kernels judged."""

from functools import cache
from pathlib import Path

import numpy as np

from ms_ops.emulator import Project, record_launches

JOBS = ("copy", "cast", "add", "mul")


@cache
def _project():
    return Project(Path(__file__).parent / "stream")


def stream(job, elements, *, cores=0, tile=None, buffers=2, soc="ascend910b", trace=None):
    """The launch that makes this many 16-bit elements, in whole blocks; by default on all cores."""
    elements -= elements % 16
    x = np.zeros(elements * (1 if job == "copy" else 2), np.float16)
    attrs = [JOBS.index(job), elements, tile or (16384 if job == "copy" else 8192), buffers, cores]
    with record_launches(trace) as launches:
        _project().run("Stream", [x], attrs, soc=soc, outputs=[((elements,), "float16")])
    return launches[0]
