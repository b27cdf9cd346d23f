import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ms_ops import ball_query
from tests.ops import clouds
from tests.ops.clouds import both_precisions, cloud, every_kind, on_a_line
from tests.ops.dense_support import every_code_path
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, expected, on

NAN, INF = np.nan, np.inf


def arguments(*values):
    return dict(zip(("min_radius", "max_radius", "sample_num", "xyz", "center_xyz"), values))


@every_code_path
@pytest.mark.parametrize(
    ("radii", "positions", "center", "row"),
    [
        pytest.param((0, 5), [9, 4, 3, 0], 0, [1, 2], id="first_not_nearest"),
        pytest.param((0, 5), [9, 4, 7, 1], 0, [1, 3, 1, 1], id="padded_with_first_hit"),
        pytest.param((1, 2), [2, 0.5, 1, -2], 0, [2, 2], id="inner_radius_in_outer_out"),
        pytest.param((1, 2), [0.5, 0, 1.5], 0, [1, 2], id="centre_itself_is_a_hit"),
        pytest.param((0, 1e-30), [1, 0], 0, [1, 1], id="centre_is_a_hit_at_any_radius"),
        pytest.param((0, 0.1), [0.1, 0.09], 0, [1, 1], id="radius_rounds_as_the_points_do"),
        pytest.param((0, INF), [NAN, INF, 1e18], 0, [2, 2], id="only_finite_points"),
        pytest.param((0, INF), [1, INF], INF, [0, 0], id="centre_not_finite"),
    ],
)
def test_worked_case(target, radii, positions, center, row):
    args = arguments(*radii, len(row), on_a_line(*positions), on_a_line(center))
    assert expected("ball_query", args)[0].tolist() == [[row]]
    with on(target):
        assert ball_query(**args).tolist() == [[row]]


@every_code_path
def test_an_empty_ball_holds_zeros_and_no_filler_index(target):
    """The kind of input behind yanx27/Pointnet_Pointnet2_pytorch#292, where N leaked out."""
    points = [
        [5, 5, 5],
        [0.3, 0, 0],
        [3, 0, 0],
        [0, 0.2, 0],
        [3.1, 0.1, 0],
        [3, 0, 0.2],
        [2.9, 0, 0],
    ]
    centers = [[0, 0, 0], [20, 20, 20], [3, 0, 0.05]]
    with on(target):
        found = ball_query(0.0, 0.5, 3, np.float32([points]), np.float32([centers]))
    assert found.tolist() == [[[1, 3, 1], [0, 0, 0], [2, 4, 5]]]


@every_code_path
@settings(max_examples=15)
@given(
    points=clouds.small_clouds(),
    centers=clouds.small_clouds(6),
    radii=st.sampled_from([(0, 1), (1, 2), (0.5, INF)]),
    slots=st.integers(1, 12),
)
def test_more_slots_only_extend_the_rows(target, points, centers, radii, slots):
    with on(target):
        (rows,) = assert_matches_oracle("ball_query", arguments(*radii, slots, points, centers))
        longer = ball_query(*radii, slots + 9, points, centers)
    np.testing.assert_array_equal(longer[..., :slots], rows)


@both_precisions
@every_kind
def test_a_large_or_degenerate_cloud_gives_the_hits_of_the_plain_loop(kind, dtype):
    points = cloud(kind, 1, 2500, dtype)
    with on("cpu"):
        for ball in ((0, 0.25, 9), (0.75, 1, 40), (0, INF, 700)):
            assert_matches_oracle("ball_query", arguments(*ball, points, points[:, ::9]))


def test_hits_are_collected_over_a_cloud_of_megabytes():
    points = cloud("cube", 1, 180_000)
    with on("cpu"):
        assert_matches_oracle("ball_query", arguments(0, 0.1, 90, points, points[:, :40]))


def test_a_real_scan_gives_the_hits_of_the_plain_loop():
    points = clouds.kitti_scan()
    with on("cpu"):
        assert_matches_oracle("ball_query", arguments(0, 0.8, 32, points, points[:, ::20]))


@pytest.mark.parametrize("batch", [1, 3, 9])
def test_the_thread_count_changes_nothing(batch):
    args = arguments(0, 0.3, 16, cloud("lattice", batch, 9000), cloud("not_finite", batch, 900))
    with on("cpu"):
        assert_same_at_any_thread_count("ball_query", args)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"min_radius": 1}, ValueError, "min_radius must be below max_radius, got 1.0 and 1.0"),
        ({"min_radius": -1}, ValueError, "min_radius must be from 0"),
        ({"max_radius": NAN}, ValueError, "max_radius must be from 0 to inf, got nan"),
        ({"max_radius": None}, TypeError, "max_radius must be a number"),
        ({"sample_num": np.ones((9, 3))}, TypeError, r"sample_num takes .* shape \(9, 3\)"),
        ({"sample_num": -1}, ValueError, "sample_num must be from 0"),
        ({"center_xyz": np.zeros((2, 1, 3))}, ValueError, "center_xyz .* with B = 1 as in xyz"),
        ({"xyz_batch_cnt": np.int32([2])}, TypeError, "center_xyz_batch_cnt must be a Tensor"),
        ({"return_counts": "yes"}, TypeError, "return_counts must be True or False"),
    ],
)
def test_bad_arguments_are_refused_by_name(change, error, message):
    with pytest.raises(error, match=f"^ball_query: {message}"):
        ball_query(**{**arguments(0, 1, 2, on_a_line(0, 1), on_a_line(0)), **change})
