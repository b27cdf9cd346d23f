"""F-FPS: the operator, and `PointsSampler` on top of it."""

import mindspore as ms
import numpy as np
import pytest

from ms_ops import PointsSampler, furthest_point_sample, samples
from ms_ops.ops.furthest_point_sample import furthest_point_sample_with_features
from ms_ops.schema import FLOATS
from tests.ops.clouds import both_precisions, cloud, every_kind, on_a_line
from tests.ops.dense_support import every_code_path
from tests.support import (
    assert_matches_oracle,
    assert_same_at_any_thread_count,
    expected,
    on,
)

NAME = "furthest_point_sample_with_features"
NAN, INF = np.nan, np.inf


def rows(kind, batch, count, channels, picks, dtype="float32"):
    """Arguments whose features are of the same kind as their points."""
    values = cloud(kind, batch, count * (channels // 3 + 2), dtype).reshape(batch, count, -1)
    features = values[..., 3 : 3 + channels].swapaxes(1, 2)
    return {"points_xyz": values[..., :3], "features": features, "num_points": picks}


def assert_picks(target, points, features, picks):
    args = {"points_xyz": points, "features": features, "num_points": len(picks)}
    assert expected(NAME, args)[0].tolist() == [picks]
    with on(target, np.result_type(points, features).name):
        assert furthest_point_sample_with_features(**args).tolist() == [picks]


@every_code_path
@pytest.mark.parametrize(
    ("positions", "feature", "picks"),
    [
        pytest.param([0, 4, 3, 0], [0, 0, 3, 2], [0, 2, 1, 3], id="both_count"),
        pytest.param([0, 0, 2, 0], [0, 2, 0, -2], [0, 1, 2, 3], id="tie_keeps_lowest_index"),
        pytest.param([3, 3, 3, 3], [1, 5, 5, 1], [0, 1, 0, 0], id="first_pick_repeats"),
        pytest.param([0, 1, 2, INF, 4], [NAN, 0, -INF, 0, 0], [1, 4, 1], id="only_finite_rows"),
        pytest.param([NAN, 1], [0, INF], [0, 0, 0], id="no_finite_row"),
        pytest.param([0, 1, 0, 0], [-3e38, -3e38, 0, 3e38], [0, 2, 3, 1], id="overflows_tie"),
    ],
)
def test_worked_case(target, positions, feature, picks):
    assert_picks(target, on_a_line(*positions), np.float32([[feature]]), picks)


@every_code_path
def test_a_distance_is_summed_from_x_to_the_last_channel(target):
    # In float32 2^24 + 1 is 2^24, so ones count only where they come before the large square.
    points, features = np.zeros((1, 3, 3), np.float32), np.zeros((1, 40, 3), np.float32)
    points[0, 1, 0], features[0, :, 1] = 2**12, 1
    features[0, :2, 2], features[0, -1, 2] = 1, 2**12
    assert_picks(target, points, features, [0, 2, 1])


@pytest.mark.parametrize("target", ["cpu", "python"])
def test_float64_in_either_input_keeps_its_digits(target):
    far = 5e6 + np.array([0, 0.05, 0.2, 0.1])
    points = np.stack([0 * far, far, 0 * far], 1)[None]
    assert_picks(target, points, np.zeros((1, 2, 4), np.float16), [0, 2, 3])
    assert_picks(target, np.zeros((1, 4, 3), np.float32), far[None, None], [0, 2, 3])


@every_code_path
def test_without_channels_it_samples_by_position(target):
    args = rows("lattice", 2, 70, 0, 20)
    with on(target):
        picks = furthest_point_sample_with_features(**args)
        np.testing.assert_array_equal(picks, furthest_point_sample(args["points_xyz"], 20))


@both_precisions
@every_kind
def test_cpu_a_large_or_degenerate_cloud_gives_the_picks_of_the_plain_loop(kind, dtype):
    with on("cpu"):
        for count, channels, picks in [(1500, 5, 200), (257, 17, 270), (64, 67, 30)]:
            assert_matches_oracle(NAME, rows(kind, 2, count, channels, picks, dtype))


@pytest.mark.parametrize(("batch", "count"), [(1, 30_011), (7, 900)])
def test_cpu_threads_share_a_large_cloud_or_a_batch(batch, count):
    args = rows("lattice", batch, count, 64, 12)
    with on("cpu"):
        assert_matches_oracle(NAME, args)
        assert_same_at_any_thread_count(NAME, args)


@pytest.mark.parametrize("mode", ["pynative", "graph"])
def test_points_sampler_tells_apart_float64_points_far_from_the_origin(mode):
    points = np.zeros((1, 4, 3))
    points[0, :, 1] = 5e6 + np.array([0, 0.05, 0.2, 0.1])
    args = {"points_xyz": points, "features": np.zeros((1, 2, 4))}
    with on("cpu"):
        assert samples.run(PointsSampler([3], ["F-FPS"]), args, mode)[0].tolist() == [[0, 2, 3]]


@pytest.mark.parametrize("mode", ["pynative", "graph"])
@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_points_sampler_cuts_ranges_of_any_type(dtype, mode):
    points, features = on_a_line(7, 0, 4, 3, 0), np.float32([[[9, 0, 0, 3, 2]]])
    args = {"points_xyz": samples.cast(points, dtype), "features": samples.cast(features, dtype)}
    with on("cpu"):
        (picks,) = samples.run(PointsSampler([1, 3], ["F-FPS", "FS"], [1, -1]), args, mode)
    assert picks.tolist() == [[0, 1, 3, 2, 1, 2, 3]]


def test_points_sampler_runs_where_a_matrix_of_distances_would_take_a_terabyte():
    features = np.zeros((1, 2, 500_000), np.float32)
    features[0, 1, [123_456, 499_999]] = 1, -2
    points = ms.Tensor(np.zeros((1, 500_000, 3), np.float32))
    with on("cpu"):
        picks = PointsSampler([3], ["F-FPS"])(points, ms.Tensor(features))
    assert picks.asnumpy().tolist() == [[0, 499_999, 123_456]]


@pytest.mark.parametrize(
    ("points", "features", "message"),
    [
        ((1, 5, 3), (1, 5, 2), r"features must have shape \(B, C, N\).* N = 5"),
        ((1, 0, 3), (1, 2, 0), "cannot pick from zero points"),
    ],
)
def test_bad_shapes_are_refused_by_name(points, features, message):
    with pytest.raises(ValueError, match=f"^{NAME}: {message}"):
        furthest_point_sample_with_features(np.zeros(points), np.zeros(features), 2)
