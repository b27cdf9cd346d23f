import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.schema import FLOATS
from tests.ops.dense_support import assert_gives, every_host_target, normal, run
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, data_file, on

NAN, INF = np.nan, np.inf
every_reduction = pytest.mark.parametrize("reduce_type", ["max", "sum", "mean"])


def scatter(rows, channels, side, reduce_type="max", dtype="float32"):
    return {
        "feats": normal((rows, channels), dtype),
        "coors": np.random.default_rng(0).integers(-1, side, (rows, 3), np.int32),
        "reduce_type": reduce_type,
        "return_inverse": True,
    }


@every_host_target
@pytest.mark.parametrize(
    ("reduce_type", "reduced", "gradient"),
    [
        ("max", [[-3, -4], [5, 2]], [[0, 8], [0, 0], [1, 2], [4, 0]]),
        ("sum", [[-3, -4], [6, 4]], [[4, 8], [0, 0], [1, 2], [4, 8]]),
        ("mean", [[-3, -4], [3, 2]], [[2, 4], [0, 0], [1, 2], [2, 4]]),
    ],
)
def test_a_worked_case_with_a_tie_and_a_dropped_row(target, reduce_type, reduced, gradient):
    args = {
        "feats": np.float32([[1, 2], [NAN, 99], [-3, -4], [5, 2]]),
        "coors": np.int32([[1, 0], [1, -1], [0, 9], [1, 0]]),
        "reduce_type": reduce_type,
        "return_inverse": True,
    }
    assert_gives(target, "dynamic_scatter", args, [reduced, [[0, 9], [1, 0]], [1, -1, 0, 1]])
    assert_gives(target, "dynamic_scatter", args, [gradient], np.float32([[1, 2], [4, 8]]))


@every_host_target
def test_max_skips_nan_and_a_channel_of_only_nan_is_minus_infinity(target):
    args = {
        "feats": np.float32([[NAN, NAN, NAN, -0.0], [-2, -INF, NAN, 0], [NAN, -INF, NAN, 0]]),
        "coors": np.zeros((3, 1), np.int32),
    }
    assert_gives(target, "dynamic_scatter", args, [[[-2, -INF, -INF, 0]], [[0]]])
    gradient = [[0, 0, 0, 4], [1, INF, 0, 0], [0, 0, 0, 0]]
    assert_gives(target, "dynamic_scatter", args, [gradient], np.float32([[1, INF, 3, 4]]))


@every_host_target
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_coordinates_keep_their_type_and_may_fill_it(target, dtype):
    top = np.iinfo(dtype).max
    ordered = np.array([[0, top, top, top], [top, 0, 0, 1], [top, 0, 1, 0], [top] * 4], dtype)
    args = {"feats": np.float16([[1], [2], [4], [8], [16]]), "coors": ordered[[3, 1, 0, 2, 3]]}
    feats, coors = run(target, "dynamic_scatter", {**args, "reduce_type": "sum"})
    assert (feats.dtype, feats.tolist()) == (np.float16, [[4], [2], [8], [17]])
    assert (coors.dtype, coors.tolist()) == (dtype, ordered.tolist())


@pytest.mark.parametrize("target", ["cpu", "python"])
def test_axes_of_any_widths_sort_lexicographically(target):
    """The widths add up to just under, exactly and just over one and two words of a sort key."""
    rng = np.random.default_rng(0)
    one_word = [(15, 16), (16, 16), (17, 16), (11, 11, 11)]
    longer = [(31, 32), (32, 32), (33, 32), (1, 63, 1), (16, 16, 16, 17), (63, 2, 62, 3)]
    for widths in one_word + longer:
        coors = np.stack([rng.choice([0, 1, 2 ** (w - 1), 2**w - 1], 700) for w in widths], axis=1)
        with on(target):
            assert_matches_oracle("dynamic_scatter", {**scatter(700, 2, 1), "coors": coors})


@every_reduction
@pytest.mark.parametrize("last", [39, 0], ids=["sorted", "sorted_but_for_the_last"])
def test_cpu_long_rows_in_order(reduce_type, last):
    coors = np.sort(np.random.default_rng(0).integers(-1, 40, (500, 1)), axis=0)
    coors[-1] = last
    args = {**scatter(500, 300, 1, reduce_type), "coors": coors}
    with on("cpu"):
        assert_matches_oracle("dynamic_scatter", args)


@every_host_target
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sums_of_16_bit_rows_run_in_float32(target, dtype):
    args = {"feats": samples.cast(np.ones((4096, 1)), dtype), "coors": np.ones((4096, 1), int)}
    for reduce_type, result in [("sum", 4096), ("mean", 1)]:
        found = run(target, "dynamic_scatter", {**args, "reduce_type": reduce_type})
        assert samples.widen(found[0]).tolist() == [[result]]


@every_reduction
@pytest.mark.parametrize("dtype", FLOATS)
def test_cpu_sizes_around_a_vector(dtype, reduce_type):
    with on("cpu"):
        for channels in (1, 4, 7, 16, 33):
            assert_matches_oracle("dynamic_scatter", scatter(1025, channels, 5, reduce_type, dtype))


@every_reduction
def test_cpu_result_does_not_depend_on_the_thread_count(reduce_type):
    assert_same_at_any_thread_count("dynamic_scatter", scatter(50_000, 19, 15, reduce_type))


@every_reduction
@pytest.mark.parametrize("target", ["cpu", "python"])
def test_pillars_of_a_real_scan(target, reduce_type):
    points = np.fromfile(data_file("kitti_000008.bin"), np.float32).reshape(-1, 4)
    coors = np.floor((points[:, 1::-1] - [-10, 0]) / 0.16).astype(np.int32)
    assert (coors < 0).any()
    args = {"feats": points, "coors": coors, "reduce_type": reduce_type, "return_inverse": True}
    with on(target):
        assert_matches_oracle("dynamic_scatter", args)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"reduce_type": "avg"}, ValueError, "reduce_type must be one of 'max', 'sum', 'mean'"),
        ({"return_inverse": "yes"}, TypeError, "return_inverse must be True or False"),
        ({"coors": np.ones((5, 3))}, TypeError, "coors must be int32 or int64, got float64"),
        ({"coors": np.ones((4, 3), int)}, ValueError, "coors must .* N = 5 as in feats"),
        ({"coors": np.ones(5, int)}, ValueError, r"coors must have shape \(N, D\)"),
        ({"coors": np.ones((5, 5), int)}, ValueError, r"coors .* D from 1 to 4, got \(5, 5\)"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=f"^dynamic_scatter: {message}"):
        ms_ops.dynamic_scatter(**{**scatter(5, 2, 3), **change})


@pytest.mark.parametrize("axes", [0, 5])
def test_a_graph_with_unknown_sizes_checks_the_number_of_axes(axes):
    args = {**scatter(5, 2, 3), "coors": np.ones((5, axes), np.int32)}
    with on("cpu"), pytest.raises(RuntimeError, match=rf"D from 1 to 4, got \(5, {axes}\)"):
        samples.run(ms_ops.dynamic_scatter, args, "dynamic")
