"""Greedy suppression of overlapping boxes."""

from __future__ import annotations

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, allocate, interpreted, output_tensor
from ms_ops.backends.hybrid._overlap import YAW, from_five_columns, iou_bev


@kernel
def suppress(
    boxes: Array, order: Array, labels: Array, iou_threshold: Array, limit: int, slots: int
) -> tuple[Array, Array]:
    """Visits the boxes in `order`. Each that is still there is kept, and drops later ones."""
    batch, total = order.shape
    keep = output_tensor((batch, slots), "int32")
    count = output_tensor((batch,), "int32")
    dropped = allocate((batch, total), "int32")
    for b in range(batch):
        for slot in range(slots):
            keep[b, slot] = -1
        for rank in range(total):
            if dropped[b, rank] == 0 and count[b] < limit:
                best = order[b, rank]
                keep[b, count[b]] = best
                count[b] += 1
                for later in range(rank + 1, total):
                    other = order[b, later]
                    if dropped[b, later] == 0 and labels[b, other] == labels[b, best]:
                        iou = iou_bev(boxes[b, best], boxes[b, other])
                        if iou > iou_threshold[0]:
                            dropped[b, later] = 1
    return keep, count


def nms3d(
    run: Run,
    boxes: Array,
    scores: Array,
    labels: Array | None,
    iou_threshold: float,
    max_output: int,
    use_labels: int,
    use_yaw: int,
    padded: int,
) -> tuple[Array, Array]:
    batch, total = np.atleast_2d(scores).shape
    boxes = boxes.reshape(batch, total, 7).astype(np.float64)
    if not use_yaw:
        boxes[..., YAW] = 0
    # A stable sort puts the lowest index first on ties, and NumPy puts NaN last.
    order = np.argsort(-scores.reshape(batch, total), kind="stable").astype(np.int32)
    labels = np.zeros_like(order) if labels is None else labels.reshape(order.shape)
    limit, slots = min(max_output, total), max_output if padded else total
    return run(suppress, boxes, order, labels, np.array([iou_threshold]), limit, slots)


def nms_rotated(
    run: Run,
    dets: Array,
    scores: Array,
    labels: Array | None,
    iou_threshold: float,
    use_labels: int,
    clockwise: int,
) -> tuple[Array, Array, Array]:
    if labels is not None:  # Numbered, so that every NaN is the same label.
        labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    boxes = from_five_columns(dets, clockwise)
    slots, count = nms3d(run, boxes, scores, labels, iou_threshold, len(dets), use_labels, 1, 0)
    keep = slots[0, : count[0]]
    return np.column_stack([dets[keep], scores[keep]]), keep, count


@interpreted
def nms_rotated_grad(
    dets: Array,
    scores: Array,
    labels: Array | None,
    keep: Array,
    count: Array,
    grad: Array,
    iou_threshold: float,
    use_labels: int,
    clockwise: int,
) -> tuple[Array, Array]:
    rows = np.zeros((len(dets), 6), grad.dtype)
    rows[keep[: count[0]]] = grad[: count[0]]
    return rows[:, :5], rows[:, 5]
