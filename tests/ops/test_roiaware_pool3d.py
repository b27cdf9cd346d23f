import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from tests.ops.box_scenes import every_backend, every_layout, floats, piled_up, points_around, scan
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on

# The box is turned a quarter, so its first voxel is the one at y < 0.
WORKED = {
    "rois": floats([[0, 0, 0, 6, 2, 2, np.pi / 2]]),
    "pts": floats([[0, 2, 1], [0, -2, 1], [2, 0, 1], [0, 2.5, 0], [0, 1.5, 2], [0, 2, 1]]),
    "pts_feature": floats([[1, 5], [-3, -4], [99, 99], [2, 5], [6, 2], [99, 99]]),
    "out_size": (3, 1, 1),
    "max_pts_per_voxel": 4,
}


def gradient(args, grad):
    return samples.run(ms_ops.roiaware_pool3d, args, "arrays", grad, ("pts_feature",))[0]


@every_backend
def test_max_takes_the_first_points_and_breaks_ties_low(target):
    with on(target):
        pooled, argmax, lists = assert_matches_oracle(
            "roiaware_pool3d", {**WORKED, "return_indices": True}
        )
        grad = gradient(WORKED, np.ones_like(pooled))
    assert pooled.reshape(3, 2).tolist() == [[-3, -4], [0, 0], [6, 5]]
    assert argmax.reshape(3, 2).tolist() == [[1, 1], [-1, -1], [4, 0]]
    assert lists.reshape(3, 4).tolist() == [[1, 1, 0, 0], [0, 0, 0, 0], [3, 0, 3, 4]]
    assert grad.tolist() == [[0, 1], [1, 1], [0, 0], [0, 0], [1, 0], [0, 0]]


@every_backend
def test_avg_divides_by_the_points_that_count(target):
    with on(target):
        (pooled,) = assert_matches_oracle("roiaware_pool3d", {**WORKED, "mode": "avg"})
    np.testing.assert_allclose(pooled.reshape(3, 2), [[-3, -4], [0, 0], [3, 4]], rtol=1e-6)


def scene(layout, seed, boxes, points, channels):
    rng = np.random.default_rng(seed)
    rois = floats(layout(rng, boxes))
    features = floats(rng.normal(size=(points, channels)))
    return {"rois": rois, "pts": points_around(rng, rois, points), "pts_feature": features}


@every_backend
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32), channels=st.integers(1, 13), slots=st.integers(2, 9))
def test_the_gradient_of_avg_is_its_adjoint(target, seed, channels, slots):
    args = scene(piled_up, seed, 3, 40, channels)
    args.update(out_size=2, max_pts_per_voxel=slots, mode="avg")
    with on(target):
        pooled = ms_ops.roiaware_pool3d(**args)
        grad = samples.draw_grad(pooled)
        back = gradient(args, grad)
    assert np.sum(pooled * grad) == pytest.approx(np.sum(args["pts_feature"] * back), abs=1e-4)


@every_layout
@pytest.mark.parametrize("mode", ["max", "avg"])
def test_any_layout_matches_the_oracle(layout, mode):
    args = scene(layout, 0, 50, 400, 13)
    args.update(out_size=(3, 1, 2), max_pts_per_voxel=9, mode=mode, return_indices=True)
    with on("cpu"):
        assert assert_matches_oracle("roiaware_pool3d", args)[0].any()


def test_more_voxels_along_an_axis_than_a_byte_counts():
    with on("cpu"):
        assert_matches_oracle("roiaware_pool3d", {**WORKED, "out_size": (1000, 3, 1)})


def test_outputs_too_large_for_the_cache_match_the_oracle():
    args = {**WORKED, "pts_feature": np.tile(WORKED["pts_feature"], 3)[:, :5], "out_size": 87}
    args.update(max_pts_per_voxel=5, return_indices=True)
    with on("cpu"):
        assert_matches_oracle("roiaware_pool3d", args)


def test_kitti_gives_the_published_counts():
    points, boxes, counts = scan("kitti")
    args = {"rois": boxes, "pts": points, "pts_feature": points, "out_size": 4}
    args.update(max_pts_per_voxel=2048, return_indices=True)
    with on("cpu"):
        lists = assert_matches_oracle("roiaware_pool3d", args)[2]
    assert lists[..., 0].sum(axis=(1, 2, 3)).tolist() == counts.tolist()


@pytest.mark.parametrize(
    ("mode", "dtype"), [("max", "float32"), ("avg", "float32"), ("avg", "float16")]
)
def test_same_at_any_thread_count(mode, dtype):
    args = scene(piled_up, 0, 40, 2000, 101)
    args.update(
        pts_feature=args["pts_feature"].astype(dtype), out_size=5, mode=mode, return_indices=True
    )
    with on("cpu"):
        assert_same_at_any_thread_count("roiaware_pool3d", args)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"out_size": 0}, ValueError, "out_size must be from 1"),
        ({"out_size": (2, 2)}, ValueError, "out_size must be one integer or three"),
        ({"out_size": 2.5}, TypeError, "out_size must be an integer"),
        ({"max_pts_per_voxel": 0}, ValueError, "max_pts_per_voxel must be from 1"),
        ({"mode": "sum"}, ValueError, "mode must be one of 'max', 'avg', got 'sum'"),
        ({"mode": 2}, ValueError, "mode must be one of 'max', 'avg', got 2"),
        ({"z_origin": "top"}, ValueError, "z_origin must be one of 'bottom', 'center'"),
        ({"pts_feature": np.ones((5, 2))}, ValueError, r"pts_feature must have .* got \(5, 2\)"),
    ],
)
def test_bad_arguments(changes, error, message):
    with pytest.raises(error, match=f"roiaware_pool3d: {message}"):
        ms_ops.roiaware_pool3d(**{**WORKED, **changes})
