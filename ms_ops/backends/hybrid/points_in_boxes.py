"""Which boxes hold which points."""

from __future__ import annotations

from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, allocate, common_type, output_tensor
from ms_ops.backends.hybrid._frame import FRAME_SIZE, is_inside, is_solid, set_frame, to_frame


@kernel
def find_boxes(points: Array, boxes: Array, all_boxes: int, z_center: int) -> Array:
    """A flag for each point and box or, without `all_boxes`, each point's first box."""
    batch, count, _ = points.shape
    total = boxes.shape[1]
    inside = output_tensor((batch, count, total if all_boxes else 1), "int32")
    frame = allocate((FRAME_SIZE,), boxes.dtype)
    for b in range(batch):
        if all_boxes == 0:
            for n in range(count):
                inside[b, n, 0] = -1
        for t in range(total):
            if is_solid(boxes[b, t]):
                set_frame(frame, boxes[b, t], z_center)
                for n in range(count):
                    along, across, up = to_frame(points[b, n], boxes[b, t], frame)
                    if is_inside(along, across, up, boxes[b, t], frame):
                        if all_boxes == 1:
                            inside[b, n, t] = 1
                        elif inside[b, n, 0] < 0:
                            inside[b, n, 0] = t
    return inside


def points_in_boxes(run: Run, points: Array, boxes: Array, all_boxes: int, z_center: int) -> Array:
    return run(find_boxes, *common_type(points, boxes), all_boxes, z_center)
