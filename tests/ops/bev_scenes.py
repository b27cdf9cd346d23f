"""Inputs of the bird's-eye poolings, at any size."""

import math

import numpy as np

from ms_ops import samples


def quarters(shape, dtype):
    """Their sums, and those of their products, are exact in any order."""
    return samples.cast(np.random.default_rng(1).integers(-8, 9, shape) / 4, dtype)


def rows(count, channels, grid, dtype="float32", crowded=0.0):
    """`grid` is B, D, H and W. Some rows are off it, and a `crowded` share in its last cell."""
    rng, sides = np.random.default_rng(0), np.array(grid)[[2, 3, 1, 0]]
    coords = rng.integers(0, sides, (count, 4), np.int32)
    coords[rng.random(count) < crowded] = sides - 1
    coords[::17, 1] = sides[1]
    return {
        "feats": quarters((count, channels), dtype),
        "coords": coords,
        **dict(zip("BDHW", grid)),
    }


def points(count, depth, shape, dtype="float32", crowded=0.0):
    """Sorted by cell, with an interval for each. A `crowded` share has the last of each rank."""
    rng, pixels = np.random.default_rng(0), (*depth[:2], *depth[3:])
    sizes = np.array([math.prod(depth), math.prod(pixels), math.prod(shape[:4])])
    ranks = rng.integers(0, sizes, (count, 3), np.int32)
    ranks = np.where(rng.random(ranks.shape) < crowded, sizes - 1, ranks).astype(np.int32)
    ranks = ranks[np.argsort(ranks[:, 2], kind="stable")].T.copy()
    _, starts, lengths = np.unique(ranks[2], return_index=True, return_counts=True)
    return {
        "depth": quarters(depth, dtype),
        "feat": quarters((*pixels, shape[4]), dtype),
        **dict(zip(("ranks_depth", "ranks_feat", "ranks_bev"), ranks)),
        "bev_feat_shape": shape,
        "interval_starts": starts.astype(np.int32),
        "interval_lengths": lengths.astype(np.int32),
    }


def disordered(args, *more):
    """With the intervals shuffled, a tenth of them gone, and `more` as starts and lengths."""
    intervals = np.c_[args["interval_starts"], args["interval_lengths"]]
    kept = np.random.default_rng(0).permutation(intervals)[len(intervals) // 10 :]
    starts, lengths = np.vstack([kept, *more]).T.copy()
    return {**args, "interval_starts": starts, "interval_lengths": lengths}
