"""Time that is lost beside the kernels: within Cells, and on inputs that defeat an index.

No peer has these calls, so each is held against a yardstick of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops
from benchmarks import report, worker
from benchmarks.workloads import Jobs

Call = Callable[[], Any]
Pair = tuple[str, Call, str, Call, float | None]
"""A call and its name, its yardstick and its name, and the ratio to stay under."""

CENTRES, RADIUS, NEIGHBOURS, CHANNELS, WIDTH = 4096, 1.0, 32, 96, 64


class SetAbstraction(nn.Cell):
    """PointNet++'s block, with one shared layer."""

    def __init__(self) -> None:
        super().__init__()
        self.group = ms_ops.QueryAndGroup(RADIUS, NEIGHBOURS)
        self.weight = ms.Parameter(ops.ones((WIDTH, 3 + CHANNELS)))

    def pool(self, grouped: Tensor) -> Tensor:
        mixed = ops.matmul(self.weight, grouped.reshape(3 + CHANNELS, -1))
        return ops.relu(mixed.reshape(1, WIDTH, CENTRES, NEIGHBOURS).amax(-1))

    def neighbourhoods(self, points: Tensor, features: Tensor) -> Tensor:
        picks = ms_ops.furthest_point_sample(points, CENTRES)
        centres = ms_ops.group_points(points, picks[..., None], channels_last=True)[:, :, 0]
        return self.group(points, centres, features)

    def construct(self, points: Tensor, features: Tensor) -> Tensor:
        return self.pool(self.neighbourhoods(points, features))


def _cells(j: Jobs) -> Iterator[Pair]:
    points = Tensor(j.ahead())
    features = Tensor(j.values((1, CHANNELS, points.shape[1])))
    centres = Tensor(j.ahead()[:, ms_ops.furthest_point_sample(j.ahead(), CENTRES)[0]])
    columns, block = Tensor(j.ahead().swapaxes(1, 2).copy()), SetAbstraction()

    def kernels() -> tuple[Tensor, Tensor]:
        indices = ms_ops.ball_query(0, RADIUS, NEIGHBOURS, points, centres)
        return ms_ops.group_points(columns, indices), ms_ops.group_points(features, indices)

    grouping = partial(block.group.__call__, points, centres, features)
    yield "QueryAndGroup, 16,384 points, C=96", grouping, "its three kernels", kernels, 1.5

    grouped, stock = grouping(), "MindSpore's product, maximum and ReLU"
    whole = partial(block.__call__, points, features)
    yield "a set-abstraction block", whole, stock, partial(block.pool, grouped), None
    whole = partial(ms.grad(block, 1, block.weight), points, features)
    alone = partial(ms.grad(block.pool, 0, block.weight), grouped)
    yield "the same with its gradients", whole, "the same", alone, None

    rows = j.values((4096, 67))
    sampler = ms_ops.PointsSampler([512], ["F-FPS"], [-1])
    inputs = Tensor(rows[None, :, :3].copy()), Tensor(rows.T[None, 3:].copy())
    yield (
        "PointsSampler by F-FPS, 4,096 x 67",
        partial(sampler.__call__, *inputs),
        "512 NumPy matrix-vector products",
        lambda: [rows @ row for row in rows[:512]],
        2,
    )


def _cliffs(j: Jobs) -> Iterator[Pair]:
    def nms(boxes: np.ndarray, threshold: float) -> Call:
        scores = Tensor(j.values(boxes.shape[:1]))
        return partial(ms_ops.nms3d, Tensor(boxes.astype(np.float32)), scores, threshold)

    def needles(degrees: float) -> Call:
        boxes = np.tile([0, 0, 0, 80, 0.05, 1, np.radians(degrees)], (90_000, 1))
        boxes[:, :2] = np.random.default_rng([j.seed, 1]).uniform(0, 100, (len(boxes), 2))
        return nms(boxes, 0.5)

    for degrees in (45, 17):
        name = f"nms3d, 90,000 boxes of 80 x 0.05 m at {degrees} degrees"
        yield name, needles(degrees), "at 0 degrees", needles(0), 5

    for jitter in (0.03, 0.1, 0.3):
        boxes = [10, 5, 0, 4, 2, 1.5, 0.3] + j.rng().normal(0, jitter, (90_000, 7))
        many, few = nms(boxes, 0.95), nms(boxes[:9000], 0.95)
        name = f"nms3d at 0.95, 90,000 copies jittered by {jitter}: {len(many()):,} kept"
        yield name, many, f"9,000: {len(few()):,} kept", few, None

    sphere = j.rng().normal(size=(1, 163_840, 3)).astype(np.float32)
    sphere /= np.linalg.norm(sphere, axis=2, keepdims=True)
    queries = sphere[:, ::4].copy()
    padded = queries * (np.arange(queries.shape[1]) < queries.shape[1] // 2)[:, None]
    search = partial(ms_ops.knn, 16, Tensor(sphere))
    name = "knn, 163,840 points on a sphere, half the queries zero"
    yield name, partial(search, Tensor(padded)), "none zero", partial(search, Tensor(queries)), 3


def _milliseconds(call: Call) -> float:
    def fetching() -> None:
        results = call()
        for each in results if isinstance(results, tuple) else (results,):
            if isinstance(each, Tensor):
                each.asnumpy()

    worker.wait_until_idle()
    worker.repeat(fetching, worker.WARM_UP_SECONDS, 1)
    return 1e3 * float(np.median(worker.repeat(fetching, worker.TIMED_SECONDS, worker.MIN_RUNS)))


def _scratch_mb(j: Jobs, threads: int) -> tuple[float, float]:
    """Of `grid_sample` on a large image of few channels; and its inputs and output."""
    args = j.sample((1, 5, 2000, 2000), (1000, 1000), "float16").args
    before = ms_ops.get_num_threads()
    ms_ops.set_num_threads(threads)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    resident = worker.resident_mb("VmRSS")
    output = ms_ops.grid_sample(**args)
    growth = worker.resident_mb("VmHWM") - resident
    ms_ops.set_num_threads(before)
    return growth, sum(each.nbytes for each in (*args.values(), output)) / 2**20


def print_table(j: Jobs, only: str) -> None:
    rows = []
    for pairs in (_cells(j), _cliffs(j)):
        for name, call, yardstick, reference, most in pairs:
            if only in name:
                ours, other = _milliseconds(call), _milliseconds(reference)
                missed = ", **missed**" if most and ours > most * other else ""
                times = report.milliseconds(ours), f"{yardstick}, {report.milliseconds(other)}"
                rows.append([name, *times, f"{ours / other:.1f}", f"{most or ''}{missed}"])
    report.print_table(
        "Beside the kernels", ["Call", "ms", "Yardstick, ms", "Ratio", "At most"], rows
    )
    (few, tensors), (many, _) = _scratch_mb(j, 2), _scratch_mb(j, 16)
    print(
        f"\nScattered `grid_sample` of a float16 image of 5 channels peaks at {few:.0f} MB on 2 "
        f"threads and {many:.0f} on 16; its inputs and output are {tensors:.0f}."
    )
