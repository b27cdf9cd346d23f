import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ms_ops import furthest_point_sample, furthest_point_sample_with_dist, samples
from tests.ops import clouds
from tests.ops.clouds import both_precisions, cloud, every_kind, on_a_line
from tests.ops.dense_support import every_code_path
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, expected, on

NAME, WITH_DIST = "furthest_point_sample", "furthest_point_sample_with_dist"
NAN, INF = np.nan, np.inf


def squared_distances(points):
    with np.errstate(all="ignore"):
        dx, dy, dz = np.moveaxis(np.square(points[:, :, None] - points[:, None]), -1, 0)
        return dx + dy + dz


@every_code_path
@pytest.mark.parametrize(
    ("positions", "picks"),
    [
        pytest.param([0, 1, 9, 5, 7], [0, 2, 3, 4, 1], id="furthest_from_every_earlier_pick"),
        pytest.param([0, 2, -2, 1, -1], [0, 1, 2, 3, 4], id="tie_keeps_lowest_index"),
        pytest.param([3, 5, 5, 3], [0, 1, 0, 0, 0], id="first_pick_repeats_after_duplicates"),
        pytest.param([NAN, 1, INF, 4, 2], [1, 3, 4, 1], id="starts_at_first_finite_point"),
        pytest.param([NAN, -INF], [0, 0, 0], id="no_finite_point"),
        pytest.param([0, 2e5, 3e5], [0, 2, 1], id="squares_past_1e10_still_rank"),
        pytest.param([0, 1, 1e30, 3e38], [0, 2, 3, 1], id="overflowing_squares_tie"),
    ],
)
def test_worked_case(target, positions, picks):
    points, count = on_a_line(*positions), len(picks)
    assert expected(NAME, {"points_xyz": points, "num_points": count})[0].tolist() == [picks]
    with on(target):
        assert furthest_point_sample(points, count).tolist() == [picks]
        assert furthest_point_sample_with_dist(squared_distances(points), count).tolist() == [picks]


@every_code_path
def test_a_matrix_is_read_by_rows_and_a_nan_off_the_diagonal_is_ignored(target):
    matrix = np.float32([[[0, 5, 1, 2], [9, 0, NAN, 0.5], [1, 9, 0, 9], [1, 9, 9, 0]]])
    with on(target):
        assert furthest_point_sample_with_dist(matrix, 4).tolist() == [[0, 1, 2, 3]]


@every_code_path
@settings(max_examples=15)
@given(points=clouds.small_clouds(), count=st.integers(1, 45))
def test_both_forms_agree_and_the_gaps_never_widen(target, points, count):
    with on(target):
        (picks,) = assert_matches_oracle(NAME, {"points_xyz": points, "num_points": count})
        matrix = squared_distances(points)
        np.testing.assert_array_equal(furthest_point_sample_with_dist(matrix, count), picks)
    gaps = [matrix[0, picks[0, :slot], picks[0, slot]].min() for slot in range(1, count)]
    if np.isfinite(points).all(-1).any():
        assert gaps == sorted(gaps, reverse=True)


@both_precisions
@every_kind
def test_a_large_or_degenerate_cloud_gives_the_picks_of_the_plain_loop(kind, dtype):
    with on("cpu"):
        for points, count in ((3000, 300), (3000, 31), (250, 260)):
            args = {"points_xyz": cloud(kind, 1, points, dtype), "num_points": count}
            assert_matches_oracle(NAME, args)


def test_a_cloud_of_megabytes_gives_the_picks_of_the_plain_loop():
    with on("cpu"):
        assert_matches_oracle(NAME, {"points_xyz": cloud("cube", 1, 140_000), "num_points": 40})


def test_a_real_scan_gives_the_picks_of_the_plain_loop():
    with on("cpu"):
        assert_matches_oracle(NAME, {"points_xyz": clouds.kitti_scan(), "num_points": 1024})


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize("count", [127, 128, 129])
def test_a_large_matrix_with_ties(count, dtype):
    matrix = samples.cast(squared_distances(cloud("lattice", 2, count)), dtype)
    with on("cpu"):
        assert_matches_oracle(WITH_DIST, {"points_dist": matrix, "num_points": count})


def test_the_thread_count_changes_nothing():
    points = cloud("lattice", 7, 400)
    with on("cpu"):
        assert_same_at_any_thread_count(NAME, {"points_xyz": points, "num_points": 300})
        args = {"points_dist": squared_distances(points), "num_points": 300}
        assert_same_at_any_thread_count(WITH_DIST, args)


@pytest.mark.parametrize(
    ("function", "shape", "count", "error", "message"),
    [
        (furthest_point_sample, (1, 5, 4), 2, ValueError, r"points_xyz must .*\[\.\.\., :3\]"),
        (furthest_point_sample, (5, 3), 2, ValueError, r"points_xyz must have shape \(B, N, 3\)"),
        (furthest_point_sample, (1, 0, 3), 2, ValueError, "cannot pick from zero points"),
        (furthest_point_sample, (1, 5, 3), -1, ValueError, "num_points must be from 0"),
        (furthest_point_sample, (1, 5, 3), 2.0, TypeError, "num_points must be an integer"),
        (furthest_point_sample_with_dist, (1, 5, 3), 2, ValueError, r".* shape \(B, N, N\)"),
    ],
)
def test_bad_arguments_are_refused_by_name(function, shape, count, error, message):
    with pytest.raises(error, match=f"^{function.__name__}: {message}"):
        function(np.zeros(shape, np.float32), count)
