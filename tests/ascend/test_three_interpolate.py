import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from tests.ascend.support import assert_no_cliff, checked_launches, every_chip
from tests.support import assert_close, expected, on

LENGTHS = st.sampled_from([1, 3, 7, 9, 16, 17, 33, 70, 257])
FLOATS = st.sampled_from(["float32", "float16"])


def arguments(batch, channels, points, targets, dtype="float32", weight="float32", index="int64"):
    rng = np.random.default_rng(0)
    return {
        "features": samples.cast(rng.normal(size=(batch, channels, points)), dtype),
        "indices": rng.integers(0, points, (batch, targets, 3)).astype(index),
        "weight": samples.cast(rng.random((batch, targets, 3)), weight),
    }


@every_chip
@settings(max_examples=30)
@given(
    sizes=st.tuples(st.integers(1, 3), LENGTHS, LENGTHS, LENGTHS),
    types=st.tuples(FLOATS, FLOATS, st.sampled_from(["int32", "int64"])),
)
def test_any_sizes_and_types(soc, sizes, types):
    checked_launches(soc, "three_interpolate", arguments(*sizes, *types))


@every_chip
@pytest.mark.parametrize("sizes", [(1, 5000, 20, 24), (1, 2, 200_000, 300)], ids=str)
def test_no_size_is_limited_by_ub(soc, sizes):
    launches = checked_launches(soc, "three_interpolate", arguments(*sizes))
    assert not any(launch.scalar_gm_accesses for launch in launches)


@every_chip
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_channels_that_pass_through_ub_in_segments(soc, dtype):
    args = arguments(1, 2, 17_001, 14_001, dtype)
    inputs = [(array.shape, array.dtype.name) for array in args.values()]
    tiling = emulator.project("three_interpolate").tiling(
        "MsOpsThreeInterpolate", inputs, [], soc=soc
    )
    assert 0 < tiling.fields["segment"] < 17_001
    checked_launches(soc, "three_interpolate", args)


def assert_no_cliff_in_any_launch(calls, work):
    """The forward call's launch, and each of the gradient's."""
    launches = [checked_launches("ascend910b", "three_interpolate", args) for args in calls]
    for cycles in np.transpose([[launch.cycles for launch in each] for each in launches]):
        assert_no_cliff(cycles, work)


def test_no_cliff_as_the_points_grow():
    sizes = [1000, 2048, 4096, 8192, 16384, 32768, 65536, 100_000, 200_000]
    assert_no_cliff_in_any_launch((arguments(1, 8, m, 4096) for m in sizes), [1] * len(sizes))


def test_no_cliff_as_the_channels_grow():
    sizes = [1, 3, 8, 17, 64, 131, 512]
    assert_no_cliff_in_any_launch((arguments(1, c, 1000, 1024) for c in sizes), sizes)


@every_chip
@pytest.mark.parametrize("points", [40, 90_000], ids=["whole_lines", "a_copy_for_each_pick"])
def test_a_bad_index_adds_nothing_and_has_no_gradient(soc, points):
    bad = [points, -1, 2**31, 2**32, -(2**63)]
    taps = np.s_[:, : len(bad), 1]
    args, harmless = arguments(2, 5, points, 50), arguments(2, 5, points, 50)
    args["indices"][taps], args["weight"][taps], harmless["weight"][taps] = bad, np.inf, 0
    with on(f"emulator-{soc}"):
        output = samples.run(ms_ops.three_interpolate, args, "arrays")
        grad = samples.draw_grad(output[0])
        found = samples.run(ms_ops.three_interpolate, args, "arrays", grad, ("features", "weight"))
    wanted = expected("three_interpolate", harmless, grad)
    wanted[1][taps] = 0
    assert_close(output + found, expected("three_interpolate", harmless) + wanted, 1e-6)
