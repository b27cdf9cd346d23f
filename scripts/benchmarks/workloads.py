"""What is timed: the workloads with targets, their neighbours, and ten times their work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.job import Job
from benchmarks.scenes import Scenes, proposals, side_by_side, warp
from ms_ops import samples


@dataclass(frozen=True)
class Workload:
    name: str
    make: Callable[[], Job]
    peers: tuple[str, ...] = ()
    target: float = 1
    """The speed-up to reach over the fastest peer."""


class Jobs:
    """Builds jobs from the scenes. `copies` sets scenes side by side."""

    def __init__(self, scenes: Scenes, seed: int) -> None:
        self.scenes, self.seed = scenes, seed

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def values(self, shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
        return (self.rng().random(shape, np.float32) * (255 if dtype == "uint8" else 1)).astype(
            dtype
        )

    def boxes(self, count: int, copies: int = 1) -> np.ndarray:
        return proposals(side_by_side(self.scenes.objects, copies, 250), count * copies, self.rng())

    def nms(
        self,
        count: int,
        threshold: float,
        copies: int = 1,
        change: Callable[[np.ndarray], Any] = np.asarray,
    ) -> Job:
        boxes = change(self.boxes(count, copies)).astype(np.float32)
        scores = (1 + self.rng().permutation(len(boxes)).astype(np.float32)) / len(boxes)
        return Job("nms3d", {"boxes": boxes, "scores": scores, "iou_threshold": threshold})

    def mixed_sizes(self, boxes: np.ndarray) -> np.ndarray:
        boxes[:, 3:5] *= 10 ** self.rng().uniform(-1.5, 1.5, (len(boxes), 1))
        return boxes

    def pool(self, channels: int = 16, mode: str = "max", copies: int = 1) -> Job:
        points = side_by_side(self.scenes.all_round, copies, 250)
        features = self.values((len(points), channels))
        args = {"rois": self.boxes(128, copies), "pts": points, "pts_feature": features}
        return Job("roiaware_pool3d", {**args, "out_size": 14, "mode": mode})

    def roipoint(self) -> Job:
        points = self.scenes.all_round[None]
        features = self.values((*points.shape[:2], 16))
        return Job(
            "roipoint_pool3d",
            {"points": points, "point_features": features, "boxes3d": self.boxes(128)[None]},
        )

    def group(
        self,
        shape: tuple[int, int, int],
        picks: tuple[int, int],
        dtype: str = "float32",
        channels_last: bool = False,
    ) -> Job:
        indices = self.rng().integers(
            shape[1 if channels_last else 2], size=(shape[0], *picks), dtype=np.int32
        )
        return Job(
            "group_points",
            {
                "features": self.values(shape, dtype),
                "indices": indices,
                "channels_last": channels_last,
            },
        )

    def interpolate(self) -> Job:
        indices = self.rng().integers(1024, size=(4, 4096, 3), dtype=np.int32)
        return Job(
            "three_interpolate",
            {
                "features": self.values((4, 128, 1024)),
                "indices": indices,
                "weight": self.values(indices.shape),
            },
        )

    def rotate(
        self,
        shape: tuple[int, ...],
        dtype: str = "float32",
        angle: int = 90,
        axes: tuple[int, int] = (0, 1),
    ) -> Job:
        return Job("rotate", {"image": self.values(shape, dtype), "angle": angle, "axes": axes})

    def sample(
        self,
        shape: tuple[int, ...],
        scattered: tuple[int, int] | None = None,
        dtype: str = "float32",
        **settings: Any,
    ) -> Job:
        size = shape[1:-1] if settings.get("channels_last") else shape[2:]
        grid = (
            self.values((shape[0], *scattered, 2)) * 2 - 1
            if scattered
            else warp(shape[0], size, self.rng())
        )
        return Job("grid_sample", {"input": self.values(shape, dtype), "grid": grid, **settings})

    def iou(self) -> Job:
        boxes = self.boxes(4000)
        return Job("boxes_iou_bev", {"boxes_a": boxes[:2000], "boxes_b": boxes[2000:]})

    def ahead(self, copies: int = 1) -> np.ndarray:
        return side_by_side(self.scenes.ahead[:16_384], copies, 250)[None]

    def room(self, copies: int = 1) -> np.ndarray:
        return side_by_side(self.scenes.room[:40_000], copies, 10)[None]

    def furthest(self, points: np.ndarray, count: int) -> Job:
        return Job("furthest_point_sample", {"points_xyz": points, "num_points": count})

    def ball(self, copies: int = 1) -> Job:
        points = self.room(copies)
        centres = points[:, self.rng().choice(points.shape[1], 2048 * copies, replace=False)]
        return Job(
            "ball_query",
            {
                "min_radius": 0.0,
                "max_radius": 0.2,
                "sample_num": 64,
                "xyz": points,
                "center_xyz": centres,
            },
        )

    def three_nn(self, copies: int = 1) -> Job:
        return Job(
            "three_nn", {"target": self.ahead(copies), "source": self.ahead(copies)[:, ::4].copy()}
        )

    def knn(self) -> Job:
        return Job("knn", {"k": 16, "xyz": self.ahead(), "center_xyz": self.ahead()[:, ::4].copy()})

    def inside(self, copies: int = 1) -> Job:
        points, boxes = (
            side_by_side(rows, copies, 250)[None]
            for rows in (self.scenes.all_round, self.scenes.objects)
        )
        return Job("points_in_boxes_part", {"points": points, "boxes": boxes})


FRAMES = (4, 3, 375, 1242)
GROUPS = ((8, 128, 2048), (1024, 32))
SAMPLERS = ("torch", "openvino", "onnxruntime")
GATHERERS = ("openvino", "torch")


def with_gradients(job: Job, *names: str) -> Job:
    """The gradient arrives at the first output."""
    shape = samples.run(samples.function_of(job.op), job.args, "arrays")[0].shape
    grad = np.random.default_rng(0).random(shape, np.float32)
    return replace(job, args={**job.args, "grad": grad}, gradients=names)


def targets(j: Jobs) -> list[Workload]:
    return [
        Workload(
            "nms3d 1,000 at 0.2", lambda: j.nms(1000, 0.2), ("powerboxes", "openvino", "opencv"), 3
        ),
        Workload("nms3d 9,000 at 0.8", lambda: j.nms(9000, 0.8), ("powerboxes", "openvino"), 10),
        Workload("roiaware_pool3d 128 boxes, 14^3, C=16", j.pool, ("numba",), 3),
        Workload(
            "group_points 8x128x2048, 1024x32",
            lambda: j.group(*GROUPS),
            (*GATHERERS, "mindspore"),
            2,
        ),
        Workload("rotate 2160x3840", lambda: j.rotate((2160, 3840)), ("opencv", "mindspore"), 2),
        Workload(
            "rotate 1080x1920x3 uint8",
            lambda: j.rotate((1080, 1920, 3), "uint8"),
            ("opencv", "mindspore"),
            2,
        ),
        Workload("grid_sample 4x3x375x1242", lambda: j.sample(FRAMES), (*SAMPLERS, "mindspore"), 2),
        Workload(
            "grid_sample 48x32x116x200, scattered",
            lambda: j.sample((48, 32, 116, 200), (2500, 8)),
            (*SAMPLERS, "mindspore"),
            2,
        ),
        Workload(
            "grid_sample bicubic 4x3x375x1242",
            lambda: j.sample(FRAMES, mode="bicubic"),
            ("torch", "openvino"),
            3,
        ),
        Workload(
            "grid_sample 1x4x96^3",
            lambda: j.sample((1, 4, 96, 96, 96)),
            ("torch", "onnxruntime", "mindspore"),
            4,
        ),
        Workload(
            "grid_sample 4x32x128x128, gradients",
            lambda: with_gradients(j.sample((4, 32, 128, 128)), "input", "grid"),
            ("torch", "mindspore"),
            2,
        ),
        Workload("boxes_iou_bev 2,000 x 2,000", j.iou, ("powerboxes",), 8),
        Workload(
            "furthest_point_sample 16,384 to 4,096",
            lambda: j.furthest(j.ahead(), 4096),
            ("fpsample",),
            2,
        ),
        Workload(
            "furthest_point_sample 40,000 to 2,048",
            lambda: j.furthest(j.room(), 2048),
            ("fpsample",),
            2,
        ),
        Workload("ball_query 40,000 x 2,048, K=64", j.ball, ("numba",), 3),
        Workload("three_nn 16,384 x 4,096", j.three_nn, ("pykdtree",), 2),
        Workload("points_in_boxes_part 34,688 x 69", j.inside, ("numba",), 3),
    ]


def neighbours(j: Jobs) -> list[Workload]:
    """Variations on the targets, none of which should be slower than a peer."""
    turners = ("opencv", "torch")
    samplings: dict[str, Callable[[], Job]] = {
        "batch 1": lambda: j.sample((1, 3, 375, 1242)),
        "256x3x33x47": lambda: j.sample((256, 3, 33, 47)),
        "1 channel, 1024x1024": lambda: j.sample((2, 1, 1024, 1024)),
        "256 channels, 64x64": lambda: j.sample((2, 256, 64, 64)),
        "border": lambda: j.sample(FRAMES, padding_mode="border"),
        "reflection": lambda: j.sample(FRAMES, padding_mode="reflection"),
        "nearest": lambda: j.sample(FRAMES, mode="nearest"),
        "graph mode": lambda: replace(j.sample(FRAMES), graph=True),
        "one thread": lambda: replace(j.sample(FRAMES), threads=1),
        "MS_OPS_CPU_ISA=avx2": lambda: replace(j.sample(FRAMES), isa="avx2"),
    }
    torch_samplings: dict[str, Callable[[], Job]] = {
        "float16": lambda: j.sample(FRAMES, dtype="float16"),
        "bfloat16": lambda: replace(j.sample(FRAMES), bfloat16="input"),
        "channels last, C=3": lambda: j.sample((4, 375, 1242, 3), channels_last=True),
        "channels last, C=64": lambda: j.sample((4, 128, 128, 64), channels_last=True),
        "gradients, batch 1, C=3": lambda: with_gradients(
            j.sample((1, 3, 375, 1242)), "input", "grid"
        ),
        "gradients, bicubic": lambda: with_gradients(
            j.sample((4, 8, 128, 128), mode="bicubic"), "input", "grid"
        ),
        "gradients, 5-D": lambda: with_gradients(j.sample((1, 4, 64, 64, 64)), "input", "grid"),
    }
    groupings: dict[str, Callable[[], Job]] = {
        "batch 1, C=3": lambda: j.group((1, 3, 16_384), (4096, 32)),
        "batch 64, C=1, odd sizes": lambda: j.group((64, 1, 1001), (511, 31)),
        "C=256": lambda: j.group((2, 256, 1024), (512, 32)),
        "float16": lambda: j.group(*GROUPS, "float16"),
        "channels last": lambda: j.group((8, 2048, 128), (1024, 32), channels_last=True),
        "one thread": lambda: replace(j.group(*GROUPS), threads=1),
    }
    rotations: dict[str, Callable[[], Job]] = {
        "180 degrees": lambda: j.rotate((2160, 3840), angle=180),
        "270 degrees": lambda: j.rotate((2160, 3840), angle=270),
        "180 degrees, 3 x uint8": lambda: j.rotate((1080, 1920, 3), "uint8", 180),
        "2048x2048": lambda: j.rotate((2048, 2048)),
        "2161x3839 uint8": lambda: j.rotate((2161, 3839), "uint8"),
        "1080x1920x3": lambda: j.rotate((1080, 1920, 3)),
        "one thread": lambda: replace(j.rotate((2160, 3840)), threads=1),
    }
    return [
        *(Workload(f"grid_sample {name}", make, SAMPLERS) for name, make in samplings.items()),
        *(
            Workload(f"grid_sample {name}", make, ("torch",))
            for name, make in torch_samplings.items()
        ),
        *(Workload(f"group_points {name}", make, GATHERERS) for name, make in groupings.items()),
        Workload(
            "group_points gradient",
            lambda: with_gradients(j.group((4, 64, 2048), (1024, 32)), "features"),
            ("torch",),
        ),
        Workload(
            "three_interpolate gradients",
            lambda: with_gradients(j.interpolate(), "features", "weight"),
            ("torch",),
        ),
        *(Workload(f"rotate {name}", make, turners) for name, make in rotations.items()),
        Workload(
            "rotate 8x64x128x128 float16",
            lambda: j.rotate((8, 64, 128, 128), "float16", axes=(2, 3)),
            ("torch",),
        ),
        Workload(
            "rotate gradient", lambda: with_gradients(j.rotate((2160, 3840)), "image"), ("torch",)
        ),
        Workload("roiaware_pool3d avg", lambda: j.pool(mode="avg"), ("numba",)),
        Workload("roiaware_pool3d C=1", lambda: j.pool(1), ("numba",)),
        Workload("roiaware_pool3d C=256", lambda: j.pool(256), ("numba",)),
        Workload("roipoint_pool3d 128 boxes", j.roipoint, ("numba",)),
        Workload("knn k=16", j.knn, ("pykdtree",)),
        Workload(
            "nms3d 3,000 that all overlap",
            lambda: j.nms(
                3000,
                0.8,
                change=lambda boxes: (
                    boxes * [0.005, 0.005, 1, 0.3, 0.3, 1, 1] + [0, 0, 0, 3, 2, 0, 0]
                ),
            ),
            ("powerboxes", "openvino"),
        ),
        Workload(
            "nms3d 3,000 of mixed sizes",
            lambda: j.nms(3000, 0.5, change=j.mixed_sizes),
            ("powerboxes", "openvino"),
        ),
    ]


def growth(j: Jobs) -> dict[str, Callable[[int], Job]]:
    """Each job at `n` times its size."""
    return {
        "nms3d": lambda n: j.nms(9000, 0.8, n),
        "roiaware_pool3d": lambda n: j.pool(copies=n),
        "group_points": lambda n: j.group((8 * n, 128, 2048), (1024, 32)),
        "rotate": lambda n: j.rotate((2160 * n, 3840)),
        "grid_sample": lambda n: j.sample((4 * n, *FRAMES[1:])),
        "furthest_point_sample": lambda n: j.furthest(j.ahead(n), 4096 * n),
        "ball_query": j.ball,
        "three_nn": j.three_nn,
        "points_in_boxes_part": j.inside,
    }
