"""What the operators on stacked batches add to their dense forms."""

import numpy as np
import pytest
from mindspore import Tensor

import ms_ops
from ms_ops import samples
from ms_ops.specs import SPECS
from tests.ops import stacks
from tests.ops.stacks import CALLS, COUNTS
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on

checking_backends = pytest.mark.parametrize("target", ["cpu", "python"])
every_backend = pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])


def on_a_line(*xs):
    return np.float32([[x, 0, 0] for x in xs])


@every_backend
def test_a_ball_holds_only_its_own_scan_and_an_empty_one_is_marked(target):
    points, centers = on_a_line(0, 5, 9, 0, 5.5, 5), on_a_line(5, 7, 0, 5, 0)
    with on(target):
        indices, counts = ms_ops.ball_query(
            0, 1, 3, points, centers, np.int32([3, 0, 3]), np.int32([2, 1, 2]), return_counts=True
        )
    assert indices.tolist() == [[1, 1, 1], [-1, 0, 0], [-1, 0, 0], [1, 2, 1], [0, 0, 0]]
    assert counts.tolist() == [1, 0, 0, 2, 1]


@every_backend
@pytest.mark.parametrize(("slots", "wanted"), [(0, [0, 0, 0]), (2, [1, 0, 2]), (1400, [1, 0, 300])])
def test_dense_counts_tell_an_empty_ball_from_one_that_holds_point_0(target, slots, wanted):
    points, centers = on_a_line(0, *[9] * 300)[None], on_a_line(0, 4, 9)[None]
    with on(target):
        indices, counts = ms_ops.ball_query(0, 1, slots, points, centers, return_counts=True)
        np.testing.assert_array_equal(indices, ms_ops.ball_query(0, 1, slots, points, centers))
    assert counts.tolist() == [wanted]


@every_backend
def test_any_index_into_an_empty_scan_gives_zeros(target):
    features, indices = np.float32([[1, 2], [3, 4]]), np.int64([[0, 2**40, -7], [1, -1, 0]])
    with on(target):
        grouped = ms_ops.grouping_operation(features, indices, np.int32([0, 2]), np.int32([1, 1]))
    assert grouped.tolist() == [[[0, 0, 0], [0, 0, 0]], [[3, 0, 1], [4, 0, 2]]]


@pytest.mark.parametrize("name", CALLS)
def test_very_unequal_scans_match_the_oracle_at_any_thread_count(name):
    args = CALLS[name]([3, 2000, 0, 40, 300], [50, 1100, 0, 0, 200])
    assert_matches_oracle(name, args)
    assert_same_at_any_thread_count(name, args)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("groups", "channels", "slots"),
    [(70, 3, 16), (70, 19, 1), (9, 8, 48), (9, 10, 96), (2100, 64, 16), (40, 300, 200)],
)
def test_grouping_at_every_kind_of_width_and_group(dtype, groups, channels, slots):
    """The last two are large enough to be written past the cache."""
    args = stacks.grouping([900, 600], [groups - 4, 4], channels, slots)
    args["features"] = args["features"].astype(dtype)
    rows = np.repeat([0, 900], [groups - 4, 4])[:, None] + args["indices"]
    wanted = np.where(args["indices"][..., None] < 0, 0, args["features"][rows]).swapaxes(1, 2)
    assert np.array_equal(ms_ops.grouping_operation(**args), wanted)


@checking_backends
@pytest.mark.parametrize(("name", "key"), COUNTS)
def test_bad_counts_are_refused_by_name(target, name, key):
    args, opening = CALLS[name]([4, 2], [3, 3]), f"^{SPECS[name].public_name}: {key}"
    for counts, cause in [([-1, 7], "holds -1"), ([2, 3], "adds up to 5, but . is 6")]:
        with on(target), pytest.raises(RuntimeError, match=f"{opening} {cause}"):
            samples.function_of(name)(**{**args, key: np.int32(counts)})


@checking_backends
@pytest.mark.parametrize("index", [2, -2, 2**32])
def test_an_index_outside_its_scan_is_refused(target, index):
    args = stacks.grouping([4, 2], [3, 3])
    args["indices"] = args["indices"].astype(np.int64)
    args["indices"][4, 1] = index
    cause = rf"indices\[4, 1\] is {index}, out of range for the 2 points of scan 1"
    with on(target), pytest.raises(RuntimeError, match=f"^grouping_operation: {cause}"):
        ms_ops.grouping_operation(**args)


@checking_backends
@pytest.mark.parametrize("name", ["stack_three_nn", "stack_farthest_point_sample"])
def test_picking_from_an_empty_scan_is_refused(target, name):
    cause = r"cannot pick from zero points: \w+_cnt\[1\] is 0, but .* is 2"
    with on(target), pytest.raises(RuntimeError, match=f"^{name}: {cause}"):
        samples.function_of(name)(**CALLS[name]([4, 0], [3, 2]))


@pytest.mark.parametrize("kind", [list, np.int64, Tensor])
def test_npoint_may_list_a_long_batch(kind):
    args = stacks.sampling([5] * 9, range(9))
    (wanted,) = assert_matches_oracle("stack_farthest_point_sample", args)
    tensors = Tensor(args["xyz"]), Tensor(args["xyz_batch_cnt"])
    found = ms_ops.stack_farthest_point_sample(*tensors, kind(list(range(9))))
    assert found.tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("name", "change", "error", "cause"),
    [
        ("stack_ball_query", {"max_radius": 0}, ValueError, "min_radius must be below"),
        ("stack_ball_query", {"xyz_batch_cnt": np.int32([6])}, ValueError, ".* B = 1 as in xyz_b"),
        ("stack_ball_query", {"xyz_batch_cnt": None}, TypeError, "xyz_batch_cnt must be a Tensor"),
        ("stack_group_points", {"channels_last": True}, ValueError, "channels_last is for dense"),
        ("stack_farthest_point_sample", {"npoint": [1, -1]}, ValueError, r"npoint\[1\] must be"),
        ("stack_farthest_point_sample", {"npoint": 1.5}, TypeError, "npoint must be an integer"),
        ("stack_farthest_point_sample", {"npoint": [1]}, ValueError, ".*one number for each scan"),
        ("stack_farthest_point_sample", {"npoint": [1] * 3}, ValueError, ".*number for each scan"),
    ],
)
def test_bad_arguments_are_refused_by_the_public_name(name, change, error, cause):
    with pytest.raises(error, match=f"^{SPECS[name].public_name}: {cause}"):
        samples.function_of(name)(**{**CALLS[name]([4, 2], [3, 3]), **change})
