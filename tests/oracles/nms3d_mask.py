import numpy as np

from tests.oracles.boxes_iou import boxes_iou_bev


def nms3d_mask(boxes, iou_threshold):
    count = len(boxes)
    mask = np.ones((count, (count + 15) // 16 * 16), np.int16)
    mask[:, :count] = ~np.triu(boxes_iou_bev(boxes, boxes) > iou_threshold, 1)
    return mask


def gather_nms3d_mask(mask):
    kept = []
    for box in range(len(mask)):
        if mask[kept, box].all():
            kept.append(box)
    keep = np.full(len(mask), -1, np.int32)
    keep[: len(kept)] = kept
    return keep, np.array([len(kept)], np.int32)
