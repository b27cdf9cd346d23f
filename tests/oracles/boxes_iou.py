import numpy as np
import shapely

FOOTPRINT = [0, 1, 3, 4, 6]


def _rectangles(boxes, origins):
    x, y, dx, dy, yaw = boxes[:, FOOTPRINT].T[..., None]
    along, across = dx * [0.5, -0.5, -0.5, 0.5], dy * [0.5, 0.5, -0.5, -0.5]
    xs = (x - origins[:, :1]) + along * np.cos(yaw) - across * np.sin(yaw)
    ys = (y - origins[:, 1:2]) + along * np.sin(yaw) + across * np.cos(yaw)
    return shapely.polygons(np.stack([xs, ys], axis=-1))


def _has_area(boxes):
    return np.isfinite(boxes[..., FOOTPRINT]).all(axis=-1) & (boxes[..., 3:5] > 0).all(axis=-1)


def _pairs(boxes_a, boxes_b, aligned):
    return (boxes_a, boxes_b) if aligned else np.broadcast_arrays(boxes_a[:, None], boxes_b[None])


def boxes_overlap_bev(boxes_a, boxes_b, *, aligned=False):
    a, b = _pairs(boxes_a, boxes_b, aligned)
    diagonals = np.hypot(a[..., 3], a[..., 4]) + np.hypot(b[..., 3], b[..., 4])
    near = np.hypot(a[..., 0] - b[..., 0], a[..., 1] - b[..., 1]) <= diagonals / 2
    near &= _has_area(a) & _has_area(b)
    overlap = np.zeros(near.shape)
    # Corners are taken from one box's centre, so that map coordinates cost no precision.
    shared = shapely.intersection(_rectangles(a[near], a[near]), _rectangles(b[near], a[near]))
    overlap[near] = shapely.area(shared)
    return overlap


def _ratio(shared, size_a, size_b):
    return np.where(shared > 0, np.minimum(shared / (size_a + size_b - shared), 1), 0)


def boxes_iou_bev(boxes_a, boxes_b, *, aligned=False):
    a, b = _pairs(boxes_a, boxes_b, aligned)
    shared = boxes_overlap_bev(boxes_a, boxes_b, aligned=aligned)
    return _ratio(shared, a[..., 3] * a[..., 4], b[..., 3] * b[..., 4])


def boxes_iou3d(boxes_a, boxes_b, *, aligned=False, z_origin="center"):
    a, b = _pairs(boxes_a, boxes_b, aligned)
    below = {"center": 0.5, "bottom": 0.0}[z_origin]
    rise = (b[..., 2] - a[..., 2]) - below * (b[..., 5] - a[..., 5])
    height = np.minimum(a[..., 5], rise + b[..., 5]) - np.maximum(0, rise)
    height = np.where(np.isfinite(a + b).all(axis=-1) & (height > 0), height, 0)
    shared = height * boxes_overlap_bev(boxes_a, boxes_b, aligned=aligned)
    return _ratio(shared, a[..., 3:6].prod(axis=-1), b[..., 3:6].prod(axis=-1))


def with_heights(flat, clockwise):
    x, y, w, h, angle = flat.T
    ones = np.ones(len(flat))
    return np.column_stack([x, y, ones, w, h, ones, angle if clockwise else -angle])


def box_iou_rotated(bboxes1, bboxes2, mode="iou", aligned=False, clockwise=True):
    first, second = with_heights(bboxes1, clockwise), with_heights(bboxes2, clockwise)
    if mode == "iou":
        return boxes_iou_bev(first, second, aligned=aligned)
    a, _ = _pairs(first, second, aligned)
    shared = boxes_overlap_bev(first, second, aligned=aligned)
    return np.where(shared > 0, shared / (a[..., 3] * a[..., 4]), 0)
