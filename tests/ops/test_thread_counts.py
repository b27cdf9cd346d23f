"""The CPU kernels give the same bits on any number of threads, down to the sign of a zero.

The thread count decides which samples share a vector and which fall to a loop's tail. Ordinary
values round alike either way, so these inputs are full of zeros, infinities and NaNs of both signs.
"""

from itertools import product

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.schema import FLOATS
from ms_ops.specs.grid_sample import PADDING_MODES
from tests.ops import bev_scenes
from tests.ops.dense_support import run

FILTERS = [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)]
every_dtype = pytest.mark.parametrize("dtype", FLOATS)


def awkward(rng, shape, dtype):
    values = [0.0, -0.0, 1.5, -0.3, np.inf, -np.inf, np.nan, -np.nan]
    return samples.cast(rng.choice(values, shape, p=[0.3, 0.3, 0.198, 0.198] + [0.001] * 4), dtype)


def assert_same_bits(name, args):
    before, results = ms_ops.get_num_threads(), []
    try:
        for threads in (1, 2, 3, 7):
            ms_ops.set_num_threads(threads)
            output = run("cpu", name, args)[0]
            grad = awkward(np.random.default_rng(1), output.shape, output.dtype.name)
            results.append([output, *run("cpu", name, args, grad)])
    finally:
        ms_ops.set_num_threads(before)
    for others in results[1:]:
        for one, other in zip(results[0], others, strict=True):
            np.testing.assert_array_equal(
                other.view(f"u{one.itemsize}"), one.view(f"u{one.itemsize}")
            )


@pytest.mark.parametrize(("channels", "dtype"), [(5, "float16"), (9, "float32"), (20, "bfloat16")])
def test_grid_sample_where_threads_share_a_large_tile(channels, dtype):
    rng = np.random.default_rng(0)
    grid = rng.uniform(-1.1, 1.1, (1, 1, 40_003, 2)).astype(np.float32)
    assert_same_bits(
        "grid_sample", {"input": awkward(rng, (1, channels, 370, 370), dtype), "grid": grid}
    )


@every_dtype
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(("mode", "axes"), FILTERS)
def test_grid_sample(mode, axes, padding_mode, dtype):
    rng, size = np.random.default_rng(0), (5, 9, 17)[-axes:]
    for channels, channels_last in [(1, False), (3, False), (9, False), (3, True), (9, True)]:
        # Mostly on pixels' centres, where weights are zeros, and now and then on or past an edge.
        grid = rng.integers(-2, 2, (1, *[1] * (axes - 1), 30_011, axes)) / 4
        rare = rng.random(grid.shape) < 0.04
        grid[rare] = rng.choice([-1.5, -1, -0.9, 0.3, 1, 1.5, np.nan], rare.sum())
        shape = (1, *size, channels) if channels_last else (1, channels, *size)
        args = {"input": awkward(rng, shape, dtype), "grid": samples.cast(grid, dtype)}
        args |= {"mode": mode, "padding_mode": padding_mode, "channels_last": channels_last}
        assert_same_bits("grid_sample", {**args, "align_corners": channels == 3})


@every_dtype
def test_group_points(dtype):
    rng = np.random.default_rng(0)
    for channels, channels_last in product([1, 3, 19], [False, True]):
        shape = (1, 5003, channels) if channels_last else (1, channels, 5003)
        args = {"features": awkward(rng, shape, dtype), "channels_last": channels_last}
        assert_same_bits("group_points", {**args, "indices": rng.integers(-1, 5003, (1, 9001, 7))})


@every_dtype
def test_bev_pool(dtype):
    rng = np.random.default_rng(0)
    args = bev_scenes.rows(100_003, 11, (2, 1, 29, 31))
    assert_same_bits("bev_pool", {**args, "feats": awkward(rng, (100_003, 11), dtype)})
    args = bev_scenes.points(70_001, (2, 3, 7, 9, 11), (2, 1, 29, 31, 19))
    args |= {key: awkward(rng, args[key].shape, dtype) for key in ("depth", "feat")}
    assert_same_bits("bev_pool_v2", bev_scenes.disordered(args, (5, 700)))


@every_dtype
def test_three_interpolate(dtype):
    rng = np.random.default_rng(0)
    for channels in (1, 3, 19):
        args = {"features": awkward(rng, (1, channels, 5003), dtype)}
        args["indices"] = rng.integers(5003, size=(1, 60_013, 3))
        assert_same_bits(
            "three_interpolate", {**args, "weight": awkward(rng, (1, 60_013, 3), dtype)}
        )


@every_dtype
@pytest.mark.parametrize("mode", ["max", "avg"])
def test_roiaware_pool3d(mode, dtype):
    rng = np.random.default_rng(0)
    rois = np.hstack([rng.uniform(-2, 2, (90, 3)), rng.uniform(1, 4, (90, 4))]).astype(np.float32)
    args = {"rois": rois, "pts": rng.uniform(-3, 3, (3001, 3)).astype(np.float32), "mode": mode}
    args |= {"pts_feature": awkward(rng, (3001, 103), dtype), "out_size": 3}
    assert_same_bits("roiaware_pool3d", args)


@every_dtype
@pytest.mark.parametrize("reduce_type", ["max", "sum", "mean"])
def test_dynamic_scatter(reduce_type, dtype):
    rng = np.random.default_rng(0)
    args = {"feats": awkward(rng, (30_011, 19), dtype), "coors": rng.integers(-1, 20, (30_011, 3))}
    assert_same_bits("dynamic_scatter", {**args, "reduce_type": reduce_type})


@every_dtype
def test_multi_scale_deformable_attn(dtype):
    rng, each = np.random.default_rng(0), (1, 3001, 2, 2, 3)
    args = {
        "value": awkward(rng, (1, 2048 + 512, 2, 19), dtype),
        "value_spatial_shapes": np.array([[32, 64], [16, 32]]),
        "value_level_start_index": np.array([0, 2048]),
        "sampling_locations": samples.cast(rng.integers(-4, 132, (*each, 2)) / 128, dtype),
        "attention_weights": awkward(rng, each, dtype),
    }
    assert_same_bits("multi_scale_deformable_attn", args)
