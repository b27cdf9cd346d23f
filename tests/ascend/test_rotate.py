import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ms_ops.backends import emulator
from tests.ascend.support import assert_no_cliff, checked_launches, copy_cycles, every_chip

# One off a block, a repeat and a tile, for every element size.
LENGTHS = st.sampled_from([1, 2, 3, 7, 9, 15, 16, 17, 31, 33, 65, 129])


def image_of(shape, dtype):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


@every_chip
@settings(max_examples=60)
@given(
    shape=st.lists(LENGTHS, min_size=2, max_size=5).filter(lambda shape: np.prod(shape) < 50_000),
    dtype=st.sampled_from(["uint8", "int16", "int32", "int64"]),
    turns=st.integers(0, 3),
    data=st.data(),
)
def test_any_shape_type_and_axes(soc, shape, dtype, turns, data):
    axes = tuple(data.draw(st.permutations(range(len(shape))))[:2])
    args = {"image": image_of(shape, dtype), "angle": 90 * turns, "axes": axes}
    checked_launches(soc, "rotate", args)


def launch_of(shape, dtype, angle, axes=(0, 1), soc="ascend910b"):
    args = {"image": image_of(shape, dtype), "angle": angle, "axes": axes}
    (launch,) = checked_launches(soc, "rotate", args)
    return launch


@every_chip
@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 515, 1, 545), "uint8"),
        ((1, 259, 2, 290, 3), "uint8"),
        ((2, 259, 1, 290), "int16"),
        ((1, 195, 1, 258, 3), "int16"),
        ((2, 259, 1, 290), "int32"),
    ],
    ids=str,
)
def test_ragged_planes_are_transposed_in_ub(soc, turns, shape, dtype):
    tiling = emulator.project("rotate").tiling(
        "MsOpsRotate", [(shape, dtype)], [turns, 1, 3], soc=soc
    )
    assert tiling.fields["by_planes"]
    assert launch_of(shape, dtype, 90 * turns, (1, 3), soc).scalar_gm_accesses == 0


@every_chip
@pytest.mark.parametrize(
    ("shape", "dtype", "axes"),
    [
        ((3, 30_003), "int32", (0, 1)),
        ((9, 165, 11, 13), "int16", (2, 3)),
        ((5, 7, 9001), "uint8", (0, 1)),
    ],
    ids=str,
)
def test_other_shapes_go_through_gather(soc, shape, dtype, axes):
    tiling = emulator.project("rotate").tiling("MsOpsRotate", [(shape, dtype)], [1, *axes], soc=soc)
    assert not tiling.fields["by_planes"]
    assert launch_of(shape, dtype, 90, axes, soc).scalar_gm_accesses == 0


@pytest.mark.parametrize("angle", [90, 180, 270])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1024, 1088), "uint8"),
        ((375, 1242, 3), "uint8"),
        ((768, 704), "int16"),
        ((375, 621, 3), "int16"),
        ((611, 523), "int32"),
        ((3, 100_003), "int32"),
        ((67, 65, 64), "int32"),
        ((375, 401), "int64"),
    ],
    ids=str,
)
def test_it_costs_at_most_twice_a_copy(shape, dtype, angle):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    assert size > 1e6
    assert launch_of(shape, dtype, angle).cycles <= 2 * copy_cycles(2 * size)


@pytest.mark.parametrize(("pixel", "dtype"), [((), "uint8"), ((3,), "uint8"), ((), "int32")])
def test_no_cliff_as_the_image_grows(pixel, dtype):
    sides = [8, 16, 31, 32, 33, 64, 100, 256, 257, 512, 513]
    cycles = [launch_of((side, side, *pixel), dtype, 90).cycles for side in sides]
    assert_no_cliff(cycles, np.square(sides))
