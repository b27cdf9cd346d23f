"""The two stages of suppression, for boxes that are already sorted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops.schema import (
    Boxes,
    Input,
    OpSpec,
    Output,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe_mask(ranks: Sequence[int], iou_threshold: Any) -> Signature:
    return Signature(
        "nms3d_mask",
        {"boxes": Boxes("N")},
        {"mask": Output("N N^16", "int16", fill=1)},
        {"iou_threshold": check.number("iou_threshold", iou_threshold, 0, 1)},
    )


def _describe_gather(ranks: Sequence[int]) -> Signature:
    return Signature(
        "gather_nms3d_mask",
        {"mask": Input("N N^16", ("int16",))},
        {"keep": Output("N", "int32", fill=-1), "count": Output("1", "int32")},
    )


NMS3D_MASK = OpSpec("nms3d_mask", ("boxes",), _describe_mask)
GATHER_NMS3D_MASK = OpSpec("gather_nms3d_mask", ("mask",), _describe_gather)
