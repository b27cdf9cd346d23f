import numpy as np
import pytest

import ms_ops
from tests.ops.box_scenes import every_backend, every_layout, floats, points_around, scan, upright
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on


@every_backend
def test_few_points_cycle_many_are_cut_and_none_give_zeros(target):
    args = {
        "points": floats([[[x, 0, 0.5] for x in (11, 1, 9, 0, -1, 0.5)]]),
        "point_features": floats([[[10], [20], [30], [40], [50], [60]]]),
        "boxes3d": upright(*[(x, 0, 4, 2, 0) for x in (10, 0, 20)])[None],
        "num_sampled_points": 3,
    }
    with on(target):
        pooled, empty_flag = assert_matches_oracle("roipoint_pool3d", args)
    assert pooled[0, :, :, 0].tolist() == [[11, 9, 11], [1, 0, -1], [0, 0, 0]]
    assert pooled[0, :, :, 3].tolist() == [[10, 30, 10], [20, 40, 50], [0, 0, 0]]
    assert empty_flag.tolist() == [[0, 0, 1]]


@every_layout
def test_any_layout_matches_the_oracle(layout):
    rng = np.random.default_rng(0)
    boxes = floats(layout(rng, 70))
    args = {
        "points": points_around(rng, boxes, 1000)[None],
        "point_features": floats(rng.normal(size=(1, 1000, 2))),
        "boxes3d": boxes[None],
        "num_sampled_points": 21,
    }
    with on("cpu"):
        assert_matches_oracle("roipoint_pool3d", args)


def test_a_real_scan_at_any_thread_count():
    points, boxes, _ = scan("nuscenes")
    args = {"points": points[None], "point_features": points[None, :, ::-1], "boxes3d": boxes[None]}
    with on("cpu"):
        assert_matches_oracle("roipoint_pool3d", args)
        assert_same_at_any_thread_count("roipoint_pool3d", args)


def test_bad_arguments():
    points, boxes = np.ones((1, 5, 3)), np.ones((1, 2, 7))
    with pytest.raises(ValueError, match="roipoint_pool3d: num_sampled_points must be from 1"):
        ms_ops.roipoint_pool3d(points, points, boxes, 0)
    with pytest.raises(
        ValueError, match=r"roipoint_pool3d: point_features must .* got \(1, 4, 3\)"
    ):
        ms_ops.roipoint_pool3d(points, points[:, :4], boxes)
