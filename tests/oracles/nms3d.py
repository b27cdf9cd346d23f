import numpy as np

from tests.oracles.boxes_iou import boxes_iou_bev, with_heights


def nms3d(boxes, scores, iou_threshold, *, labels=None, max_output=None):
    waiting = np.argsort(-scores, kind="stable")  # NumPy sorts NaN last.
    keep = []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        keep.append(best)
        suppressed = boxes_iou_bev(boxes[[best]], boxes[waiting])[0] > iou_threshold
        if labels is not None:
            suppressed &= labels[waiting] == labels[best]
        waiting = waiting[~suppressed]
    return np.array(keep[:max_output], np.int64)


def nms3d_padded(boxes, scores, iou_threshold, max_output, *, labels=None):
    keep = np.full((*scores.shape[:-1], max_output), -1, np.int32)
    count = np.zeros(scores.shape[:-1], np.int32)
    for at in np.ndindex(count.shape):
        own_labels = None if labels is None else labels[at]
        kept = nms3d(boxes[at], scores[at], iou_threshold, labels=own_labels, max_output=max_output)
        keep[at][: len(kept)] = kept
        count[at] = len(kept)
    return keep, count


def nms3d_normal(boxes, scores, iou_threshold):
    upright = boxes.copy()
    upright[:, 6] = 0
    return nms3d(upright, scores, iou_threshold)


def nms_rotated(dets, scores, iou_threshold, labels=None, clockwise=True):
    if labels is not None:  # As text NaN equals NaN, and adding 0 turns -0 into 0.
        labels = (labels + 0).astype(str)
    keep = nms3d(with_heights(dets, clockwise), scores, iou_threshold, labels=labels)
    return np.hstack([dets, scores[:, None]])[keep], keep


def nms_rotated_grad(grad, dets, scores, **rest):
    grad_dets, grad_scores = np.zeros_like(dets), np.zeros_like(scores)
    for row, box in zip(grad, nms_rotated(dets, scores, **rest)[1], strict=True):
        grad_dets[box], grad_scores[box] = row[:5], row[5]
    return grad_dets, grad_scores
