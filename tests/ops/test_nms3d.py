import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops.specs._boxes import decisive_proposals
from tests.ops.box_scenes import every_backend, every_layout, floats, street, upright
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on

CHAIN = upright(*[(x, 0, 4, 2, 0) for x in (0, 1, 2)])  # IoU 3/5 with a neighbour, else 1/3.

# Where an id names a report, the case is of that report's kind, and the answer is from greedy
# suppression over exact IoUs. The others are worked on paper.
CASES = {
    "a_suppressed_box_suppresses_nothing": (CHAIN, [3, 2, 1], 0.5, [0, 2]),
    "nan_ranks_after_minus_infinity": (CHAIN, [np.nan, -np.inf, np.nan], 0.5, [1]),
    "zeros_tie": (CHAIN, [-0.0, 0.0, -1], 0.5, [0, 2]),
    "exactly_the_threshold_survives": (
        upright((0, 0, 4, 2, 0), (1, 0, 2, 2, 0)),
        [1, 2],
        0.5,
        [1, 0],
    ),
    "mmcv#1239_threshold_0": (
        upright(
            (0, 0, 4, 2, 0.3),
            (10, 0, 4, 2, 1),
            (2.5, 1, 4, 2, -0.4),
            (0, 10, 4, 2, 2),
            (10.5, 0.5, 4, 2, 1.2),
            (-1, 2.3, 4, 2, 0.3),
        ),
        [0.9, 0.5, 0.8, 0.7, 0.6, 0.4],
        0.0,
        [0, 3, 4, 5],
    ),
    "torchvision#2157_equal_scores": (
        upright(
            (0.51485, 0.2696, 0.2769, 0.3582, 0),
            (0.51395, 0.2706, 0.2791, 0.3614, 0),
            (0.51425, 0.2714, 0.2779, 0.3596, 0),
        ),
        [1, 1, 1],
        0.2,
        [0],
    ),
    "torchvision#3371_float16_areas_overflow": (
        upright(
            (500, 400, 420, 380, 0),
            (504, 398, 416, 384, 0),
            (496, 404, 424, 376, 0),
            (1500, 400, 420, 380, 0),
        ).astype(np.float16),
        [0.8, 0.9, 0.7, 0.6],
        0.2,
        [1, 3],
    ),
}


@every_backend
@pytest.mark.parametrize("case", CASES)
def test_known_survivors(case, target):
    boxes, scores, threshold, survivors = CASES[case]
    args = {"boxes": boxes, "scores": np.array(scores, boxes.dtype), "iou_threshold": threshold}
    with on(target):
        (keep,) = assert_matches_oracle("nms3d", args)
    assert keep.dtype == np.int64 and keep.tolist() == survivors


@every_backend
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32), threshold=st.sampled_from([0.0, 0.1, 0.5, 0.7]))
def test_it_is_idempotent_and_equals_its_two_stages(target, seed, threshold):
    boxes = floats(decisive_proposals(np.random.default_rng(seed), 12, threshold))
    scores = -np.arange(12, dtype=np.float32)
    with on(target):
        keep = ms_ops.nms3d(boxes, scores, threshold)
        again = ms_ops.nms3d(boxes[keep], scores[keep], threshold)
        staged, count = ms_ops.gather_nms3d_mask(ms_ops.nms3d_mask(boxes, threshold))
    assert again.tolist() == list(range(len(keep)))
    assert staged[: count[0]].tolist() == keep.tolist()


@every_layout
def test_any_layout_matches_the_oracle(layout):
    rng = np.random.default_rng(0)
    args = {"boxes": floats(layout(rng, 100)), "scores": floats(rng.random(100))}
    with on("cpu"):
        assert_matches_oracle("nms3d", {**args, "iou_threshold": 0.45})


