"""Which boxes hold which points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ms_ops.schema import (
    Boxes,
    OpSpec,
    Output,
    Points,
    Signature,
)
from ms_ops.specs import _arguments as check

_TENSORS = ("points", "boxes")


def _describe(all_boxes: bool, ranks: Sequence[int], z_origin: Any) -> Signature:
    return Signature(
        "points_in_boxes",
        {"points": Points("B N"), "boxes": Boxes("B T")},
        {"inside": Output("B N T", "int32") if all_boxes else Output("B N", "int32", fill=-1)},
        {"all_boxes": int(all_boxes), "z_center": check.z_center(z_origin)},
    )


POINTS_IN_BOXES_PART = OpSpec("points_in_boxes_part", _TENSORS, partial(_describe, False))
POINTS_IN_BOXES_ALL = OpSpec("points_in_boxes_all", _TENSORS, partial(_describe, True))
