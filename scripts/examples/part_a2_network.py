"""The anchor-free Part-A2 (Shi et al., TPAMI 2020), for one class, and its loss.

A box is `[x, y, z_bottom, dx, dy, dz, yaw]`. A car's front is not told from its back, so a yaw is
learnt as the cosine and the sine of its double.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops
import ms_ops.sparse as spconv
import part_a2_data as data
import sparse_backbones
import streets

WIDTHS, PROPOSALS, ROI_CELLS = (32, 32, 48, 48), 32, (8, 4, 4)


def head(outputs: int, bias: float = 0) -> spconv.SparseSequential:
    """Two layers that take each voxel by itself."""
    last: Any = spconv.SubMConv3d(64, outputs, 1, indice_key="alone")
    last.bias.set_data(Tensor(np.full(outputs, bias, np.float32)))
    first = spconv.SubMConv3d(WIDTHS[0], 64, 1, bias=False, indice_key="alone")
    return spconv.SparseSequential(sparse_backbones.block(first), last)


def columns(*vectors: Tensor) -> Tensor:
    return ops.stack(vectors, 1)


class RoIHead(nn.Cell):
    """From what lies in each proposal to a score's logit, and to a correction in its own frame."""

    def __init__(self) -> None:
        super().__init__()
        self.pool_parts = ms_ops.RoIAwarePool3d(ROI_CELLS, mode="avg")
        self.pool_features = ms_ops.RoIAwarePool3d(ROI_CELLS, mode="max")
        # Pooling a little more than the box shows what it cuts off.
        self.margin = Tensor([0, 0, -0.2, 1.2, 0.8, 0.5, 0], ms.float32)
        self.convolve = spconv.SparseSequential(
            sparse_backbones.submanifold(4 + WIDTHS[0], 32, "cells"),
            sparse_backbones.submanifold(32, 32, "cells"),
            spconv.SparseMaxPool3d(2),
        )
        self.judge = nn.SequentialCell(
            nn.Dense(32 * int(np.prod(ROI_CELLS)) // 8, 128, "he_uniform", has_bias=False),
            spconv.SparseBatchNorm(128, relu=True),
            nn.Dense(128, 8, "zeros", "zeros"),
        )

    def construct(self, rois: Tensor, points: Tensor, parts: Tensor, features: Tensor) -> Tensor:
        wide = rois + self.margin
        pooled = (self.pool_parts(wide, points, parts), self.pool_features(wide, points, features))
        cells = self.convolve(spconv.from_dense(ops.cat(pooled, -1)))
        return self.judge(spconv.dense(cells).reshape(PROPOSALS, -1))


class PartA2(nn.Cell):
    """From a scan's voxels to `PROPOSALS` refined boxes and their scores."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = sparse_backbones.UNet(data.CHANNELS, data.SPATIAL_SHAPE, 1, WIDTHS)
        self.segment, self.locate, self.propose = head(1, bias=-2), head(3), head(8)
        self.refine = RoIHead()
        self.car = Tensor(streets.CAR, ms.float32)
        for _, cell in self.cells_and_names():
            if isinstance(cell, nn.BatchNorm1d):
                cell.momentum = 0.05  # The new batch's share. A short training needs a large one.

    def stages(self, features: Tensor, indices: Tensor, points: Tensor) -> tuple[Tensor, ...]:
        """The voxels' logits, part logits and coded boxes; the proposals; and the RoI head's."""
        described = self.unet(features, indices)[0]
        x: Any = spconv.SparseConvTensor(described, indices, data.SPATIAL_SHAPE, 1)
        logits = self.segment(x)["features"]
        parts, codes = self.locate(x)["features"], self.propose(x)["features"]

        scores, fixed = ops.stop_gradient(ops.sigmoid(logits)), ops.stop_gradient(codes)
        yaw = ops.atan2(fixed[:, 7:], fixed[:, 6:7]) / 2
        boxes = ops.cat((points + fixed[:, :3], self.car * ops.exp(fixed[:, 3:6]), yaw), 1)
        best = ms_ops.nms3d_padded(boxes, scores[:, 0], 0.6, PROPOSALS)[0]
        rois = ops.gather(boxes, ops.maximum(best, 0), 0)  # Padding repeats the first voxel's box.
        seen = ops.cat((ops.stop_gradient(ops.sigmoid(parts)), scores), 1)
        return logits, parts, codes, rois, self.refine(rois, points, seen, described)

    def construct(self, features: Tensor, indices: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        rois, verdicts = self.stages(features, indices, points)[3:]
        return corrected(rois, verdicts[:, 1:]), ops.sigmoid(verdicts[:, 0])


def turned(vectors: Tensor, yaw: Tensor) -> Tensor:
    x, y, cos, sin = vectors[:, 0], vectors[:, 1], ops.cos(yaw), ops.sin(yaw)
    return columns(x * cos - y * sin, x * sin + y * cos, vectors[:, 2])


def corrected(rois: Tensor, correction: Tensor) -> Tensor:
    places = rois[:, :3] + turned(correction, rois[:, 6])
    sizes = rois[:, 3:6] * ops.exp(correction[:, 3:6])
    return ops.cat((places, sizes, rois[:, 6:] + correction[:, 6:]), 1)


def correction_to(cars: Tensor, rois: Tensor) -> Tensor:
    double = 2 * (cars[:, 6:] - rois[:, 6:])
    turn = ops.atan2(ops.sin(double), ops.cos(double)) / 2
    return ops.cat(
        (turned(cars - rois, -rois[:, 6]), ops.log(cars[:, 3:6] / rois[:, 3:6]), turn), 1
    )


def entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return ops.softplus(logits) - logits * targets


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / (weights.sum() + 1e-3)


class Loss(nn.Cell):
    """Takes what `part_a2_data.labelled` gives."""

    def __init__(self, network: PartA2) -> None:
        super().__init__(auto_prefix=False)
        self.network = network

    def construct(
        self,
        features: Tensor,
        indices: Tensor,
        points: Tensor,
        weights: Tensor,
        parts: Tensor,
        codes: Tensor,
        cars: Tensor,
    ) -> Tensor:
        logits, found_parts, found_codes, rois, verdicts = self.network.stages(
            features, indices, points
        )
        on_a_car = (weights > 0).astype(ms.float32)
        first = weighted_mean(3 * entropy(logits, on_a_car), 1 + 2 * on_a_car)
        first += weighted_mean(entropy(found_parts, parts) / 3, weights)
        first += weighted_mean(ops.abs(found_codes - codes), weights)

        ious = ms_ops.boxes_iou3d(rois, cars, z_origin="bottom")
        iou, nearest = ious.amax(1), ops.gather(cars, ious.argmax(1), 0)
        second = entropy(verdicts[:, 0], ops.clamp(2 * iou - 0.5, 0.0, 1.0)).mean()
        errors = ops.abs(verdicts[:, 1:] - correction_to(nearest, rois)).sum(1)
        return first + second + weighted_mean(errors, (iou > 0.3).astype(ms.float32))
