"""The stacked kernels where scans and tiles cut across each other, and on counts that are wrong."""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import cycles_of, two_chips
from tests.ops import stacks
from tests.ops.stacks import CALLS, COUNTS
from tests.support import assert_close, on


@two_chips
@pytest.mark.parametrize("name", CALLS)
def test_scans_that_span_tiles_and_tiles_that_span_scans(soc, name):
    points = [3, 4500, 0, 70, *[2] * 20, 2100, 0]
    centers = [9, 131, 0, 0, *[1] * 20, 200, 0]
    assert (
        max(each.block_dim for each in launches_like_cpu(soc, name, CALLS[name](points, centers)))
        > 1
    )


@two_chips
def test_balls_that_take_several_passes(soc):
    launches_like_cpu(
        soc, "stack_ball_query", stacks.ball_query([2500, 0, 300], [9, 3, 9], 260, 0.6)
    )


@two_chips
def test_sampling_a_scan_too_long_for_ub_between_short_ones(soc):
    args = stacks.sampling([9, 45_000, 300, 41_000], [8, 9, 10, 8])
    launches_like_cpu(soc, "stack_farthest_point_sample", args)


@two_chips
@pytest.mark.parametrize(("name", "key"), COUNTS)
def test_wrong_counts_are_clamped(soc, name, key):
    args, function = CALLS[name]([20, 9, 11], [20, 9, 11]), samples.function_of(name)

    def results(counts):
        return samples.run(function, {**args, key: np.int64(counts)}, "arrays")

    with on(f"emulator-{soc}"):
        assert_close(results([20, 9, 2**40]), results([20, 9, 11]), 0)
        assert_close(results([-5, 45, 3]), results([0, 40, 0]), 0)
        # Rows that the counts leave over belong to no scan, and leave the first one as it was.
        assert_close(
            [r[:20] for r in results([20, 1, 0])], [r[:20] for r in results([20, 9, 11])], 0
        )


@pytest.mark.parametrize("name", ["stack_three_nn", "stack_farthest_point_sample"])
def test_an_empty_scan_gives_a_row_that_exists(name):
    with on("emulator-ascend910b"):
        found = samples.run(samples.function_of(name), CALLS[name]([4, 0], [3, 2]), "arrays")
    assert (found[-1][3:] == 3).all()
    assert all(np.isinf(distances[3:]).all() for distances in found[:-1])


def test_an_index_outside_its_scan_gives_zeros():
    features, indices = np.float32([[1], [2], [3]]), np.int32([[0, 1, -2], [1, 2, 2**31 - 1]])
    with on("emulator-ascend910b"):
        grouped = ms_ops.grouping_operation(features, indices, np.int32([1, 2]), np.int32([1, 1]))
    assert grouped.tolist() == [[[1, 0, 0]], [[3, 0, 0]]]


def test_equal_scans_cost_about_as_much_as_a_dense_batch():
    args = stacks.ball_query([2048] * 2, [1280] * 2, 16, 0.1)
    clouds = [args[key].reshape(2, -1, 3) for key in ("xyz", "center_xyz")]
    dense = cycles_of(ms_ops.ball_query, 0, 0.1, 16, *clouds)
    assert cycles_of(ms_ops.ball_query, **args) < 1.2 * dense