@every_layout
def test_bounds_groups_and_early_stops_lose_nothing(layout):
    """Against the plain loop over all IoUs, which no bound from a threshold has touched."""
    rng = np.random.default_rng(1)
    boxes, scores = floats(layout(rng, 1300)), floats(rng.integers(500, size=1300))
    labels = rng.choice([-5, 0, 2**40], 1300, p=[0.05, 0.9, 0.05])
    with on("cpu"):
        iou = ms_ops.boxes_iou_bev(boxes.astype(float), boxes)
        for threshold, own_labels in [(0, None), (0.2, labels), (0.4, None), (0.8, None)]:
            alive, survivors = np.ones(1300, bool), []
            for box in np.argsort(-scores, kind="stable"):
                if alive[box]:
                    survivors.append(box)
                    rivals = True if own_labels is None else labels == labels[box]
                    alive &= ~(rivals & (iou[box] > threshold))
            for limit in (None, 3, 30):
                keep = ms_ops.nms3d(boxes, scores, threshold, labels=own_labels, max_output=limit)
                assert keep.tolist() == survivors[:limit]


@pytest.mark.parametrize("threshold", [0.34, 0.5, 0.8, 0.99])
def test_the_farthest_box_that_is_above_the_threshold_is_found(threshold):
    """A box at one end of a longer one has the largest offset and area ratio that an IoU allows."""
    for length, survivors in ((threshold * 1.00001, [0]), (threshold * 0.99999, [0, 1])):
        boxes = upright((0, 0, 1, 1, 0), ((1 - length) / 2, 0, length, 1, 0))
        with on("cpu"):
            assert ms_ops.nms3d(boxes, floats([2, 1]), threshold).tolist() == survivors


def test_more_boxes_than_int16_counts():
    places = np.random.default_rng(0).permutation(70_000)
    boxes = np.tile(upright((0, 0, 2, 1, 0.3)), (70_000, 1))
    boxes[:, 0], boxes[:, 1] = places // 2 % 200 * 3 + places % 2 * 0.1, places // 400 * 3
    with on("cpu"):
        keep = ms_ops.nms3d(boxes, floats(-places), 0.5)
    assert np.array_equal(places[keep], np.arange(0, 70_000, 2))


@pytest.mark.parametrize("count", [511, 512, 513, 1024, 1025])
def test_boxes_that_are_apart_come_back_by_score_and_then_by_index(count):
    boxes = floats(upright(*[(3 * x, 0, 2, 1, 0.3) for x in range(count)]))
    scores = floats(np.random.default_rng(0).integers(-20, 20, count) / 7)
    with on("cpu"):
        keep = ms_ops.nms3d(boxes, scores, 0.1)
    np.testing.assert_array_equal(keep, np.argsort(-scores, kind="stable"))


def test_same_at_any_thread_count():
    rng = np.random.default_rng(0)
    args = {"boxes": floats(street(rng, 6000)), "scores": rng.random(6000), "iou_threshold": 0.7}
    batch = {"boxes": args["boxes"].reshape(3, -1, 7), "scores": args["scores"].reshape(3, -1)}
    with on("cpu"):
        assert_same_at_any_thread_count("nms3d", args)
        assert_same_at_any_thread_count("nms3d", {**args, "labels": rng.integers(40, size=6000)})
        assert_same_at_any_thread_count("nms3d_padded", {**args, **batch, "max_output": 900})


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"iou_threshold": 1.5}, ValueError, "iou_threshold must be from 0 to 1, got 1.5"),
        ({"iou_threshold": np.nan}, ValueError, "iou_threshold must be from 0 to 1, got nan"),
        ({"iou_threshold": "0.5"}, TypeError, "iou_threshold must be a number"),
        ({"max_output": -1}, ValueError, "max_output must be from 0"),
        ({"max_output": 2.0}, TypeError, "max_output must be an integer"),
        ({"scores": np.ones(2)}, ValueError, r"scores must have shape .* got \(2,\)"),
        ({"labels": np.ones(3)}, TypeError, "labels must be int32 or int64, got float64"),
    ],
)
def test_bad_arguments(changes, error, message):
    with pytest.raises(error, match=f"nms3d: {message}"):
        ms_ops.nms3d(**{"boxes": CHAIN, "scores": np.ones(3), "iou_threshold": 0.5, **changes})
