"""Greedy suppression of boxes. One kernel serves the three functions of seven columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import (
    FLOATS,
    INTS,
    Boxes,
    Floats,
    Input,
    Ints,
    OpSpec,
    Output,
    Ranks,
    Sample,
    Signature,
)
from ms_ops.sizes import MAX_AXIS
from ms_ops.specs import _arguments as check
from ms_ops.specs import _boxes as draw

_TENSORS = ("boxes", "scores", "labels")


def _describe(
    ranks: Ranks,
    iou_threshold: Any,
    max_output: Any,
    *,
    padded: bool = False,
    use_yaw: bool = True,
) -> Signature:
    """`keep` is padded with -1: to `max_output` as int32 if `padded`. Else it is int64."""
    if max_output is None and not padded:
        max_output = MAX_AXIS
    attrs = {
        "iou_threshold": check.number("iou_threshold", iou_threshold, 0, 1),
        "max_output": check.integer("max_output", max_output),
        "use_labels": int(ranks[2] is not None),
        "use_yaw": int(use_yaw),
        "padded": int(padded),
    }
    batch = "B" if padded and (ranks[0] or 0) >= 3 else ""
    each = f"{batch} N"
    keep = (
        Output(f"{batch} max_output", "int32")
        if padded
        else Output("N", "int64", counted_by="count")
    )
    return Signature(
        "nms3d",
        {"boxes": Boxes(each), "scores": Floats(each), "labels": Ints(each)},
        {"keep": keep, "count": Output(batch or "1", "int32")},
        attrs,
    )


def _proposals(
    name: str,
    shape: tuple[int, ...],
    threshold: float,
    *,
    yaw: float = 7.0,
    use_yaw: bool = True,
    scores: Sequence[float] = (),
    labels: np.ndarray | None = None,
    **args: Any,
) -> Sample:
    """Scores and labels are drawn from the given values."""

    def arguments(rng: Generator) -> dict[str, Any]:
        scenes = [
            draw.decisive_proposals(rng, shape[-1], threshold, yaw, use_yaw)
            for _ in np.ndindex(shape[:-1])
        ]
        return {
            "boxes": np.reshape(scenes, (*shape, 7)),
            "scores": rng.choice(scores, shape) if scores else rng.normal(size=shape),
            "iou_threshold": threshold,
            **({} if labels is None else {"labels": rng.choice(labels, shape)}),
            **args,
        }

    return Sample(name, arguments)


def _fixed(name: str, boxes: np.ndarray, threshold: float, **args: Any) -> Sample:
    return Sample(
        name,
        lambda rng: {
            "boxes": boxes,
            "scores": rng.normal(size=len(boxes)),
            "iou_threshold": threshold,
            **args,
        },
    )


_ODD_SCORES = (np.nan, -np.inf, -1.0, -0.0, 0.0, 0.5, np.inf)
# The wide labels agree in their low halves.
_LABELS, _WIDE_LABELS = np.array([-1, 0, 7], np.int32), np.array([3, 3 + 2**32, 3 - 2**40])

NMS3D = OpSpec(
    "nms3d",
    _TENSORS,
    _describe,
    samples=[
        _proposals("proposals", (33,), 0.3),
        _proposals("tied_and_nan_scores", (31,), 0.1, scores=_ODD_SCORES),
        _proposals("labels_max_output", (65,), 0.2, labels=_LABELS, max_output=19),
        _proposals("wide_labels_huge_yaw", (17,), 0.0, yaw=6e4, labels=_WIDE_LABELS),
        _fixed("empty_boxes", draw.dirty_boxes(), 0.0),
        _fixed("touching", draw.touching_boxes(), 0.0),
        _fixed("identical", np.tile([1.5, -2, 0, 3.9, 1.6, 1, 0.7], (5, 1)), 1.0),
        _proposals("no_boxes", (0,), 0.5),
    ],
    forms=[((2, 1, labels), 0.5, None) for labels in (None, 1)],
    optional=("labels",),
)
NMS3D_PADDED = OpSpec(
    "nms3d_padded",
    _TENSORS,
    partial(_describe, padded=True),
    samples=[
        _proposals("batch", (3, 17), 0.4, max_output=9),
        _proposals("more_slots_than_boxes", (15,), 0.5, max_output=33),
        _proposals("batch_labels", (2, 33), 0.1, scores=_ODD_SCORES, labels=_LABELS, max_output=20),
        _proposals("no_slots", (2, 3), 0.5, max_output=0),
        _proposals("no_boxes", (2, 0), 0.5, max_output=3),
        _proposals("no_batch", (0, 4), 0.5, max_output=3),
    ],
    forms=[((rank + 1, rank, labels), 0.5, 1) for rank in (1, 2) for labels in (None, rank)],
    optional=("labels",),
)
NMS3D_NORMAL = OpSpec(
    "nms3d_normal",
    _TENSORS,
    partial(_describe, use_yaw=False),
    samples=[
        _proposals("proposals", (33,), 0.3, use_yaw=False),
        _fixed("empty_boxes", draw.dirty_boxes(), 0.5),
        _fixed("touching", draw.touching_boxes() + [0, 0, 0, 0, 0, 0, 0.5], 0.0),
        _proposals("no_boxes", (0,), 0.5),
    ],
    forms=NMS3D.forms,
    optional=("labels",),
)


def _describe_flat(ranks: Ranks, iou_threshold: Any, clockwise: Any) -> Signature:
    return Signature(
        "nms_rotated",
        # mmcv's labels may be floats.
        {"dets": draw.FlatBoxes("N"), "scores": Floats("N"), "labels": Input("N", INTS + FLOATS)},
        {
            "kept": Output("N 6", "dets", counted_by="count"),
            "keep": Output("N", "int64", counted_by="count", saved=True),
            "count": Output("1", "int32", saved=True),
        },
        {
            "iou_threshold": check.number("iou_threshold", iou_threshold, 0, 1),
            "use_labels": int(ranks[2] is not None),
            "clockwise": check.flag("clockwise", clockwise),
        },
    )


def _flat(sample: Sample, clockwise: bool = True, smooth: bool = False) -> Sample:
    def arguments(rng: Generator) -> dict[str, Any]:
        drawn = sample.draw(rng)
        dets = draw.five_columns(drawn.pop("boxes"), clockwise)
        return {"dets": dets, **drawn, "clockwise": clockwise}

    return Sample(sample.name, arguments, smooth)


_FLOAT_LABELS = np.array([-0.0, 0.0, 0.5, np.nan, -np.nan])

NMS_ROTATED = OpSpec(
    "nms_rotated",
    ("dets", "scores", "labels"),
    _describe_flat,
    samples=[
        _flat(_proposals("proposals", (33,), 0.3), smooth=True),
        _flat(_proposals("odd_scores", (31,), 0.1, scores=_ODD_SCORES, labels=_LABELS), False),
        _flat(_proposals("float_labels", (65,), 0.2, labels=_FLOAT_LABELS), smooth=True),
        _flat(_proposals("wide_labels", (17,), 0.0, yaw=6e4, labels=_WIDE_LABELS), False),
        _flat(_fixed("empty_boxes", draw.dirty_boxes(), 0.0)),
        _flat(_proposals("no_boxes", (0,), 0.5)),
    ],
    forms=[((2, 1, labels), 0.5, True) for labels in (None, 1)],
    gradients=("dets", "scores"),
    piecewise=("dets", "scores"),
    optional=("labels",),
)
