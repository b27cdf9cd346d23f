import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from ms_ops.specs.grid_sample import MODES, PADDING_MODES
from tests.ascend.support import checked_launches, every_chip, two_chips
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


@every_chip
@settings(max_examples=40)
@given(
    kind=st.sampled_from(FILTERS),
    batch=st.integers(1, 3),
    channels=st.sampled_from([1, 3, 8, 9, 17, 64, 65, 130]),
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
@pytest.mark.parametrize("channels", [2, 9], ids=["patches", "pixels"])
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
    for (axes, mode), channels, last, dtype in itertools.product(
        FILTERS, (1, 4, 8, 9, 16, 24, 64, 5000), (0, 1), ("float32", "float16")
    ):
        points = (1,) * (axes - 1) + (10**7,)
        inputs = [((1, *(9,) * axes, channels), dtype), ((1, *points, axes), "float32")]
        grad = ((1, *points, channels) if last else (1, channels, *points), dtype)
        attrs = (MODES.index(mode), 0, 0, last)
        for name, tensors in ("MsOpsGridSample", inputs), ("MsOpsGridSampleGrad", [*inputs, grad]):
            assert project.dry_run(name, tensors, attrs, soc=soc, fields={"units": 0}) > 0


@every_chip
@pytest.mark.parametrize("channels", [3, 16], ids=["patches", "pixels"])
def test_every_launch_moves_its_data_by_dma(soc, channels):
    args = arguments(3, channels, (80, 96), (1, 1))
    args["grid"] = warp(3, 80, 96)
    launches = checked_launches(soc, "grid_sample", args)
    assert {launch.kernel for launch in launches} == {
        f"MsOps{name}"
        for name in ("AxisToEnd", "GridSample", "GridSampleGrad", "GridSampleGradInput")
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
        gradients = samples.run(ms_ops.grid_sample, args, "arrays", grad, ("input", "grid"))
    assert gradients[0].item() == 5000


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
@pytest.mark.parametrize("channels", [1, 16], ids=["patches", "pixels"])
def test_offsets_past_2_to_the_31_elements(soc, channels):
    """Only the pages that are touched take memory."""
    image = np.zeros((1, 2**16 + 1, 2**15 // channels + 1, channels), np.float16)
    image[0, -1, -1], image[0, -1, 0] = 3, 5
    grid = np.float32([[[[1, 1], [-1, 1], [1, -1]]]])
    with on(f"emulator-{soc}"):
        sampled = ms_ops.grid_sample(image, grid, align_corners=True, channels_last=True)
    assert (sampled[0, 0].T == [3, 5, 0]).all()
