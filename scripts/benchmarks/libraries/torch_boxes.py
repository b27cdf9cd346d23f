"""The IoU of rotated rectangles in PyTorch's own operators, whose autograd gives the gradient."""

from __future__ import annotations

from typing import Any

import torch

_ALONG = torch.tensor([0.5, -0.5, -0.5, 0.5])[:, None, None]
_ACROSS = torch.tensor([0.5, 0.5, -0.5, -0.5])[:, None, None]


def clamped_outline(box1: Any, box2: Any) -> Any:
    """Our formula: the second box's outline, clamped into the first, encloses what they share.

    It leaves out the care for empty boxes and for sides that are exactly parallel.
    """
    x1, y1, w1, h1, angle1 = box1.permute(2, 0, 1).contiguous()
    x2, y2, w2, h2, angle2 = box2.permute(2, 0, 1).contiguous()
    east, north, cos1, sin1 = x2 - x1, y2 - y1, angle1.cos(), angle1.sin()
    turn = angle2 - angle1
    cos, sin, along, across = turn.cos(), turn.sin(), _ALONG * w2, _ACROSS * h2
    x = (east * cos1 + north * sin1) + (along * cos - across * sin)
    y = (north * cos1 - east * sin1) + (along * sin + across * cos)
    x_per_y = (x.roll(-1, 0) - x) / (y.roll(-1, 0) - y)
    right, top = w1 / 2, h1 / 2
    low = y.minimum(top).maximum(-top)
    high = low.roll(-1, 0)
    first, last = x + (low - y) * x_per_y, x + (high - y) * x_per_y
    first_in, last_in = first.minimum(right).maximum(-right), last.minimum(right).maximum(-right)
    held = (last_in - first_in) * ((last - last_in) + (first - first_in)) / x_per_y
    shared = ((high - low) * (first_in + last_in) + held).sum(0).relu() / 2
    return shared / (w1 * h1 + w2 * h2 - shared)
