import numpy as np


def locate(points, box, z_origin, real):
    """Which points the box holds, and where each lies from the box's lowest corner."""
    cos, sin = real(np.cos(box[6])), real(np.sin(box[6]))
    size = box[3:6].astype(real)
    half = size / real(2)
    x, y, z = (points.astype(real) - box[:3].astype(real)).T
    along, across = x * cos + y * sin, y * cos - x * sin
    up = z + {"bottom": real(0), "center": half[2]}[z_origin]
    inside = (np.abs(along) < half[0]) & (np.abs(across) < half[1]) & (up >= 0) & (up <= size[2])
    inside &= np.isfinite(box).all() and (size > 0).all()
    return inside, np.stack([along + half[0], across + half[1], up], axis=-1)


def points_in_boxes_all(points, boxes, *, z_origin="bottom", real=np.float64):
    inside = np.zeros((*points.shape[:2], boxes.shape[1]), np.int32)
    for scene, box in np.ndindex(boxes.shape[:2]):
        inside[scene, :, box] = locate(points[scene], boxes[scene, box], z_origin, real)[0]
    return inside


def points_in_boxes_part(points, boxes, *, z_origin="bottom", real=np.float64):
    inside = points_in_boxes_all(points, boxes, z_origin=z_origin, real=real)
    first = np.full(points.shape[:2], -1, np.int32)
    for box in reversed(range(boxes.shape[1])):
        first[inside[..., box] == 1] = box
    return first
