import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.schema import FLOATS
from tests.ops.dense_support import (
    assert_gives,
    assert_gradient_is_the_adjoint,
    every_host_target,
    every_target,
    normal,
    run,
)
from tests.support import assert_close, assert_matches_oracle, assert_same_at_any_thread_count, on

NAME = "multi_scale_deformable_attn"
LEVELS = [(9, 13), (5, 6), (1, 3)]


def attention(channels, queries, dtype="float32", batch=2, heads=3, levels=LEVELS):
    areas = np.prod(levels, axis=1)
    each = (batch, queries, heads, len(levels), 4)
    locations = np.random.default_rng(0).uniform(-0.2, 1.2, (*each, 2))
    return {
        "value": normal((batch, areas.sum(), heads, channels), dtype),
        "value_spatial_shapes": np.array(levels),
        "value_level_start_index": areas.cumsum() - areas,
        "sampling_locations": samples.cast(locations, dtype),
        "attention_weights": normal(each, dtype, seed=1),
    }


def one_level(image, locations, weights):
    return {
        "value": np.float32(image).reshape(1, -1, 1, 1),
        "value_spatial_shapes": np.int32([np.shape(image)]),
        "value_level_start_index": np.int32([0]),
        "sampling_locations": np.float32(locations).reshape(1, 1, 1, 1, -1, 2),
        "attention_weights": np.float32(weights).reshape(1, 1, 1, 1, -1),
    }


@every_target
def test_a_worked_case_with_all_three_gradients(target):
    """The sample is at pixel (0.25, 0.5), where the rows blend to 1.25 and 10."""
    args = one_level([[1, 2, 4, np.nan], [8, 16, 32, np.inf]], [0.1875, 0.5], [2])
    assert_gives(target, NAME, args, [[[[11.25]]]])
    to_value = np.reshape([2.25, 0.75, 0, 0, 2.25, 0.75, 0, 0], (1, 8, 1, 1))
    to_location = np.reshape([3 * 2 * 4.5 * 4, 3 * 2 * 8.75 * 2], (1, 1, 1, 1, 1, 2))
    to_weight = np.reshape(3 * 5.625, (1, 1, 1, 1, 1))
    assert_gives(target, NAME, args, [to_value, to_location, to_weight], np.float32([[[3]]]))


@every_target
def test_a_batch_that_im2col_step_does_not_divide(target):
    """Of the four samples, one is half outside its map and one wholly."""
    scales = np.float32([1, 2, -1])
    locations = np.float32([[[0.5, 0.5], [0, 0.25]], [[0.625, 0.5], [1.5, 0.5]]])
    args = {
        "value": np.outer(scales, np.float32([1, 2, 3, 4, 10, 20])).reshape(3, 6, 1, 1),
        "value_spatial_shapes": np.array([[2, 2], [1, 2]]),
        "value_level_start_index": np.array([0, 4]),
        "sampling_locations": np.tile(locations, (3, 1, 1, 1, 1, 1)),
        "attention_weights": np.tile(np.float32([[0.25, 0.25], [0.375, 0.125]]), (3, 1, 1, 1, 1)),
        "im2col_step": 2,
    }
    assert_gives(target, NAME, args, [[[[7.3125]], [[14.625]], [[-7.3125]]]])
    to_value = run(target, NAME, args, np.ones((3, 1, 1), np.float32))[0]
    assert to_value[..., 0, 0].tolist() == [[0.1875, 0.0625, 0.0625, 0.0625, 0.09375, 0.28125]] * 3


@every_target
@pytest.mark.parametrize("far", [np.nan, np.inf, -np.inf, 3e38, -(2.0**63), -0.25, 1.25])
def test_a_sample_that_touches_no_pixel_adds_nothing_and_has_no_gradient(target, far):
    args = one_level([[1, 2], [3, 4]], [[far, 0.5], [0.5, far]], [1, np.nan])
    assert_gives(target, NAME, args, [[[[0]]]])
    zeros = [np.zeros(array.shape) for array in args.values() if array.dtype == np.float32]
    assert_gives(target, NAME, args, zeros, np.float32([[[np.inf]]]))


@every_target
def test_a_sample_at_an_edge_does_not_read_the_next_row_or_level(target):
    args = one_level([[np.nan, 8], [np.nan, 4]], [[1, 0.5], [0.75, 1]], [1, 10])
    args["value"] = np.pad(args["value"], [(0, 0), (3, 3), (0, 0), (0, 0)], constant_values=np.nan)
    args["value_level_start_index"] += 3
    assert_gives(target, NAME, args, [[[[23]]]])


@every_target
def test_16_bit_locations_find_their_pixel_in_float32(target):
    """In float16, 0.75 * 4001 - 0.5 would be 3000."""
    args = one_level([np.arange(4001) == 3001], [0.75, 0.5], [1])
    args = {key: a.astype(np.float16) if a.dtype == np.float32 else a for key, a in args.items()}
    assert_gives(target, NAME, args, [[[[0.25]]]])


