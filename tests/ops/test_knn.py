import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ms_ops import knn, three_nn
from tests.ops import clouds
from tests.ops.clouds import both_precisions, cloud, every_kind, on_a_line
from tests.ops.dense_support import every_code_path
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, expected, on

NAN, INF = np.nan, np.inf


@every_code_path
@pytest.mark.parametrize(
    ("positions", "center", "indices", "distances"),
    [
        pytest.param([9, 4, -2, 1], 0, [3, 2, 1], [1, 2, 4], id="nearest_first"),
        pytest.param([2, 1, -2, -1, 2], 0, [1, 3, 0], [1, 1, 2], id="tie_keeps_lowest_index"),
        pytest.param([5, 2], 0, [1, 0, 0], [2, 5, INF], id="spare_slot_comes_last"),
        pytest.param([NAN, INF, 3], 0, [2, 0, 0], [3, INF, INF], id="only_finite_points"),
        pytest.param([1, INF, 2], INF, [0, 0, 0], [INF] * 3, id="centre_not_finite"),
        pytest.param([NAN, 3e38, 1e30, 1], 0, [3, 1, 2], [1, INF, INF], id="overflow_ranks_last"),
        pytest.param([2**19, 2**18, 1], 0, [2, 1, 0], [1, 2**18, 2**19], id="squares_past_1e10"),
    ],
)
def test_worked_case(target, positions, center, indices, distances):
    args = {"target": on_a_line(center), "source": on_a_line(*positions)}
    wanted = [[[distances]], [[indices]]]
    assert [result.tolist() for result in expected("three_nn", args)] == wanted
    with on(target):
        assert [result.tolist() for result in three_nn(**args)] == wanted
        assert knn(3, args["source"], args["target"])[0, :, 0].tolist() == indices


@every_code_path
def test_without_centres_each_point_is_one_in_either_layout(target):
    points, wanted = on_a_line(0, 10, 1, 12), [[[0, 1, 2, 3], [2, 3, 0, 1]]]
    with on(target):
        assert knn(2, points).tolist() == wanted
        assert knn(2, points.swapaxes(1, 2), transposed=True).tolist() == wanted


@every_code_path
@settings(max_examples=15)
@given(points=clouds.small_clouds(), centers=clouds.small_clouds(6), k=st.integers(3, 45))
def test_three_nn_gives_the_first_three_of_knn(target, points, centers, k):
    with on(target):
        (many,) = assert_matches_oracle("knn", {"k": k, "xyz": points, "center_xyz": centers})
        _, three = assert_matches_oracle("three_nn", {"target": centers, "source": points})
    np.testing.assert_array_equal(many[:, :3].swapaxes(1, 2), three)


@both_precisions
@every_kind
def test_a_large_or_degenerate_cloud_gives_the_neighbours_of_the_plain_loop(kind, dtype):
    points, centers = cloud(kind, 1, 2400, dtype), cloud(kind, 1, 130, dtype)
    (ranking,) = expected("knn", {"k": 2401, "xyz": points, "center_xyz": centers})
    with on("cpu"):
        # Both sides of the longest list that is kept sorted, and more than there are points.
        for k in (1, 3, 16, 64, 65, 2401):
            np.testing.assert_array_equal(knn(k, points, centers), ranking[:, :k])
            np.testing.assert_array_equal(knn(k, points, centers[:, :5]), ranking[:, :k, :5])
        distances, _ = three_nn(centers, points)
    wanted, _ = expected("three_nn", {"target": centers, "source": points})
    np.testing.assert_array_equal(distances, wanted)


def test_a_real_scan_gives_the_neighbours_of_the_plain_loop():
    points = clouds.kitti_scan()
    with on("cpu"):
        assert_matches_oracle("three_nn", {"target": points[:, ::9], "source": points[:, ::8]})


@pytest.mark.parametrize("batch", [1, 3, 9])
def test_the_thread_count_changes_nothing(batch):
    points, centers = cloud("lattice", batch, 2500), cloud("not_finite", batch, 2100)
    with on("cpu"):
        assert_same_at_any_thread_count("three_nn", {"target": centers, "source": points})
        for k in (8, 70):
            args = {"k": k, "xyz": points, "center_xyz": centers[:, :300]}
            assert_same_at_any_thread_count("knn", args)


def test_queries_enough_for_several_trees():
    points, centers = cloud("lattice", 1, 20), cloud("not_finite", 1, 100_001)
    flipped = {"xyz": points.swapaxes(1, 2), "center_xyz": centers.swapaxes(1, 2)}
    with on("cpu"):
        assert_same_at_any_thread_count("three_nn", {"target": centers, "source": points})
        assert_same_at_any_thread_count("knn", {"k": 2, **flipped, "transposed": True})
        found = three_nn(centers, points)
    wanted = expected("three_nn", {"target": centers[:, ::100], "source": points})
    np.testing.assert_array_equal(found[1][:, ::100], wanted[1])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be from 1"),
        ({"k": 2.5}, TypeError, "k must be an integer"),
        ({"transposed": "no"}, TypeError, "transposed must be True or False"),
        ({"transposed": True}, ValueError, r"xyz must have shape \(B, 3, N\), got \(1, 2, 3\)"),
        ({"xyz": np.zeros((1, 0, 3))}, ValueError, "cannot pick from zero points"),
    ],
)
def test_bad_arguments_are_refused_by_name(change, error, message):
    with pytest.raises(error, match=f"^knn: {message}"):
        knn(**{"k": 1, "xyz": on_a_line(0, 1), "center_xyz": on_a_line(0), **change})


def test_three_nn_refuses_batches_that_differ():
    with pytest.raises(ValueError, match="^three_nn: source must .* with B = 1 as in target"):
        three_nn(on_a_line(0), np.zeros((2, 4, 3)))
