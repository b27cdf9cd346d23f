import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from ms_ops.selection import SOCS
from ms_ops.specs.grid_sample import MODES, PADDING_MODES
from tests.ascend.support import (
    assert_no_cliff,
    checked_launches,
    cycles_of,
    every_chip,
    two_chips,
)
from tests.support import assert_close, expected, on

FILTERS = [(2, mode) for mode in MODES] + [(3, "bilinear"), (3, "nearest")]
FLOATS = st.sampled_from(["float32", "float16"])


def arguments(batch, channels, pixels, points, dtypes=("float32",) * 2, reach=1.1, **options):
    rng = np.random.default_rng(0)
    last = options.get("channels_last")
    image = rng.standard_normal((batch, *pixels, channels) if last else (batch, channels, *pixels))
    grid = rng.uniform(-reach, reach, (batch, *points, len(pixels)))
    return {
        "input": samples.cast(image, dtypes[0]),
        "grid": samples.cast(grid, dtypes[1]),
        **options,
    }


def warp(batch, *sides):
    """The identity grid under a small random affine map for each sample."""
    rng, axes = np.random.default_rng(0), len(sides)
    lines = np.meshgrid(*(np.linspace(-1, 1, side) for side in sides), indexing="ij")
    identity = np.stack([*lines[::-1], np.ones(sides)], -1)
    maps = np.eye(axes + 1, axes) + rng.normal(0, 0.1, (batch, axes + 1, axes))
    return np.stack([identity @ each for each in maps]).astype(np.float32)


def scattered(batch, *sides):
    return np.random.default_rng(0).uniform(-1, 1, (batch, *sides, len(sides))).astype(np.float32)


