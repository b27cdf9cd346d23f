from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.schema import FLOATS
from ms_ops.specs.grid_sample import GRID_SAMPLE, PADDING_MODES
from tests.ops.dense_support import (
    assert_gives,
    assert_gradient_is_the_adjoint,
    every_code_path,
    every_target,
    normal,
    run,
)
from tests.support import (
    assert_close,
    assert_matches_oracle,
    assert_same_at_any_thread_count,
    expected,
    on,
)

FILTERS = [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)]
every_filter = pytest.mark.parametrize(("mode", "axes"), FILTERS)


def sampling(size, count, channels=2, dtype="float32", reach=1.1, batch=1, **options):
    """`count` samples scattered within `reach` of the centre of an image of `size`."""
    shape = (*size, channels) if options.get("channels_last") else (channels, *size)
    grid_shape = (batch, *[1] * (len(size) - 1), count, len(size))
    grid = np.random.default_rng(0).uniform(-reach, reach, grid_shape)
    return {"input": normal((batch, *shape), dtype), "grid": samples.cast(grid, dtype), **options}


def along_x(values, dtype="float32"):
    return np.array([[[[x, 0] for x in values]]], dtype)


@every_target
def test_coordinates_near_1e20_read_the_padding(target):
    """The fault reported in pytorch/pytorch#24823."""
    grid = [
        [[7.5e19, 7.5e19], [-2.5e19, 7.5e19], [0.1, -7.5e19]],
        [[2.5e19, 0.1], [-7.5e19, -2.5e19], [0.1, -0.3]],
    ]
    args = {"input": np.float32(range(1, 17)).reshape(1, 1, 4, 4), "grid": np.float32([grid])}
    assert_gives(target, "grid_sample", args, [[[[[0, 0, 0], [0, 0, 6.3]]]]], tolerance=1e-6)


@every_target
def test_a_float16_grid_is_scaled_in_float32(target):
    """The fault reported in pytorch/pytorch#96429, on a row of 192 pixels."""
    # A coordinate, the first pixel that it reads, that pixel and the next, and the sample.
    xs, pixels, lefts, rights, wanted = zip(
        (-0.9375, 5, -2.0, -1.75, -1.875),
        (-0.27685546875, 68, 1.5, 0.0, 0.1171875),
        (0.384033203125, 132, 1.75, -1.25, 0.6484375),
        (0.58056640625, 151, -0.25, 2.0, 0.27734375),
        (0.70556640625, 163, 0.0, -0.25, -0.05859375),
        (0.8125, 173, 1.0, 1.75, 1.375),
        (0.90185546875, 182, 0.75, 2.0, 0.84765625),
        (0.97314453125, 188, -1.75, 2.0, 1.70703125),
    )
    image = np.full((1, 1, 1, 192), 9, np.float16)
    image[..., pixels], image[..., np.add(pixels, 1)] = lefts, rights
    args = {"input": image, "grid": along_x(xs, "float16")}
    assert_gives(target, "grid_sample", args, [[[[wanted]]]])


@every_target
def test_nearest_rounds_halves_to_even_in_the_gradient_too(target):
    """The fault reported in pytorch/pytorch#97000."""
    grid = np.float32([[[[-0.5, -0.5], [0.5, -0.5], [0, 0.5], [-0.75, 0], [-1, 0.5]]]])
    args = {"input": np.float32([[[[1, 2, 3, 4], [5, 6, 7, 8]]]]), "grid": grid, "mode": "nearest"}
    assert_gives(target, "grid_sample", args, [[[[[1, 3, 7, 1, 5]]]]])
    wanted = [[[[[2, 0, 1, 0], [1, 0, 1, 0]]]], np.zeros(grid.shape)]
    assert_gives(target, "grid_sample", args, wanted, np.ones((1, 1, 1, 5), np.float32))


@every_code_path
@pytest.mark.parametrize(
    ("padding_mode", "wanted"),
    [("zeros", [0, 0, 0, 0, 2]), ("border", [0, 4, 1, 4, 4]), ("reflection", [0, 2, 2, 2, 3])],
)
def test_nan_gives_zero_and_infinity_gives_padding(target, padding_mode, wanted):
    grid = along_x([np.nan, np.inf, -np.inf, 3e38, 1.5])
    args = {"input": np.float32([[[[1, 2, 4]]]]), "grid": grid}
    args |= {"padding_mode": padding_mode, "align_corners": True}
    assert_gives(target, "grid_sample", args, [[[[wanted]]]])
    grad = np.float32([[[[np.inf, 0, 0, 0, 0]]]])
    assert_gives(target, "grid_sample", args, [np.zeros((1, 1, 1, 3)), np.zeros(grid.shape)], grad)


@every_code_path
def test_bicubic_overshoots_a_step(target):
    # Half way between pixels the weights are -3/32, 19/32, 19/32, -3/32.
    args = {"input": np.float32([[[[0, 0, 32, 32, 32]]]]), "grid": along_x([-0.25, 0.25])}
    args |= {"mode": "bicubic", "align_corners": True}
    assert_gives(target, "grid_sample", args, [[[[[16, 35]]]]], tolerance=1e-6)


