import numpy as np
import pytest

import ms_ops
from tests.ops.box_scenes import every_backend, every_layout, floats, points_around, scan, street
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on


@every_backend
def test_yaw_turns_the_box_counter_clockwise(target):
    """The footprint and the first point are from mmdetection3d#410."""
    points = [[1, 1, 1], [1, -1, 1], [-1, -1, 1.5], [-1, 1, 1], [1, 1, -0.5], [1.6, 1.6, 1]]
    args = {"points": floats([points]), "boxes": floats([[[0, 0, 0, 4, 1, 2, 0.7853982]]])}
    with on(target):
        (first,) = assert_matches_oracle("points_in_boxes_part", args)
    assert first.tolist() == [[0, -1, 0, -1, -1, -1]]


@every_backend
@pytest.mark.parametrize(("z_origin", "z"), [("bottom", 0), ("center", 1)])
def test_only_the_z_faces_are_inside(z_origin, z, target):
    points = [[2, 0, 1], [-2, 0, 1], [0, 1, 1], [0, -1, 1], [0, 0, 0], [0, 0, 2], [0, 0, np.nan]]
    args = {"points": floats([points]), "boxes": floats([[[0, 0, z, 4, 2, 2, 0]]])}
    with on(target):
        (inside,) = assert_matches_oracle("points_in_boxes_all", {**args, "z_origin": z_origin})
    assert inside.ravel().tolist() == [0, 0, 0, 0, 1, 1, 0]


@pytest.mark.parametrize(("name", "agreeing"), [("kitti", 6), ("nuscenes", 61)])
def test_published_counts(name, agreeing):
    points, boxes, counts = scan(name)
    args = {"points": points[None], "boxes": boxes[None]}
    with on("cpu"):
        (inside,) = assert_matches_oracle("points_in_boxes_all", args)
        assert_matches_oracle("points_in_boxes_part", args)
    assert np.sum(inside[0].sum(axis=0) == counts) == agreeing


@every_layout
@pytest.mark.parametrize(("dtype", "z_origin"), [("float32", "bottom"), ("float64", "center")])
def test_any_layout_matches_the_oracle(layout, dtype, z_origin):
    rng = np.random.default_rng(0)
    boxes = floats(layout(rng, 130))
    points = points_around(rng, boxes, 2100).astype(dtype)
    args = {"points": points[None], "boxes": boxes[None], "z_origin": z_origin}
    with on("cpu"):
        assert assert_matches_oracle("points_in_boxes_all", args)[0].any()
        assert_matches_oracle("points_in_boxes_part", args)


def test_more_boxes_than_int16_counts():
    places = np.random.default_rng(0).permutation(40_000)
    boxes = np.tile(floats([0, 0, 0, 2, 1, 1, 0.3]), (40_000, 1))
    boxes[:, 0], boxes[:, 1] = places % 200 * 3, places // 200 * 3
    with on("cpu"):
        first = ms_ops.points_in_boxes_part(boxes[None, :, :3], boxes[None])
    assert np.array_equal(first[0], np.arange(40_000))


def test_large_outputs_agree_with_each_other_at_any_thread_count():
    rng = np.random.default_rng(0)
    boxes = floats(street(rng, 61))
    args = {
        "points": points_around(rng, boxes, 60_002).reshape(2, -1, 3),
        "boxes": np.stack([boxes, boxes[::-1]]),
    }
    with on("cpu"):
        inside, first = ms_ops.points_in_boxes_all(**args), ms_ops.points_in_boxes_part(**args)
        assert_same_at_any_thread_count("points_in_boxes_part", args)
        assert_same_at_any_thread_count("points_in_boxes_all", args)
    assert np.array_equal(first, np.where(inside.any(axis=-1), inside.argmax(axis=-1), -1))


def test_batches_must_agree():
    with pytest.raises(ValueError, match=r"points_in_boxes_part: boxes must .* got \(1, 4, 7\)"):
        ms_ops.points_in_boxes_part(np.ones((2, 5, 3)), np.ones((1, 4, 7)))
