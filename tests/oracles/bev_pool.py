import numpy as np


def _rows_on_the_grid(coords, B, D, H, W):
    for row, (h, w, d, b) in enumerate(coords.tolist()):
        if 0 <= b < B and 0 <= d < D and 0 <= h < H and 0 <= w < W:
            yield row, np.s_[b, :, d, h, w]


def bev_pool(feats, coords, B, D, H, W):
    pooled = np.zeros((B, feats.shape[1], D, H, W))
    for row, cell in _rows_on_the_grid(coords, B, D, H, W):
        pooled[cell] += feats[row]
    return pooled


def bev_pool_grad(grad, feats, coords, B, D, H, W):
    result = np.zeros(feats.shape)
    for row, cell in _rows_on_the_grid(coords, B, D, H, W):
        result[row] = grad[cell]
    return result


def _terms(
    feat, ranks_depth, ranks_feat, ranks_bev, bev_feat_shape, interval_starts, interval_lengths
):
    pixels, cells = list(np.ndindex(feat.shape[:4])), list(np.ndindex(*bev_feat_shape[:4]))
    for start, length in zip(interval_starts.tolist(), interval_lengths.tolist()):
        for point in range(start, start + length):
            b, z, y, x = cells[ranks_bev[start]]
            yield ranks_depth[point], pixels[ranks_feat[point]], np.s_[b, :, z, y, x]


def bev_pool_v2(depth, feat, **rest):
    B, Z, Y, X, C = rest["bev_feat_shape"]
    pooled = np.zeros((B, C, Z, Y, X))
    for weight, pixel, cell in _terms(feat, **rest):
        pooled[cell] += depth.flat[weight] * feat[pixel]
    return pooled


def bev_pool_v2_grad(grad, depth, feat, **rest):
    to_depth, to_feat = np.zeros(depth.shape), np.zeros(feat.shape)
    for weight, pixel, cell in _terms(feat, **rest):
        to_depth.flat[weight] += np.sum(grad[cell] * feat[pixel])
        to_feat[pixel] += depth.flat[weight] * grad[cell]
    return to_depth, to_feat
