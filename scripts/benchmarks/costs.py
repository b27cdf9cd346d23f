"""What is measured without a peer: a tiny call's overhead, and the Ascend kernels' counts."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mindspore import Tensor

import ms_ops
from benchmarks.job import Job
from benchmarks.workloads import Jobs
from ms_ops import samples, selection
from ms_ops.backends import aot
from ms_ops.specs import SPECS


def tiny_calls() -> list[list[str]]:
    """Each operator's first sample, beside its bare `ops.Custom` on the same Tensors."""
    rows = []
    for name in ("group_points", "rotate", "grid_sample", "roiaware_pool3d", "nms3d", "ball_query"):
        function, args = samples.function_of(name), samples.draw(SPECS[name].samples[0], "float32")
        call, arrays = samples.kernel_calls(function, args)[-1]
        tensors = {k: Tensor(v) if isinstance(v, np.ndarray) else v for k, v in args.items()}
        ours, bare = _interleaved(
            (function, [], tensors), (aot.primitive(call, None), list(map(Tensor, arrays)), {})
        )
        rows.append([name, f"{ours:.0f}", f"{bare:.0f}", f"{ours / bare:.2f}"])
    return rows


def _interleaved(*calls: tuple[Callable[..., Any], list[Any], dict[str, Any]]) -> np.ndarray:
    """The median microseconds of each call, taken in turns."""
    times = np.zeros((1000, len(calls)))
    for turn, position in np.ndindex(times.shape):
        function, args, named = calls[position]
        start = time.perf_counter()
        result = function(*args, **named)
        (result[0] if isinstance(result, tuple) else result).asnumpy()
        times[turn, position] = time.perf_counter() - start
    return 1e6 * np.median(times, axis=0)


def ascend_counts(j: Jobs) -> list[list[str]]:
    """The emulator's counts on each chip. They are not timings, and nothing ran on an NPU."""
    gather = j.group((2, 64, 2048), (4096, 1))
    jobs = {
        "rotate 720x1280": j.rotate((720, 1280)),
        "rotate 720x1280x3 uint8": j.rotate((720, 1280, 3), "uint8"),
        "group_points 2x64x2048, 256x32": j.group((2, 64, 2048), (256, 32)),
        "group_points channels last": j.group((2, 2048, 64), (256, 32), channels_last=True),
        "gather_points 2x64x2048, 4096": Job(
            "gather_points",
            {"features": gather.args["features"], "indices": gather.args["indices"][..., 0]},
        ),
        "grid_sample 2x16x96x96": j.sample((2, 16, 96, 96)),
        "nms3d 2,000": j.nms(2000, 0.2),
        "roiaware_pool3d 128 boxes": j.pool(),
    }
    return [
        [name, soc, *_counts(job, soc)]
        for name, job in jobs.items()
        for soc in selection.SOCS
        if soc != "ascend910_93"
    ]


def _counts(job: Job, soc: str) -> list[str]:
    with ms_ops.use_backend("emulator", soc), ms_ops.record_launches() as launches:
        result = getattr(ms_ops, job.op)(**job.args)
    traffic = "-"
    if job.op in ("rotate", "group_points", "gather_points"):
        needed = 2 * result.nbytes + job.args.get("indices", np.zeros(0)).nbytes
        traffic = f"{sum(launch.gm_bytes for launch in launches) / needed:.2f}"
    heaviest = max(launches, key=lambda launch: sum(launch.core_work))
    balance = max(heaviest.core_work) / np.mean(heaviest.core_work)
    scalar = sum(launch.scalar_gm_accesses for launch in launches)
    return [traffic, str(heaviest.block_dim), f"{balance:.2f}", str(scalar)]
