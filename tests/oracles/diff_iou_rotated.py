"""The values are shapely's. The gradients are central differences of polygon clipping in 150
digits, which are exact for any float32 boxes, and at a kink give the mean of its two slopes."""

from decimal import Decimal, localcontext
from functools import cache

import numpy as np

from tests.oracles.boxes_iou import FOOTPRINT, boxes_iou3d, boxes_iou_bev, with_heights

STEP = Decimal("1e-70")


def diff_iou_rotated_2d(box1, box2):
    a, b = (with_heights(boxes.reshape(-1, 5), True) for boxes in (box1, box2))
    return boxes_iou_bev(a, b, aligned=True).reshape(box1.shape[:2])


def diff_iou_rotated_3d(box3d1, box3d2):
    return boxes_iou3d(box3d1, box3d2, aligned=True)


def diff_iou_rotated_2d_grad(grad, box1, box2):
    a, b = (with_heights(boxes.reshape(-1, 5), True) for boxes in (box1, box2))
    both = diff_iou_rotated_3d_grad(grad, a, b)
    return tuple(each[:, FOOTPRINT].reshape(box1.shape) for each in both)


def diff_iou_rotated_3d_grad(grad, box3d1, box3d2):
    pairs = np.concatenate([box3d1, box3d2], axis=-1).reshape(-1, 2, 7)
    gradients = np.zeros(pairs.shape)
    for pair, weight, gradient in zip(pairs, grad.ravel(), gradients):
        if np.isfinite(pair).all() and (pair[:, 3:6] > 0).all():
            slopes = _slopes(*map(tuple, pair.tolist()))
            gradient[:] = 0 if slopes is None else weight * slopes
    return tuple(gradients[:, side].reshape(box3d1.shape) for side in range(2))


@cache
def _slopes(first, second):
    """None for boxes that share nothing."""
    with localcontext() as context:
        context.prec = 150
        headings = [(Decimal(np.cos(box[6])), Decimal(np.sin(box[6]))) for box in (first, second)]
        # The last column is a further turn, so small that it equals its tangent.
        boxes = [[*map(Decimal, box[:6]), Decimal(0)] for box in (first, second)]
        area = _area(boxes, headings)
        if _iou(boxes, area) < STEP**2:
            return None
        slopes = np.zeros((2, 7))
        for side, column in np.ndindex(2, 7):
            ends = []
            for step in (STEP, -STEP):
                moved = [list(box) for box in boxes]
                moved[side][column] += step
                ends.append(_iou(moved, _area(moved, headings) if column in FOOTPRINT else area))
            slopes[side, column] = (ends[0] - ends[1]) / (2 * STEP)
        return slopes


def _iou(boxes, area):
    top = min(box[2] + box[5] / 2 for box in boxes)
    bottom = max(box[2] - box[5] / 2 for box in boxes)
    shared = area * max(top - bottom, 0)
    return shared / (sum(box[3] * box[4] * box[5] for box in boxes) - shared)


@cache
def _unit(cos, sin, turn):
    cos, sin = cos - turn * sin, sin + turn * cos
    length = (cos * cos + sin * sin).sqrt()
    return cos / length, sin / length


def _area(boxes, headings):
    """Cuts the second box's outline by each side of the first, and sums its triangles."""
    a, b = boxes
    cos, sin = _unit(*headings[1], b[6])
    halves = [(b[3] * i / 2, b[4] * j / 2) for i, j in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
    outline = [
        (b[0] - a[0] + u * cos - v * sin, b[1] - a[1] + u * sin + v * cos) for u, v in halves
    ]
    cos, sin = _unit(*headings[0], a[6])
    outline = [(x * cos + y * sin, y * cos - x * sin) for x, y in outline]
    for limit in [a[3] / 2, a[4] / 2] * 2:
        kept = []
        for (x, y), (next_x, next_y) in zip(outline, outline[1:] + outline[:1]):
            if x <= limit:
                kept.append((x, y))
            if (x <= limit) != (next_x <= limit):
                kept.append((limit, y + (next_y - y) * (limit - x) / (next_x - x)))
        outline = [(y, -x) for x, y in kept]
    edges = zip(outline, outline[1:] + outline[:1])
    return sum((p[0] * q[1] - p[1] * q[0] for p, q in edges), Decimal(0)) / 2
