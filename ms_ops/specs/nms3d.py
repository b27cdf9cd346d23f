"""Greedy suppression of overlapping boxes. One kernel serves the three functions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ms_ops.inference import MAX_AXIS
from ms_ops.schema import (
    Boxes,
    Floats,
    Ints,
    OpSpec,
    Output,
    Signature,
)
from ms_ops.specs import _arguments as check

_TENSORS = ("boxes", "scores", "labels")


def _describe(
    ranks: Sequence[int],
    iou_threshold: Any,
    max_output: Any,
    use_labels: bool,
    *,
    padded: bool = False,
    use_yaw: bool = True,
) -> Signature:
    """`keep` is padded with -1: to `max_output` as int32 if `padded`, else to N as int64."""
    if max_output is None and not padded:
        max_output = MAX_AXIS
    attrs = {
        "iou_threshold": check.number("iou_threshold", iou_threshold, 0, 1),
        "max_output": check.integer("max_output", max_output),
        "use_labels": int(use_labels),
        "use_yaw": int(use_yaw),
        "padded": int(padded),
    }
    batch = "B" if padded and ranks[0] >= 3 else ""
    each = f"{batch} N"
    keep = Output(f"{batch} {max_output}", "int32", -1) if padded else Output("N", "int64", -1)
    return Signature(
        "nms3d",
        # Without labels the kernel gets a one-element placeholder, and does not read it.
        {"boxes": Boxes(each), "scores": Floats(each), "labels": Ints(each if use_labels else "1")},
        {"keep": keep, "count": Output(batch, "int32")},
        attrs,
    )


NMS3D = OpSpec("nms3d", _TENSORS, _describe)
NMS3D_PADDED = OpSpec("nms3d_padded", _TENSORS, partial(_describe, padded=True))
NMS3D_NORMAL = OpSpec("nms3d_normal", _TENSORS, partial(_describe, use_yaw=False))
