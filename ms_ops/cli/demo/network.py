"""A detector's second stage. Every shape is static, so that every backend can run it."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops
from ms_ops.cli.demo.scene import PROPOSALS_PER_OBJECT, Scene
from ms_ops.tensors import execution_mode

IOU_THRESHOLD = 0.1
VOXELS = (12, 6, 6)
GROUP_SIZE = 256
CROP_PIXELS = 32


class Suppress(nn.Cell):
    def __init__(self, max_boxes: int) -> None:
        super().__init__()
        self.max_boxes = max_boxes

    def construct(self, proposals: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        keep, _ = ms_ops.nms3d_padded(proposals, scores, IOU_THRESHOLD, self.max_boxes)
        # Grouping reads -1 as zeros, and a box of zeros is empty.
        boxes = ms_ops.group_points(
            proposals.reshape(1, -1, 7), keep.reshape(1, 1, -1), channels_last=True
        )
        return boxes.reshape(-1, 7), keep


class Pool(nn.Cell):
    def construct(self, boxes: Tensor, points: Tensor, features: Tensor) -> Tensor:
        return ms_ops.roiaware_pool3d(boxes, points, features, VOXELS)


class Group(nn.Cell):
    """The features of each box's first points, padded with zeros."""

    def __init__(self) -> None:
        super().__init__()
        self.slots = Tensor(np.arange(GROUP_SIZE, dtype=np.int32))

    def construct(self, boxes: Tensor, points: Tensor, features: Tensor) -> Tensor:
        lists = ms_ops.roiaware_pool3d(
            boxes, points, features, 1, GROUP_SIZE + 1, return_indices=True
        )[2]
        lists = lists.reshape(1, -1, GROUP_SIZE + 1)
        members = ops.where(self.slots < lists[:, :, :1], lists[:, :, 1:], -1)
        return ms_ops.group_points(features.expand_dims(0), members, channels_last=True)[0]


class Turn(nn.Cell):
    """Turns the map so that the way ahead (+x) is up, and +y is left."""

    def construct(self, bev: Tensor) -> Tensor:
        return ms_ops.rotate(bev, -90, axes=(1, 2))


class Crop(nn.Cell):
    """A square of the turned map around each box, with the box's front up."""

    def __init__(self) -> None:
        super().__init__()
        steps = np.linspace(0.75, -0.75, CROP_PIXELS, dtype=np.float32)
        self.ahead, self.left = Tensor(steps[:, None]), Tensor(steps[None, :])

    def construct(self, turned: Tensor, window: Tensor, boxes: Tensor) -> Tensor:
        box = boxes.reshape(-1, 1, 1, 7)
        side, cos, sin = box[..., 3], ops.cos(box[..., 6]), ops.sin(box[..., 6])
        x = box[..., 0] + side * (self.ahead * cos - self.left * sin)
        y = box[..., 1] + side * (self.ahead * sin + self.left * cos)
        grid = ops.stack((window[1] - y, window[0] - x), -1) / window[2]
        crops = ms_ops.grid_sample(turned.expand_dims(0), grid.reshape(1, -1, CROP_PIXELS, 2))
        return crops.reshape(turned.shape[0], -1, CROP_PIXELS, CROP_PIXELS).swapaxes(0, 1)


class SecondStage(nn.Cell):
    def __init__(self, max_boxes: int) -> None:
        super().__init__()
        self.suppress, self.pool, self.group = Suppress(max_boxes), Pool(), Group()
        self.turn, self.crop = Turn(), Crop()

    def construct(
        self,
        proposals: Tensor,
        scores: Tensor,
        points: Tensor,
        features: Tensor,
        bev: Tensor,
        window: Tensor,
    ) -> tuple[Tensor, ...]:
        boxes, keep = self.suppress(proposals, scores)
        voxels = self.pool(boxes, points, features)
        groups = self.group(boxes, points, features)
        return keep, boxes, voxels, groups, self.crop(self.turn(bev), window, boxes)


@dataclass(frozen=True)
class Result:
    """One row per kept box, best first."""

    scores: np.ndarray
    boxes: np.ndarray
    voxels: np.ndarray
    groups: np.ndarray
    crops: np.ndarray


class Stopwatch:
    """Runs Cells and, if enabled, keeps the best time of each, compilation apart."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.seconds: dict[str, float] = {}

    def __call__(self, name: str, cell: nn.Cell, *inputs: Tensor) -> Any:
        cell.compile(*inputs)
        times: list[float] = []
        while not times or (self.enabled and len(times) < 10 and sum(times) < 0.5):
            start = time.perf_counter()
            outputs = cell(*inputs)
            for output in outputs if isinstance(outputs, tuple) else (outputs,):
                output.asnumpy()
            times.append(time.perf_counter() - start)
        self.seconds[name] = min(times)
        return outputs


def run(scene: Scene, timed: Stopwatch) -> Result:
    inputs = (
        scene.proposals,
        scene.scores,
        scene.points,
        scene.features,
        scene.bev,
        scene.bev_window,
    )
    proposals, scores, points, features, bev, window = map(Tensor, inputs)
    with execution_mode(ms.GRAPH_MODE):
        # A few spare slots, for objects that keep two proposals.
        network = SecondStage(len(scene.proposals) // PROPOSALS_PER_OBJECT + 4)
        if timed.enabled:
            boxes, _ = timed("suppress (nms3d_padded)", network.suppress, proposals, scores)
            timed("pool (roiaware_pool3d)", network.pool, boxes, points, features)
            timed("group (group_points)", network.group, boxes, points, features)
            turned = timed("turn (rotate)", network.turn, bev)
            timed("crop (grid_sample)", network.crop, turned, window, boxes)
        outputs = timed("whole network", network, proposals, scores, points, features, bev, window)
    keep, *rows = (output.asnumpy() for output in outputs)
    return Result(scene.scores[keep[keep >= 0]], *(row[keep >= 0] for row in rows))


def count_points(points: np.ndarray, boxes: np.ndarray) -> list[int]:
    """How many points the pooling operator finds in each box, taken as a single voxel."""
    scan, unused = Tensor(points), Tensor(points[:, :1])
    counts = []
    # Each box's list has room for the whole scan, so only a few are made at a time.
    for start in range(0, len(boxes), 16):
        few = Tensor(boxes[start : start + 16])
        lists = ms_ops.roiaware_pool3d(few, scan, unused, 1, len(points) + 1, return_indices=True)[
            2
        ]
        counts += lists.asnumpy()[:, 0, 0, 0, 0].tolist()
    return counts
