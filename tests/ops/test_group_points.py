import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops.schema import FLOATS
from tests.ops.dense_support import (
    assert_gives,
    assert_gradient_is_the_adjoint,
    every_code_path,
    every_target,
    normal,
    run,
)
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on


def grouping(channels, points, groups, channels_last=False, dtype="float32", batch=2):
    shape = (batch, points, channels) if channels_last else (batch, channels, points)
    indices = np.random.default_rng(0).integers(-1, points, (batch, groups, 3), np.int32)
    return {"features": normal(shape, dtype), "indices": indices, "channels_last": channels_last}


@every_target
def test_int64_indices_are_not_read_as_int32(target):
    """The fault reported in erikwijmans/Pointnet2_PyTorch#17."""
    args = {
        "features": np.arange(24, dtype=np.float32).reshape(2, 2, 6) + 0.5,
        "indices": np.int64([[[1, 5, 2], [4, 3, 3]], [[5, 0, 1], [2, 4, 5]]]),
    }
    wanted = [
        [[[1.5, 5.5, 2.5], [4.5, 3.5, 3.5]], [[7.5, 11.5, 8.5], [10.5, 9.5, 9.5]]],
        [[[17.5, 12.5, 13.5], [14.5, 16.5, 17.5]], [[23.5, 18.5, 19.5], [20.5, 22.5, 23.5]]],
    ]
    assert_gives(target, "group_points", args, [wanted])


@every_target
def test_repeats_add_up_and_padding_touches_nothing(target):
    args = {"features": np.float32([[[np.nan, 2, np.inf]]]), "indices": np.int32([[1, -1, 1, 2]])}
    assert_gives(target, "gather_points", args, [[[[2, 0, 2, np.inf]]]])
    assert_gives(target, "gather_points", args, [[[[0, 5, 8]]]], np.float32([[[1, np.nan, 4, 8]]]))


@every_code_path
def test_a_float16_gradient_is_summed_in_float32(target):
    args = {"features": np.float16([[[0]]]), "indices": np.zeros((1, 9), np.int32)}
    grad = np.float16([[[2048, *[1] * 8]]])  # In float16, 2048 + 1 is 2048.
    assert_gives(target, "gather_points", args, [[[[2056]]]], grad)


@every_target
@pytest.mark.parametrize("index", [np.int32(7), np.int32(-2), np.int64(2**32), np.int64(-(2**40))])
def test_a_bad_index_is_named_or_on_a_device_is_padding(target, index):
    args = {
        "features": np.ones((1, 1, 7), np.float32),
        "indices": np.array([[[0, index]]], index.dtype),
    }
    grad = np.ones((1, 1, 1, 2), np.float32)
    if target.startswith("emulator"):
        assert run(target, "group_points", args)[0].tolist() == [[[[1, 0]]]]
        assert run(target, "group_points", args, grad)[0].tolist() == [[[1, 0, 0, 0, 0, 0, 0]]]
        return
    with pytest.raises(RuntimeError, match=rf"\[0, 0, 1\] is {index}, out of range for 7 points"):
        run(target, "group_points", args)
    args["indices"][0, 0, 1] = 6
    assert run(target, "group_points", args)[0].tolist() == [[[[1, 1]]]]


@every_code_path
@settings(max_examples=5)
@given(args=st.builds(grouping, *[st.integers(1, 12)] * 3, st.booleans()))
def test_the_gradient_is_the_adjoint(target, args):
    assert_gradient_is_the_adjoint(target, "group_points", args, ["features"])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels_last", [False, True])
def test_cpu_sizes_around_a_vector_and_a_tile(channels_last, dtype):
    with on("cpu"):
        for channels in (1, 2, 3, 4, 7, 16, 19):
            for points, groups in [(33, 11), (300, 5), (300, 401)]:
                args = grouping(channels, points, groups, channels_last, dtype)
                assert_matches_oracle("group_points", args)


@pytest.mark.parametrize("dtype", FLOATS)
def test_cpu_one_channel_with_padding_in_few_runs(dtype):
    args = grouping(1, 300, 1501, dtype=dtype)
    args["indices"] = np.abs(args["indices"])
    args["indices"][1, 700, 1] = -1
    with on("cpu"):
        assert_matches_oracle("group_points", args)


@pytest.mark.parametrize("index", [-2, 50, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize(("channels", "channels_last"), [(0, 0), (1, 0), (3, 0), (3, 1), (9, 0)])
def test_cpu_names_the_first_of_many_bad_indices(channels, channels_last, index):
    args = grouping(channels, 50, 40_000, bool(channels_last))
    args["indices"][0, 39_999, 2] = args["indices"][1] = index
    with pytest.raises(RuntimeError, match=rf"\[0, 39999, 2\] is {index}, out of range for 50"):
        run("cpu", "group_points", args)


def test_cpu_padding_among_no_points_gives_zeros():
    args = {"features": np.ones((1, 1, 0), np.float32), "indices": np.int32([[[-1, -1]]])}
    assert_gives("cpu", "group_points", args, [[[[[0, 0]]]]])


@pytest.mark.parametrize(("channels", "channels_last"), [(67, False), (67, True), (1100, True)])
def test_cpu_outputs_that_are_written_past_the_cache(channels, channels_last):
    with on("cpu"):
        args = grouping(channels, 1001, 180_000 // channels, channels_last)
        assert_matches_oracle("group_points", args)


@pytest.mark.parametrize(("channels", "channels_last"), [(1, False), (3, True), (19, False)])
def test_cpu_result_does_not_depend_on_the_thread_count(channels, channels_last):
    args = grouping(channels, 500, 30_000, channels_last, batch=1)
    assert_same_at_any_thread_count("group_points", args)


def test_grouping_operation_is_group_points_without_stacked_batches():
    args = grouping(3, 5, 2, True)
    np.testing.assert_array_equal(ms_ops.grouping_operation(**args), ms_ops.group_points(**args))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"indices": np.ones((2, 2, 3))}, TypeError, "indices must be int32 or int64, got float64"),
        ({"indices": np.int32([[[0]]])}, ValueError, "indices must .* with B = 2 as in features"),
        ({"channels_last": "yes"}, TypeError, "channels_last must be True or False, got 'yes'"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=f"^group_points: {message}"):
        ms_ops.group_points(**{**grouping(3, 5, 2), **change})


@pytest.mark.huge
@pytest.mark.parametrize("channels_last", [False, True])
def test_cpu_past_2_to_the_31_elements(channels_last):
    args = grouping(2100, 2000, 350_000, channels_last, "float16", batch=1)
    (grouped,) = run("cpu", "group_points", args)
    (summed,) = run("cpu", "group_points", args, grouped)
    features, indices = args["features"], args["indices"][0]
    if channels_last:
        features, grouped, summed = (np.moveaxis(a, -1, 1) for a in (features, grouped, summed))
    for channel in (0, -1):
        wanted = np.append(features[0, channel], 0)[indices]
        np.testing.assert_array_equal(grouped[0, channel], wanted)
    counts = np.bincount(indices[indices >= 0])
    np.testing.assert_allclose(summed, features.astype(float) * counts, rtol=1e-3, atol=1e-6)
