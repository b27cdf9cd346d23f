"""Inputs that send the CPU's searches and gathers down their other paths."""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from tests.ops.dense_support import normal, run
from tests.support import assert_close, assert_matches_oracle, on

COUNT = 1500


def needles(yaws, wobble=0.0):
    def draw(rng):
        boxes = np.tile([0, 0, 0, 80, 0.05, 1, 0], (COUNT, 1))
        boxes[:, :2] = rng.uniform(0, 10, (COUNT, 2))
        boxes[:, 6] = rng.choice(yaws, COUNT) + rng.normal(0, wobble, COUNT)
        return boxes

    return draw


def copies(box, jitter):
    def draw(rng):
        boxes = box + rng.normal(size=(COUNT, 7)) * jitter
        # The same box, written with a quarter turn.
        boxes[::3, 3:7] = boxes[::3, [4, 3, 5, 6]] + [0, 0, 0, np.pi / 2]
        return boxes

    return draw


CAR = [10, 5, 0, 4, 2, 1, 0.3]
CROWDS = {
    "slanted": (needles([np.pi / 4]), (0, 0.1, 0.5)),
    "nearly_parallel": (needles([-2.0], 3e-4), (0, 0.4)),
    "two_headings": (needles([0.3, 1.2]), (0.02, 0.5)),
    "jittered": (copies(CAR, 0.12), (0.9, 0.95)),
    "concentric": (copies(CAR, [0, 0, 0, 0.3, 0.2, 0, 0.4]), (0.93, 0.97)),
    "squares": (copies([0, 0, 0, 2, 2, 1, 0], [0.03, 0.03, 0, 0.05, 0.05, 0, 1]), (0.95,)),
}
PLACES = {"here": (1, 0), "on_a_map": (1, 5e6), "huge": (1e140, 0), "tiny": (1e-60, 0)}


def every_iou(boxes):
    """Against too few boxes at a time for a crowd."""
    return np.triu(np.hstack([ms_ops.boxes_iou_bev(boxes, few) for few in np.split(boxes, 6)]), 1)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("crowd", CROWDS)
def test_the_index_of_a_crowd_misses_no_pair(crowd, place):
    (draw, thresholds), (scale, shift) = CROWDS[crowd], PLACES[place]
    boxes = draw(np.random.default_rng(0))
    boxes[:, :2] += shift
    boxes[:, :5] *= scale
    with on("cpu"):
        ious = every_iou(boxes)
        np.testing.assert_array_equal(np.triu(ms_ops.boxes_iou_bev(boxes, boxes), 1), ious)
        for threshold in thresholds:
            mask = ms_ops.nms3d_mask(boxes, threshold)[:, :COUNT]
            np.testing.assert_array_equal(mask == 0, ious > threshold)
            kept = np.ones(COUNT, bool)
            for box in range(COUNT):
                kept &= ~(kept[box] & (ious[box] > threshold))
            assert 50 < kept.sum() < COUNT
            found = ms_ops.nms3d(boxes, -np.arange(COUNT, dtype=float), threshold)
            np.testing.assert_array_equal(found, np.flatnonzero(kept))


@pytest.mark.parametrize("k", [3, 16, 70])
def test_repeated_queries_all_get_their_neighbours(k):
    points, queries = normal((1, 300, 3)), normal((1, 1003, 3), seed=1)
    queries[0, ::2] = 0
    queries[0, 1:200:2] = queries[0, 1]
    with on("cpu"):
        assert_matches_oracle("knn", {"k": k, "xyz": points, "center_xyz": queries})


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("channels", "dtype"), [(5, "float16"), (7, "float32"), (17, "float32")])
def test_a_large_image_gives_what_its_channels_do_alone(channels, dtype, channels_last):
    """It takes narrower tiles than a small one, and its threads share them."""
    axis = -1 if channels_last else 1
    image = np.moveaxis(normal((2, channels, 370, 370), dtype), 1, axis)
    grid = np.random.default_rng(0).uniform(-1.1, 1.1, (2, 1, 40_003, 2)).astype(np.float32)
    grad = np.moveaxis(normal((2, channels, 1, 40_003), dtype, 1), 1, axis)

    def results(image, grad):
        image, grad = image.copy(), grad.copy()
        args = {"input": image, "grid": grid, "channels_last": channels_last}
        return [*run("cpu", "grid_sample", args), *run("cpu", "grid_sample", args, grad)]

    alone = list(
        zip(*map(results, np.split(image, channels, axis), np.split(grad, channels, axis)))
    )
    wanted = np.concatenate(alone[0], axis), np.concatenate(alone[1], axis), sum(alone[2])
    assert_close(results(image, grad), list(map(samples.widen, wanted)), 1e-5)
