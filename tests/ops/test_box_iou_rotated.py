import numpy as np
import pytest

import ms_ops
from ms_ops.specs._boxes import five_columns
from tests.ops.box_scenes import every_backend, every_layout, floats, street
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on


@every_backend
def test_iof_divides_by_the_first_box(target):
    boxes = floats([[0, 0, 4, 2, 0], [2, 0, 2, 1, 0], [0, 0, 0, 2, 0]])
    with on(target):
        found = ms_ops.box_iou_rotated(boxes, boxes, "iof")
    np.testing.assert_allclose(found, [[1, 1 / 8, 0], [1 / 2, 1, 0], [0, 0, 0]], atol=1e-6)


@every_backend
def test_clockwise_turns_from_x_towards_y(target):
    bar, spots = floats([[0, 0, 8, 1, np.pi / 4]]), floats([[2, y, 0.5, 0.5, 0] for y in (2, -2)])
    with on(target):
        found = [ms_ops.box_iou_rotated(spots, bar, "iof", False, way) for way in (True, False)]
    np.testing.assert_allclose(np.hstack(found), np.eye(2), atol=1e-5)


@every_layout
def test_five_columns_give_the_bits_of_seven(layout):
    boxes = floats(layout(np.random.default_rng(0), 200))
    for clockwise in (True, False):
        flat = floats(five_columns(boxes, clockwise))
        for aligned in (False, True):
            np.testing.assert_array_equal(
                ms_ops.box_iou_rotated(flat, flat[::-1], "iou", aligned, clockwise),
                ms_ops.boxes_iou_bev(boxes, boxes[::-1], aligned=aligned),
            )


def test_iof_of_a_small_box_on_a_large_ones_edge():
    rng = np.random.default_rng(0)
    large = floats(rng.uniform((-9, -9, 500, 500, -3), (9, 9, 999, 999, 3), (50, 5)))
    small = floats(rng.uniform((0, 0, 0.1, 0.1, -3), (0, 0, 1, 1, 3), (50, 5)))
    small[:, :2] = (
        large[:, :2] + large[:, 2:3] / 2 * np.c_[np.cos(large[:, 4]), np.sin(large[:, 4])]
    )
    args = {"bboxes1": small, "bboxes2": large, "mode": "iof", "aligned": True}
    np.testing.assert_allclose(assert_matches_oracle("box_iou_rotated", args)[0], 0.5, atol=0.01)


def test_aligned_pairs_need_no_matrix():
    """The matrix of these would take 360 GB."""
    boxes = np.tile(floats([1, 2, 4, 2, 0.5]), (300_000, 1))
    np.testing.assert_allclose(ms_ops.box_iou_rotated(boxes, boxes, aligned=True), 1, atol=1e-6)


def test_same_at_any_thread_count():
    boxes = floats(five_columns(street(np.random.default_rng(0), 9000)))
    args = {"bboxes1": boxes[:300], "bboxes2": boxes, "mode": "iof"}
    assert_same_at_any_thread_count("box_iou_rotated", args)


@pytest.mark.parametrize(
    ("shape", "args", "error", "message"),
    [
        ((2, 5), {"mode": "giou"}, ValueError, "mode must be one of 'iou', 'iof', got 'giou'"),
        ((2, 5), {"clockwise": "no"}, TypeError, "clockwise must be True or False"),
        ((3, 5), {"aligned": True}, ValueError, "bboxes2 must have shape .* M = 2 as in bboxes1"),
        ((2, 7), {}, ValueError, r"bboxes2 must have shape .*\[\.\.\., \[0, 1, 3, 4, 6\]\]"),
    ],
)
def test_bad_arguments(shape, args, error, message):
    with pytest.raises(error, match=f"box_iou_rotated: {message}"):
        ms_ops.box_iou_rotated(np.ones((2, 5)), np.ones(shape), **args)
