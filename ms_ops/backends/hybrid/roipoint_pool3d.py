"""A fixed number of points from each box."""

from __future__ import annotations

from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, allocate, common_type, output_tensor
from ms_ops.backends.hybrid._frame import FRAME_SIZE, is_inside, is_solid, set_frame, to_frame


@kernel
def pool_points(
    points: Array, boxes: Array, features: Array, slots: int, z_center: int
) -> tuple[Array, Array]:
    batch, count, channels = features.shape
    total = boxes.shape[1]
    pooled = output_tensor((batch, total, slots, 3 + channels), features.dtype)
    empty_flag = output_tensor((batch, total), "int32")
    frame = allocate((FRAME_SIZE,), boxes.dtype)
    held = allocate((slots,), "int32")
    for b in range(batch):
        for t in range(total):
            found = 0
            if is_solid(boxes[b, t]):
                set_frame(frame, boxes[b, t], z_center)
                for n in range(count):
                    along, across, up = to_frame(points[b, n], boxes[b, t], frame)
                    if found < slots and is_inside(along, across, up, boxes[b, t], frame):
                        held[found] = n
                        found += 1
            if found == 0:
                empty_flag[b, t] = 1
            else:
                for slot in range(slots):
                    turn = slot % found
                    point = held[turn]
                    for axis in range(3):
                        pooled[b, t, slot, axis] = points[b, point, axis]
                    for c in range(channels):
                        pooled[b, t, slot, 3 + c] = features[b, point, c]
    return pooled, empty_flag


def roipoint_pool3d(
    run: Run,
    points: Array,
    point_features: Array,
    boxes3d: Array,
    num_sampled_points: int,
    z_center: int,
) -> tuple[Array, Array]:
    points, boxes3d = common_type(points, boxes3d)
    return run(pool_points, points, boxes3d, point_features, num_sampled_points, z_center)
