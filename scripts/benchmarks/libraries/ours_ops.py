"""ms_ops, as a user calls it: Tensors in, and the result fetched."""

from __future__ import annotations

import os

import ms_ops
from benchmarks.job import Calls, Job
from benchmarks.libraries.mindspore_ops import fetching

VERSION = ms_ops.__version__


def calls(job: Job) -> Calls:
    if job.isa:
        os.environ["MS_OPS_CPU_ISA"] = job.isa
    ms_ops.set_backend("cpu")
    return [fetching(getattr(ms_ops, job.op), job)]