@every_code_path
@settings(max_examples=5)
@given(data=st.data())
def test_the_gradient_to_the_input_is_the_adjoint(target, data):
    mode, axes = data.draw(st.sampled_from(FILTERS))
    args = sampling(
        data.draw(st.tuples(*[st.integers(1, 6)] * axes)),
        9,
        reach=1.5,
        mode=mode,
        padding_mode=data.draw(st.sampled_from(PADDING_MODES)),
        align_corners=data.draw(st.booleans()),
        channels_last=data.draw(st.booleans()),
    )
    assert_gradient_is_the_adjoint(target, "grid_sample", args, ["input"])


@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
@pytest.mark.parametrize(("padding_mode", "aligned"), list(product(PADDING_MODES, [False, True])))
@every_filter
def test_matches_torch_with_both_gradients(target, mode, axes, padding_mode, aligned):
    torch = pytest.importorskip("torch")
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": aligned}
    args = sampling((3, 2, 5)[-axes:], 48, reach=1.2, batch=2, **options)
    # Some far outside, and some on pixels' centres and edges.
    args["grid"][..., :16, :] *= 4
    args["grid"][..., 8:32, :] = np.round(args["grid"][..., 8:32, :] * 4) / 4
    grad = normal((2, 2, *args["grid"].shape[1:-1]), seed=1)
    tensors = [
        torch.tensor(args[key], dtype=torch.float64, requires_grad=True)
        for key in ("input", "grid")
    ]
    result = torch.nn.functional.grid_sample(*tensors, **options)
    gradients = torch.autograd.grad(result, tensors, torch.tensor(grad, dtype=torch.float64))
    for given_grad, wanted in [(None, [result]), (grad, gradients)]:
        wanted = [tensor.detach().numpy() for tensor in wanted]
        assert_gives(target, "grid_sample", args, wanted, given_grad, GRID_SAMPLE.tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels_last", [False, True])
@every_filter
def test_cpu_every_method_inside_and_across_the_edges(mode, axes, channels_last, dtype):
    options = {"mode": mode, "channels_last": channels_last}
    with on("cpu"):
        for channels, padding_mode in zip((1, 3, 19), PADDING_MODES):
            args = sampling((5, 9, 11)[-axes:], 531, channels, dtype, **options)
            args["grid"][..., :256, :] = samples.cast(
                samples.widen(args["grid"][..., :256, :]) / 2, dtype
            )
            args["grid"][..., 300:340, 0] = 7
            args["grid"][..., 400::50, -1] = np.nan
            assert_matches_oracle("grid_sample", {**args, "padding_mode": padding_mode})


@pytest.mark.parametrize("dtype", FLOATS)
@every_filter
def test_cpu_a_smooth_path_through_several_channels(mode, axes, dtype):
    args = sampling((5, 9, 11)[-axes:], 2100, 7, dtype, mode=mode)
    path = 1.3 * np.sin(np.outer(np.linspace(0, 1, 2100), [29, 11, 5][:axes]))
    args["grid"][...] = samples.cast(path, dtype)
    with on("cpu"):
        assert_matches_oracle("grid_sample", args)


@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_cpu_images_smaller_than_the_filter(mode, padding_mode):
    with on("cpu"):
        for size, aligned in product([(1, 1), (2, 3), (3, 1), (1, 4), (4, 2)], [False, True]):
            options = {"mode": mode, "padding_mode": padding_mode, "align_corners": aligned}
            assert_matches_oracle("grid_sample", sampling(size, 40, reach=4, **options))


@pytest.mark.parametrize(("channels", "channels_last"), [(2, False), (17, False), (17, True)])
@every_filter
def test_cpu_a_nan_pixel_or_gradient_spoils_only_its_own_taps(mode, axes, channels, channels_last):
    args = sampling(
        (5, 6, 7)[-axes:], 300, channels, reach=1.5, mode=mode, channels_last=channels_last
    )
    args["input"].flat[::101] = np.nan
    (sampled,) = run("cpu", "grid_sample", args)
    assert_close([sampled], expected("grid_sample", args), GRID_SAMPLE.tolerance)
    grad = samples.draw_grad(sampled)
    grad.flat[::101] = np.nan
    gradients = run("cpu", "grid_sample", args, grad)
    assert_close(gradients, expected("grid_sample", args, grad), GRID_SAMPLE.tolerance)


@pytest.mark.parametrize(("channels", "channels_last"), [(5, False), (35, True)])
def test_cpu_outputs_that_are_written_past_the_cache(channels, channels_last):
    args = sampling((31, 33), 530_001 // channels, channels, batch=2, channels_last=channels_last)
    wanted = expected("grid_sample", args)
    assert_close(run("cpu", "grid_sample", args), wanted, GRID_SAMPLE.tolerance)


def test_cpu_finds_the_last_pixel_of_an_axis_too_long_for_float32():
    image = np.zeros((1, 1, 1, 2**24 + 4), np.float16)
    image[..., -1] = 1
    args = {"input": image, "grid": along_x([1, 9]), "padding_mode": "border"}
    assert run("cpu", "grid_sample", args)[0].tolist() == [[[[1, 1]]]]


@pytest.mark.parametrize(("channels", "channels_last"), [(1, False), (3, True), (19, False)])
@every_filter
def test_cpu_result_does_not_depend_on_the_thread_count(mode, axes, channels, channels_last):
    options = {"mode": mode, "channels_last": channels_last}
    args = sampling((5, 9, 11)[-axes:], 130_000 // (1 + channels // 4), channels, **options)
    assert_same_at_any_thread_count("grid_sample", args)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@every_filter
def test_cpu_threads_skip_only_the_blocks_that_miss_their_rows(mode, axes, padding_mode):
    """The grid sweeps the outermost axis slowly, so each block of samples reaches few rows."""
    for align_corners, dtype in [(False, np.float32), (True, np.float64)]:
        grid = np.random.default_rng(0).uniform(-1.1, 1.1, (60_000, axes))
        grid[:, -1] = np.linspace(-1.3, 1.3, len(grid))
        grid[5::7001, -1] = np.resize([np.nan, np.inf, -np.inf], 9)
        args = {
            "input": normal((1, 1, 67, 5, 6)[: 2 + axes]),
            "grid": grid.reshape((1,) * axes + grid.shape).astype(dtype),
            "mode": mode,
            "padding_mode": padding_mode,
            "align_corners": align_corners,
        }
        with on("cpu"):
            assert_same_at_any_thread_count("grid_sample", args)
            if mode == "bilinear" and padding_mode == "border":
                assert_matches_oracle("grid_sample", {**args, "grid": args["grid"][..., ::2, :]})


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"mode": "linear"}, ValueError, "mode must be one of 'bilinear', .* got 'linear'"),
        ({"padding_mode": "wrap"}, ValueError, "padding_mode must be one of .* got 'wrap'"),
        ({"align_corners": "no"}, TypeError, "align_corners must be True or False, got 'no'"),
        ({"input": np.ones((1, 2, 3))}, ValueError, "input must have 4 or 5 axes, got 3"),
        ({"grid": np.ones((1, 1, 2, 3))}, ValueError, r"grid must have shape \(B, Ho, Wo, 2\)"),
        ({"grid": np.ones((2, 1, 2, 2))}, ValueError, "grid must .* with B = 1 as in input"),
        (sampling((2, 2, 2), 1, mode="bicubic"), ValueError, "mode 'bicubic' needs .* 4 axes"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=f"^grid_sample: {message}"):
        ms_ops.grid_sample(**{**sampling((3, 3), 2), **change})


def test_align_corners_none_is_false_as_in_torch():
    args = sampling((3, 3), 5)
    unset = ms_ops.grid_sample(**args, align_corners=None)
    np.testing.assert_array_equal(unset, ms_ops.grid_sample(**args, align_corners=False))


@pytest.mark.huge
@pytest.mark.parametrize("size", [(2**16, 2**16), (2**11, 2**10, 2**11)])
def test_cpu_one_plane_past_2_to_the_31_pixels(size):
    image = np.zeros((1, 1, *size), np.float16)  # Only the pages that are touched take memory.
    image.flat[-2:] = 4, 8
    grid = np.ones((1, *[1] * len(size), len(size)), np.float32)
    grid[..., 0] -= 2 / size[-1]
    args = {"input": image, "grid": grid, "padding_mode": "border"}
    assert run("cpu", "grid_sample", args)[0].item() == 6


@pytest.mark.huge
def test_cpu_gradient_past_2_to_the_31_elements():
    image = np.zeros((33, 1, 2**13, 2**13), np.float16)
    image[-1, 0, -1, -2:] = 4, 8
    args = {"input": image, "grid": np.tile(np.float32([1 - 2**-12, 1 - 2**-13]), (33, 1, 1, 1))}
    to_input, to_grid = run("cpu", "grid_sample", args, np.ones((33, 1, 1, 1), np.float16))
    assert to_input[:, 0, -1, -3:].tolist() == [[0, 0.5, 0.5]] * 33
    assert to_grid[-2:, 0, 0, 0].tolist() == [0, 4 * 2**12]


@pytest.mark.huge
@pytest.mark.parametrize("channels_last", [False, True])
def test_cpu_output_past_2_to_the_31_elements(channels_last):
    args = sampling((4, 4), 2**20, 2100, "float16", channels_last=channels_last)
    (sampled,) = run("cpu", "grid_sample", args)
    wanted = expected("grid_sample", {**args, "grid": args["grid"][:, :, -9:]})
    last = sampled[:, :, -9:] if channels_last else sampled[..., -9:]
    assert_close([last], wanted, GRID_SAMPLE.tolerance)
