import math

import numpy as np


def circle_nms(dets, thresh, post_max_size=83, *, real):
    def rank(row):
        score = dets[row, 2]
        return (1, 0, row) if math.isnan(score) else (0, -score, row)

    x, y = dets[:, 0].astype(real), dets[:, 1].astype(real)
    keep = []
    for row in sorted(range(len(dets)), key=rank):
        squares = (np.square(x[keep] - x[row]) + np.square(y[keep] - y[row])).tolist()
        if not any(square <= thresh and square < math.inf for square in squares):
            keep.append(row)
    return np.array(keep[:post_max_size], np.int64)
