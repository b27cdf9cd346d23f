"""Channels first, `group_points` keeps a channel in UB, and a large cloud's takes several passes.

With enough channels it then costs less to move them to the end, and to copy each pick's at once.
"""

from __future__ import annotations

import math
from dataclasses import replace

from ms_ops.backends.npu.sequences.axis_to_end import moved
from ms_ops.inference import Call
from ms_ops.schema import ITEM_BYTES, Signature

_SEGMENT_BYTES = 128 * 1024
# In cycles of one core while all 40 of a 910B are at work; see `aicore/common/estimates.h`.
_BYTE = 0.045
_LAUNCH = 40 * 6500


def _by_rows(signature: Signature) -> list[Signature]:
    if signature.attrs["channels_last"]:
        return [signature]
    return moved("features", replace(signature, kernel="group_points_of_rows", attrs={}))


def _rows_cost_less(call: Call) -> bool:
    (batch, channels, points), (_, *picked) = call.shapes
    picks, item = math.prod(picked), ITEM_BYTES[call.dtypes[0]]
    reading = points * channels * item * _BYTE
    passes = math.ceil(points * item / _SEGMENT_BYTES)
    by_segments = reading + picks * channels * (passes * (4 + 2 * item) - item) * _BYTE
    by_elements = picks * (19 + 8 * channels)
    by_rows = 2 * reading + picks * max(24 + channels * item / 40, 2 * channels * item * _BYTE)
    return passes > 1 and batch * by_rows + _LAUNCH < batch * min(by_segments, by_elements)


SIZED_SEQUENCES = {"group_points": (_rows_cost_less, _by_rows)}
