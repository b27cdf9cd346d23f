"""Which boxes hold which points."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def points_in_boxes_part(points: Array, boxes: Array, *, z_origin: str = "bottom") -> Array:
    """The first box that holds each point, or -1."""
    return call("points_in_boxes_part", (points, boxes), (z_origin,))


def points_in_boxes_all(points: Array, boxes: Array, *, z_origin: str = "bottom") -> Array:
    """1 for each box that holds each point, else 0."""
    return call("points_in_boxes_all", (points, boxes), (z_origin,))


points_in_boxes_cpu = points_in_boxes_all