def half_padded(batch, *sides):
    grid = scattered(batch, *sides)
    grid[:, sides[0] // 2 :] = 0
    return grid


GRIDS = {
    "smooth": warp,
    "scattered": scattered,
    "zoomed": lambda *sizes: 0.2 * warp(*sizes) + 0.3,
    "mostly_outside": lambda *sizes: 4 * warp(*sizes),
    "few_pixels": lambda *sizes: 0.03 * scattered(*sizes) + 0.3,
    "one_patch": lambda *sizes: 0.001 * scattered(*sizes) + 0.3,
    "half_padded": half_padded,
}


def on_grid(grid, batch, channels, pixels, points=None, **options):
    args = arguments(batch, channels, pixels, (1,) * len(pixels), **options)
    return {**args, "grid": GRIDS[grid](batch, *(points or pixels))}


def gradients(args, grad):
    return samples.run(ms_ops.grid_sample, args, "arrays", grad, ("input", "grid"))


def both_cycles(args):
    """Of sampling, and of its gradient."""
    image, grid = args["input"], args["grid"]
    grad = np.ones((*grid.shape[:-1], image.shape[-1 if args.get("channels_last") else 1]), "f4")
    grad = grad if args.get("channels_last") else np.moveaxis(grad, -1, 1).copy()
    return cycles_of(ms_ops.grid_sample, **args), cycles_of(gradients, args, grad)


@every_chip
@settings(max_examples=40)
@given(
    kind=st.sampled_from(FILTERS),
    batch=st.integers(1, 3),
    channels=st.sampled_from([1, 3, 8, 9, 17, 33, 64, 65, 130]),
    pixels=st.tuples(*[st.sampled_from([1, 2, 3, 5, 12])] * 3),
    points=st.sampled_from([1, 7, 15, 33, 65, 333]),
    dtypes=st.tuples(FLOATS, FLOATS),
    padding_mode=st.sampled_from(PADDING_MODES),
    flags=st.tuples(st.booleans(), st.booleans()),
)
def test_any_sizes_and_options(
    soc, kind, batch, channels, pixels, points, dtypes, padding_mode, flags
):
    axes, mode = kind
    args = arguments(batch, channels, pixels[:axes], (1, 1, points)[-axes:], dtypes, 2.5)
    args.update(mode=mode, padding_mode=padding_mode, align_corners=flags[0])
    if flags[1]:
        args.update(input=np.moveaxis(args["input"], 1, -1).copy(), channels_last=True)
    checked_launches(soc, "grid_sample", args)


@two_chips
@pytest.mark.parametrize("channels", [2, 33], ids=["planes", "rows"])
@pytest.mark.parametrize("kind", FILTERS, ids=str)
def test_every_padding_and_alignment_on_pixel_centres_edges_and_halves(soc, channels, kind):
    axes, mode = kind
    for padding_mode, aligned in itertools.product(PADDING_MODES, (False, True)):
        pixels = (2, 3, 5) if aligned else (1, 2, 4)
        args = arguments(1, channels, pixels[-axes:], (1, 1, 90)[-axes:], reach=5, mode=mode)
        args.update(padding_mode=padding_mode, align_corners=aligned)
        args["grid"] = np.round(args["grid"] * 4) / 4
        checked_launches(soc, "grid_sample", args)


@every_chip
@pytest.mark.parametrize("grid", GRIDS)
def test_regions_cover_every_pixel_once_however_the_points_fall(soc, grid):
    """The emulator refuses a byte of the sums that two cores write, or that none does."""
    turn = list(GRIDS).index(grid) + SOCS.index(soc)
    for case, (axes, mode) in enumerate(FILTERS, turn):
        args = on_grid(
            grid,
            1 + case // 3 % 2,
            (3, 12, 1, 36)[case % 4],
            (5, 50, 61)[-axes:],
            (2, 23, 49) if axes == 3 else (46, 49),
            mode=mode,
            padding_mode=PADDING_MODES[case % 3],
            channels_last=turn % 2 == 1,
        )
        checked_launches(soc, "grid_sample", args)


@two_chips
@pytest.mark.parametrize("grid", ["one_patch", "half_padded"])
def test_a_crowd_in_a_batch_too_large_for_spare_rows(soc, grid):
    checked_launches(soc, "grid_sample", on_grid(grid, 9, 9, (20, 20), (32, 33)))


@two_chips
@pytest.mark.parametrize("grid", ["scattered", "one_patch", "mostly_outside"])
def test_an_infinite_gradient_reaches_only_the_pixels_that_its_point_reads(soc, grid):
    args = on_grid(grid, 1, 2, (30, 30), (48, 48))
    grad = np.ones((1, 2, 48, 48), np.float32)
    grad[0, 0, ::5, ::7] = np.inf
    with on(f"emulator-{soc}"):
        to_input, _ = gradients(args, grad)
    reached, _ = expected("grid_sample", args, np.isinf(grad).astype(np.float32))
    assert (np.isfinite(to_input) == (reached == 0)).all()


@two_chips
@pytest.mark.parametrize("kind", FILTERS, ids=str)
def test_no_channels_on_a_grid_of_many_scans(soc, kind):
    axes, mode = kind
    for dtype, last in itertools.product(("float32", "float16"), (False, True)):
        pixels, points = (2,) * axes, (1, 1, 4096)[-axes:]
        args = arguments(1, 0, pixels, points, (dtype, dtype), mode=mode, channels_last=last)
        checked_launches(soc, "grid_sample", args)


@two_chips
def test_lines_of_the_sums_too_far_apart_for_one_copy(soc):
    args = arguments(1, 1, (2, 70_000), (3, 5), align_corners=True)
    args["grid"] = np.round(args["grid"])
    checked_launches(soc, "grid_sample", args)


@every_chip
@pytest.mark.parametrize("channels_last", [False, True], ids=["first", "last"])
@pytest.mark.parametrize("sizes", [(1, 5000, (3, 4), (3, 7)), (1, 2, (300, 400), (9, 9))], ids=str)
def test_no_size_is_limited_by_ub(soc, sizes, channels_last):
    checked_launches(soc, "grid_sample", arguments(*sizes, channels_last=channels_last))


@two_chips
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_a_side_too_long_to_round_in_one_step(soc, mode):
    args = arguments(1, 1, (1, 1), (1, 200), mode=mode, channels_last=True)
    args["input"] = np.resize(np.arange(1000, dtype=np.float32), (1, 1, 2**23 + 2, 1))
    with on(f"emulator-{soc}"):
        assert_close([ms_ops.grid_sample(**args)], expected("grid_sample", args), 1e-6)


@two_chips
@pytest.mark.parametrize("mode", MODES)
def test_border_finds_a_last_pixel_whose_position_float32_rounds_up(soc, mode):
    image = np.zeros((1, 1, 2**24 + 4, 1), np.float16)
    image[0, 0, -1] = 7
    grid = np.float32([[[[2, 0]]]])
    with on(f"emulator-{soc}"):
        assert ms_ops.grid_sample(image, grid, mode, "border", channels_last=True).item() == 7


@two_chips
def test_the_longest_tiles_fit_ub(soc):
    project = emulator.project("grid_sample")
    for (axes, mode), channels, side, last, dtype in itertools.product(
        FILTERS, (1, 4, 8, 16, 32, 33, 64, 5000), (9, 24, 160), (0, 1), ("float32", "float16")
    ):
        points = (1,) * (axes - 1) + (10**7,)
        inputs = [((1, *(side,) * axes, channels), dtype), ((1, *points, axes), dtype)]
        grad = ((1, *points, channels) if last else (1, channels, *points), dtype)
        attrs = (MODES.index(mode), PADDING_MODES.index("reflection"), 0, last)
        for name, tensors in ("MsOpsGridSample", inputs), ("MsOpsGridSampleGrad", [*inputs, grad]):
            assert project.dry_run(name, tensors, attrs, soc=soc, fields={"units": 0}) > 0


@every_chip
@pytest.mark.parametrize(
    ("batch", "channels", "suffix"), [(9, 3, ""), (2, 40, "Sliced")], ids=["planes", "rows"]
)
def test_every_launch_moves_its_data_by_dma(soc, batch, channels, suffix):
    args = on_grid("smooth", batch, channels, (40, 48))
    launches = checked_launches(soc, "grid_sample", args)
    assert {launch.kernel for launch in launches} == {
        f"MsOps{name}"
        for name in (
            "AxisToEnd",
            "GridSample",
            f"GridSampleGrad{suffix}",
            f"GridSampleGradInput{suffix}",
        )
    }
    for launch in launches:
        assert launch.scalar_gm_accesses == 0


@every_chip
def test_with_channels_last_one_launch_moves_only_the_grid_the_taps_and_the_result(soc):
    args = arguments(2, 32, (50, 60), (40, 50), padding_mode="border", channels_last=True)
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        sampled = ms_ops.grid_sample(**args)
    (launch,) = launches
    assert launch.gm_bytes <= 1.01 * (args["grid"].nbytes + (4 + 1) * sampled.nbytes)


@two_chips
def test_half_precision_gradients_are_summed_in_float32(soc):
    """In float16, adding 1 changes nothing from 2,048 on."""
    args = {"input": np.ones((1, 1, 1, 1), np.float16), "grid": np.zeros((1, 50, 100, 2), "f2")}
    grad = np.ones((1, 1, 50, 100), np.float16)
    with on(f"emulator-{soc}"):
        assert gradients(args, grad)[0].item() == 5000


@pytest.mark.parametrize(("grid", "last"), [("smooth", False), ("scattered", True)])
def test_no_cliff_from_tiny_grids_to_large_ones(grid, last):
    sides = (4, 16, 32, 45, 64, 91, 128, 181)
    found = [both_cycles(on_grid(grid, 1, 3, (side, side), channels_last=last)) for side in sides]
    for cycles in zip(*found):
        assert_no_cliff(cycles, np.square(sides))


@pytest.mark.parametrize(("grid", "last"), [("smooth", True), ("scattered", False)])
def test_no_cliff_in_channels(grid, last):
    counts = (1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 512)
    found = [both_cycles(on_grid(grid, 1, each, (40, 40), channels_last=last)) for each in counts]
    for cycles in zip(*found):
        assert_no_cliff(cycles, counts)


def test_a_smooth_grid_or_a_small_image_needs_no_copy_for_each_point():
    def cycles(grid, side):
        args = on_grid(grid, 1, 3, (side, side), (192, 192), channels_last=True)
        return cycles_of(ms_ops.grid_sample, **args)

    assert max(cycles("smooth", 192), cycles("scattered", 64)) < 0.55 * cycles("scattered", 192)


@pytest.mark.parametrize("channels", [4, 64])
def test_the_gradient_holds_up_however_the_points_crowd(channels):
    options = {"padding_mode": "border", "channels_last": True}
    found = {
        grid: both_cycles(on_grid(grid, 1, channels, (64, 64), **options))[1] for grid in GRIDS
    }
    assert found["one_patch"] < 1.5 * found["scattered"], found
    assert max(found.values()) < 4 * found["scattered"], found


@pytest.mark.parametrize(
    ("channels", "pixels", "points", "vendor_cycles"),
    [
        (4, (64, 64), (32, 32), (14_180, 36_829)),
        (4, (64, 176), (128, 176), (75_659, 606_683)),
        (36, (64, 64), (64, 64), (24_218, 141_473)),
        (128, (64, 64), (64, 64), (28_776, 146_648)),
    ],
    ids=str,
)
def test_no_more_cycles_than_the_vendors_kernels(channels, pixels, points, vendor_cycles):
    """The figures are the modelled cycles of DrivingSDK's kernels alone, at these sizes."""
    found = both_cycles(on_grid("scattered", 1, channels, pixels, points, channels_last=True))
    assert np.less_equal(found, vendor_cycles).all(), found


@pytest.mark.huge
@two_chips
@pytest.mark.parametrize(
    ("sizes", "mode"),
    [
        ((4, 3, (375, 1242), (375, 1242)), "bilinear"),
        ((1, 3, (375, 1242), (375, 1242)), "bicubic"),
        ((1, 4, (96, 96, 96), (96, 96, 96)), "bilinear"),
        ((1, 5000, (32, 40), (32, 40)), "bilinear"),
        ((1, 1, (4000, 4000), (400, 500)), "nearest"),
    ],
    ids=str,
)
def test_full_size(soc, sizes, mode):
    batch, channels, pixels, points = sizes
    args = arguments(batch, channels, pixels, (1,) * len(pixels), mode=mode)
    args["grid"] = warp(batch, *points)
    checked_launches(soc, "grid_sample", args)


@pytest.mark.huge
@two_chips
@pytest.mark.parametrize("channels", [1, 64], ids=["planes", "rows"])
def test_offsets_past_2_to_the_31_elements(soc, channels):
    """Only the pages that are touched take memory."""
    image = np.zeros((1, 2**16 + 1, 2**15 // channels + 1, channels), np.float16)
    image[0, -1, -1], image[0, -1, 0] = 3, 5
    grid = np.float32([[[[1, 1], [-1, 1], [1, -1]]]])
    with on(f"emulator-{soc}"):
        sampled = ms_ops.grid_sample(image, grid, align_corners=True, channels_last=True)
    assert (sampled[0, 0].T == [3, 5, 0]).all()