@pytest.mark.parametrize(
    ("target", "dtype"),
    [(target, "float32") for target in ("cpu", "python", "emulator-ascend910b")]
    + [(target, "float64") for target in ("cpu", "python")],
)
def test_matches_torch_with_all_three_gradients(target, dtype):
    tolerance = 1e-5 if dtype == "float32" else 1e-12
    torch = pytest.importorskip("torch")
    args = attention(5, 11, dtype)
    value, locations, weights = inputs = [
        torch.tensor(args[key], dtype=torch.float64, requires_grad=True)
        for key in ("value", "sampling_locations", "attention_weights")
    ]
    result = 0
    for level, ((height, width), start) in enumerate(zip(LEVELS, args["value_level_start_index"])):
        maps = value[:, start : start + height * width].unflatten(1, (height, width))
        grid = 2 * locations[:, :, :, level].transpose(1, 2).flatten(0, 1) - 1
        sampled = torch.nn.functional.grid_sample(
            maps.permute(0, 3, 4, 1, 2).flatten(0, 1), grid, align_corners=False
        ).unflatten(0, (2, 3))
        result = result + torch.einsum("bhcqp,bqhp->bqhc", sampled, weights[:, :, :, level])
    result = result.flatten(2)
    grad = normal(tuple(result.shape), dtype, seed=2)
    gradients = torch.autograd.grad(result, inputs, torch.tensor(grad, dtype=torch.float64))
    assert_close(run(target, NAME, args), [result.detach().numpy()], tolerance)
    assert_close(run(target, NAME, args, grad), [each.numpy() for each in gradients], tolerance)


@pytest.mark.parametrize("target", ["cpu", "python"])
def test_the_gradients_of_value_and_weights_are_adjoints(target):
    assert_gradient_is_the_adjoint(target, NAME, attention(6, 40), ["value", "attention_weights"])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("queries", [3, 26], ids=["in_place", "copied"])
def test_cpu_sizes_around_a_vector(dtype, queries):
    """Maps that are read often enough are copied first."""
    with on("cpu"):
        for channels in (1, 3, 8, 16, 31, 32, 127):
            assert_matches_oracle(NAME, attention(channels, queries, dtype, batch=1, heads=2))


def test_cpu_many_queries_on_maps_that_are_not_copied():
    with on("cpu"):
        assert_matches_oracle(NAME, attention(2, 261, levels=[(30, 20)]))


def test_cpu_rows_longer_than_a_block():
    with on("cpu"):
        assert_matches_oracle(NAME, attention(5, 2, heads=2, levels=[(2, 3), (4, 1)] * 19))


def test_cpu_finds_the_pixels_of_a_side_that_float32_cannot_count():
    """The width rounds up to 2^24 + 4, and the second sample falls on pixel 2^24 + 2."""
    width = 2**24 + 3
    args = one_level([[0]], [[1, 0.5], [1 - 2**-23, 0.5], [2**-24, 0.5]], [1, 10, 100])
    args["value"] = np.zeros((1, width, 1, 1), np.float16)
    args["value"][0, [0, -1], 0, 0] = 2, 3
    args["value_spatial_shapes"] = np.int32([[1, width]])
    assert run("cpu", NAME, args)[0].tolist() == [[[130]]]


@pytest.mark.parametrize(("batch", "heads"), [(1, 1), (1, 3), (2, 4)])
def test_cpu_result_does_not_depend_on_the_thread_count(batch, heads):
    assert_same_at_any_thread_count(NAME, attention(19, 3000, batch=batch, heads=heads))


@every_host_target
@pytest.mark.parametrize(
    ("height", "width", "start"),
    [(2, 2, 147), (1, 3, -1), (-1, -3, 147), (0, 0, 151), (2**32, 2**32, 0), (1, 1, 2**63 - 1)],
)
def test_a_level_that_does_not_fit_is_named(target, height, width, start):
    args = attention(2, 3)
    args["value_spatial_shapes"][2], args["value_level_start_index"][2] = (height, width), start
    message = f"level 2 is {height} x {width} and starts at {start}, .* not fit in the 150 pixels"
    with pytest.raises(RuntimeError, match=f"{NAME}: {message}"):
        run(target, NAME, args)
    with pytest.raises(RuntimeError, match=f"{NAME}: {message}"):
        run(target, NAME, args, np.ones((2, 3, 6), np.float32))


@pytest.mark.parametrize(
    ("key", "array", "error", "message"),
    [
        ("value", np.ones((2, 150, 6)), ValueError, r"have shape \(B, S, H, C\)"),
        ("value_spatial_shapes", np.ones((3, 2)), TypeError, "be int32 or int64, got float64"),
        ("value_spatial_shapes", np.ones((3, 3), int), ValueError, r"have shape \(L, 2\)"),
        ("value_level_start_index", np.ones(4, int), ValueError, ".* L = 3 as in value_spatial"),
        ("sampling_locations", np.ones((2, 5, 2, 3, 4, 2)), ValueError, ".* H = 3 as in value"),
        ("attention_weights", np.ones((2, 5, 3, 12)), ValueError, r".* \(B, Q, H, L, P\)"),
    ],
)
def test_bad_arguments(key, array, error, message):
    with pytest.raises(error, match=f"^{NAME}: {key} must {message}"):
        ms_ops.multi_scale_deformable_attn(**{**attention(2, 5), key: array})
