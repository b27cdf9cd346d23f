import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ascend.support import assert_shared_evenly, checked_launches, every_chip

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


@every_chip
@pytest.mark.parametrize(
    ("shape", "dtype", "angle", "axes"),
    [
        ((540, 960, 3), "uint8", 90, (0, 1)),
        ((1025, 1027), "uint8", 270, (0, 1)),
        ((611, 523), "int32", 180, (0, 1)),
        ((3, 100_003), "int32", 90, (0, 1)),
        ((9, 65, 33, 31), "int16", 90, (2, 3)),
        ((5, 7, 9001), "int32", 90, (0, 1)),
        ((65, 70, 65), "int32", 90, (0, 2)),
    ],
)
def test_a_large_image_moves_once_on_all_cores(soc, shape, dtype, angle, axes):
    image = image_of(shape, dtype)
    (launch,) = checked_launches(soc, "rotate", {"image": image, "angle": angle, "axes": axes})
    assert image.nbytes > 1e6
    assert launch.gm_bytes <= 1.25 * 2 * image.nbytes
    assert launch.scalar_gm_accesses == 0
    assert_shared_evenly(launch)
