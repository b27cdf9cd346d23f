"""Overlap and IoU of rotated boxes. One kernel serves the three functions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ms_ops.schema import (
    MEASURE,
    Boxes,
    OpSpec,
    Output,
    Signature,
)
from ms_ops.specs import _arguments as check

_OVERLAP_BEV, _IOU_BEV, _IOU_3D = range(3)
_TENSORS = ("boxes_a", "boxes_b")


def _describe(
    measure: int, ranks: Sequence[int], aligned: Any, z_origin: Any = "center"
) -> Signature:
    paired = check.flag("aligned", aligned)
    return Signature(
        "boxes_iou",
        {"boxes_a": Boxes("M"), "boxes_b": Boxes("M" if paired else "N")},
        {"overlap": Output("M" if paired else "M N", MEASURE)},
        {"measure": measure, "aligned": paired, "z_center": check.z_center(z_origin)},
    )


BOXES_OVERLAP_BEV = OpSpec("boxes_overlap_bev", _TENSORS, partial(_describe, _OVERLAP_BEV))
BOXES_IOU_BEV = OpSpec("boxes_iou_bev", _TENSORS, partial(_describe, _IOU_BEV))
BOXES_IOU3D = OpSpec("boxes_iou3d", _TENSORS, partial(_describe, _IOU_3D))
