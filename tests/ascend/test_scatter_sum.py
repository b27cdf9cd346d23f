"""The gradients of group_points, gather_points and three_interpolate to their features."""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from ms_ops.backends.npu.assembly import op_type
from ms_ops.backends.npu.plan import every_plan
from tests.ascend.support import assert_no_cliff, every_chip, two_chips

CROWDINGS = ("padded_balls", "empty_balls", "one_point", "five_points", "early_points")


def draw_indices(kind, shape, points):
    rng = np.random.default_rng(0)
    uniform = rng.integers(0, points, shape, np.int32)
    hits = np.sort(uniform)
    found = np.arange(shape[-1]) < rng.integers(1, shape[-1] + 1, (*shape[:-1], 1))
    balls = np.where(found, hits, hits[..., :1])
    return {
        "uniform": uniform,
        "padded_balls": balls,
        "empty_balls": balls * (rng.random((*shape[:-1], 1)) < 0.5),
        "one_point": uniform * 0 + points - 1,
        "five_points": uniform % 5 * 8,
        "early_points": uniform // 50,
    }[kind]


def gradient_cycles(indices, channels, points, soc="ascend910b", *, weighted=False, **options):
    """Checks the gradient, whose terms are small whole numbers so that any order is exact."""
    rng = np.random.default_rng(1)
    batch, last = len(indices), options.get("channels_last", False)
    dtype = options.get("dtype", "float32")
    weight = rng.integers(-2, 3, indices.shape) if weighted else np.ones(indices.shape)
    rows = rng.integers(-2, 3, (*indices.shape[: 2 if weighted else 3], channels), np.int8)
    terms = (rows[:, :, None] if weighted else rows) * weight[..., None].astype(np.float32)
    wanted = np.zeros((batch, points, channels), np.float32)
    np.add.at(wanted, (np.arange(batch)[:, None, None], indices), terms)
    if not last:
        rows, wanted = np.moveaxis(rows, -1, 1), np.moveaxis(wanted, -1, 1)

    function = ms_ops.three_interpolate if weighted else ms_ops.group_points
    args = {"features": np.zeros(wanted.shape, dtype), "indices": indices}
    args |= {"weight": weight.astype(dtype)} if weighted else {"channels_last": last}
    ((call, arrays),) = samples.kernel_calls(function, args)
    call, arrays = samples.gradient_call(call, arrays, np.ascontiguousarray(rows, dtype))

    def bind(launch):
        kernel, attrs = launch.signature.kernel, list(launch.signature.attrs.values())
        return lambda *inputs: emulator.project(kernel).run(op_type(kernel), inputs, attrs, soc=soc)

    with ms_ops.record_launches() as launches:
        found = every_plan(call)[-1 if options.get("former") else 0].chain(bind)(*arrays)
    np.testing.assert_array_equal(found[0], wanted.astype(dtype))
    return sum(each.cycles for each in launches if not each.kernel.endswith("GradWeight"))


@every_chip
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("dtype", "index"), [("float32", "int64"), ("float16", "int32")])
def test_crowded_points_are_summed_in_parts(soc, weighted, dtype, index):
    indices = draw_indices("empty_balls", (2, 130, 3 if weighted else 19), 301).astype(index)
    indices[1, ::3] = 300
    gradient_cycles(indices, 70, 301, soc, weighted=weighted, dtype=dtype)


@two_chips
@pytest.mark.parametrize(
    ("shape", "channels", "points"),
    [
        pytest.param((41, 200, 32), 1, 50, id="several_lists"),
        pytest.param((1, 9, 32), 1030, 600, id="several_tiles_of_channels"),
        pytest.param((1, 5, 100), 3, 200_000, id="200000_points"),
    ],
)
def test_no_size_is_limited_by_ub(soc, shape, channels, points):
    indices = draw_indices("empty_balls", shape, points)
    gradient_cycles(indices, channels, points, soc, channels_last=True)


def test_later_lists_go_on_from_the_stored_sums_of_every_window():
    indices = draw_indices("padded_balls", (8, 300, 32), 2000)
    gradient_cycles(indices, 17, 2000, "ascend310p", channels_last=True)


def test_a_part_with_more_points_than_one_set_of_sums_holds():
    points = 2**20 + 77
    indices = points - 1 - draw_indices("uniform", (1, 10, 8), 200)
    indices[0, 0] = np.arange(8) * 2**17
    gradient_cycles(indices, 1, points, "ascend310p", channels_last=True)


@two_chips
@pytest.mark.parametrize(
    "options", [{}, {"channels_last": True}, {"weighted": True}, {"dtype": "float16"}], ids=str
)
@pytest.mark.parametrize("channels", [9, 530])
def test_the_former_sequence_gives_the_same(soc, options, channels):
    indices = draw_indices("padded_balls", (2, 45, 3), 100)
    gradient_cycles(indices, channels, 100, soc, former=True, **options)


@pytest.mark.parametrize("kind", CROWDINGS)
def test_crowding_costs_little_more_than_uniform_picks(kind):
    uniform, crowded = (
        gradient_cycles(draw_indices(each, (1, 512, 32), 4096), 16, 4096)
        for each in ("uniform", kind)
    )
    assert crowded <= 1.5 * uniform


def test_no_cliff_as_the_points_grow():
    sizes = [1000, 4096, 16384, 50_000, 200_000]
    cycles = [gradient_cycles(draw_indices("uniform", (1, 256, 32), n), 8, n) for n in sizes]
    assert_no_cliff(cycles, [256 * 32 + n for n in sizes])


@pytest.mark.parametrize("weighted", [False, True])
def test_no_cliff_as_the_channels_grow(weighted):
    sizes = [1, 3, 8, 9, 32, 64, 67, 128, 259, 512]
    indices = draw_indices("uniform", (1, 2048, 3), 1000)
    assert_no_cliff([gradient_cycles(indices, c, 1000, weighted=weighted) for c in sizes], sizes)
