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


def interpolation(channels, sources, targets, dtype="float32", batch=2):
    return {
        "features": normal((batch, channels, sources), dtype),
        "indices": np.random.default_rng(0).integers(0, sources, (batch, targets, 3), np.int32),
        "weight": normal((batch, targets, 3), dtype, seed=1),
    }


@every_target
def test_a_worked_case_with_a_repeated_source(target):
    args = {
        "features": np.float32([[[1, 2, 4, np.nan], [10, 20, 40, np.inf]]]),
        "indices": np.int32([[[0, 1, 2], [2, 2, 0]]]),
        "weight": np.float32([[[0.5, 0.25, 0.25], [1, 2, -1]]]),
    }
    assert_gives(target, "three_interpolate", args, [[[[2, 11], [20, 110]]]])
    to_features = [[[-1.5, 0.25, 6.25, 0], [-1, 0, 3, 0]]]
    to_weight = [[[1, 2, 4], [48, 48, 12]]]
    grad = np.float32([[[1, 2], [0, 1]]])
    assert_gives(target, "three_interpolate", args, [to_features, to_weight], grad)


@every_target
@pytest.mark.parametrize("index", [np.int32(4), np.int32(-1), np.int64(2**32)])
def test_a_bad_index_is_named_or_on_a_device_is_left_out(target, index):
    args = {
        "features": np.float32([[[1, 2, 4, 8]]]),
        "indices": np.array([[[1, index, 2]]], index.dtype),
        "weight": np.ones((1, 1, 3), np.float32),
    }
    if target.startswith("emulator"):
        assert run(target, "three_interpolate", args)[0].tolist() == [[[6]]]
        gradients = run(target, "three_interpolate", args, np.float32([[[1]]]))
        assert [gradient.tolist() for gradient in gradients] == [[[[0, 1, 1, 0]]], [[[2, 0, 4]]]]
        return
    with pytest.raises(RuntimeError, match=rf"\[0, 0, 1\] is {index}, out of range for 4 points"):
        run(target, "three_interpolate", args)
    args["indices"][0, 0, 1] = 3
    assert run(target, "three_interpolate", args)[0].tolist() == [[[14]]]


@every_code_path
@settings(max_examples=5)
@given(args=st.builds(interpolation, *[st.integers(1, 12)] * 3))
def test_both_gradients_are_adjoints(target, args):
    assert_gradient_is_the_adjoint(target, "three_interpolate", args, ["features", "weight"])


@pytest.mark.parametrize("dtype", FLOATS)
def test_cpu_sizes_around_a_vector_and_a_tile(dtype):
    with on("cpu"):
        for channels in (1, 3, 4, 5, 16, 35):
            assert_matches_oracle("three_interpolate", interpolation(channels, 263, 515, dtype))


@pytest.mark.parametrize("channels", [1, 3, 19])
def test_cpu_result_does_not_depend_on_the_thread_count(channels):
    args = interpolation(channels, 500, 60_000, batch=1)
    assert_same_at_any_thread_count("three_interpolate", args)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": np.zeros((2, 5, 4), np.int32)}, r"indices must have shape \(B, N, 3\)"),
        ({"weight": np.ones((2, 6, 3))}, "weight must .* N = 5 as in indices"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=f"^three_interpolate: {message}"):
        ms_ops.three_interpolate(**{**interpolation(3, 4, 5), **change})
