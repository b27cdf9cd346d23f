import numpy as np
import pytest

import ms_ops
from ms_ops.backends import emulator
from tests.ascend.support import copy_cycles, every_chip

both_sizes = pytest.mark.parametrize("dtype", ["float32", "float16"])


def checked_launch(shape, dtype, soc="ascend910b"):
    source = np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype)
    with ms_ops.record_launches() as launches:
        (moved,) = emulator.project("axis_to_end").run("MsOpsAxisToEnd", [source], [], soc=soc)
    np.testing.assert_array_equal(moved, np.moveaxis(source, 1, -1))
    return launches[0]


@every_chip
@both_sizes
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (3, 3, 1001), (2, 1001, 3), (2, 17, 33, 35), (1, 515, 259)], ids=str
)
def test_ragged_shapes(soc, dtype, shape):
    checked_launch(shape, dtype, soc)


@both_sizes
@pytest.mark.parametrize(
    "shape",
    [(4, 3, 50_001), (2, 100_000, 3), (1, 16, 32768), (1, 67, 8191), (32, 512, 49)],
    ids=str,
)
def test_it_costs_little_more_than_a_copy(dtype, shape):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    assert checked_launch(shape, dtype).cycles <= 1.5 * copy_cycles(2 * size)
