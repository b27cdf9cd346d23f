import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from tests.ascend.support import (
    assert_no_cliff,
    checked_launches,
    copy_cycles,
    cycles_of,
    every_chip,
)
from tests.support import assert_close, expected, on

LENGTHS = st.sampled_from([1, 3, 7, 9, 16, 17, 33, 63, 70, 257])
both_layouts = pytest.mark.parametrize("channels_last", [False, True])


def arguments(batch, channels, points, picks, channels_last, dtype="float32", index="int32"):
    rng = np.random.default_rng(0)
    shape = (batch, points, channels) if channels_last else (batch, channels, points)
    return {
        "features": samples.cast(rng.normal(size=shape), dtype),
        "indices": rng.integers(-1, points, (batch, picks, 1)).astype(index),
        "channels_last": channels_last,
    }


@every_chip
@settings(max_examples=40)
@given(
    sizes=st.tuples(st.sampled_from([1, 2, 9]), LENGTHS, LENGTHS, LENGTHS),
    channels_last=st.booleans(),
    dtype=st.sampled_from(["float32", "float16"]),
    index=st.sampled_from(["int32", "int64"]),
)
def test_any_sizes_and_types(soc, sizes, channels_last, dtype, index):
    checked_launches(soc, "group_points", arguments(*sizes, channels_last, dtype, index))


def method_of(args, launches, soc):
    if len(launches) == 2:
        return "moved"
    inputs = [(args[name].shape, args[name].dtype.name) for name in ("features", "indices")]
    attrs = [int(args["channels_last"])]
    fields = (
        emulator.project("group_points").tiling("MsOpsGroupPoints", inputs, attrs, soc=soc).fields
    )
    if fields["segment"] == 0:
        return "copied"
    return "resident" if fields["segment"] >= fields["points"] * fields["words"] else "segments"


@every_chip
@pytest.mark.parametrize(
    ("method", "sizes", "channels_last", "dtype", "index"),
    [
        ("resident", (3, 67, 1000, 3001), False, "float16", "int64"),
        ("resident", (1, 5000, 100, 60), False, "float32", "int32"),
        ("resident", (2, 3, 1001, 30_001), True, "float16", "int64"),
        ("resident", (2, 6, 1001, 30_001), True, "float32", "int32"),
        ("segments", (1, 3, 100_001, 90_000), False, "float32", "int64"),
        ("segments", (2, 2, 200_001, 90_000), False, "float16", "int32"),
        ("segments", (1, 3, 16_385, 90_000), True, "float32", "int32"),
        ("copied", (2, 37, 200_001, 131), False, "float16", "int64"),
        ("copied", (2, 13, 200_001, 9001), True, "float16", "int64"),
        ("copied", (1, 5001, 100, 61), True, "float32", "int32"),
        ("moved", (1, 35, 150_001, 60_001), False, "float32", "int64"),
        ("moved", (1, 35, 200_001, 60_001), False, "float16", "int32"),
    ],
    ids=str,
)
def test_each_method_with_ragged_sizes_and_bad_indices(
    soc, method, sizes, channels_last, dtype, index
):
    padded = arguments(*sizes, channels_last, dtype, index)
    limits, points = np.iinfo(index), sizes[2]
    bad = [points, -2, limits.max, limits.min, limits.max // 2 + 2, 2**32 % limits.max + points]
    bad += [2**32, 1 - 2**32] if index == "int64" else []
    padded["indices"][:, : len(bad) + 2, 0] = [*[-1] * len(bad), 0, points - 1]
    args = {**padded, "indices": padded["indices"].copy()}
    args["indices"][:, : len(bad), 0] = bad
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        grouped = ms_ops.group_points(**args)
    assert_close([grouped], expected("group_points", padded), 0)
    assert method_of(args, launches, soc) == method
    assert not any(launch.scalar_gm_accesses for launch in launches)


@pytest.mark.parametrize(("mode", "launched"), [("pynative", 2), ("graph", 2), ("dynamic", 1)])
def test_a_large_cloud_has_its_channels_moved_only_if_its_size_is_known(mode, launched):
    args = arguments(1, 32, 100_000, 32768, False)
    with on("emulator-ascend910b"), ms_ops.record_launches() as launches:
        grouped = samples.run(ms_ops.group_points, args, mode)
    assert_close(grouped, expected("group_points", args), 0)
    assert len(launches) == launched


@pytest.mark.parametrize(
    ("sizes", "channels_last", "dtype"),
    [
        ((1, 96, 16384, 8192), False, "float32"),
        ((1, 32, 32768, 32768), False, "float32"),
        ((1, 3, 16384, 131_072), False, "float32"),
        ((2, 64, 16384, 4096), False, "float32"),
        ((1, 32, 16384, 32768), False, "float16"),
        ((3, 67, 1000, 3001), False, "float16"),
        ((1, 8, 4096, 65536), True, "float32"),
        ((1, 67, 16384, 8192), True, "float32"),
        ((1, 512, 16384, 2048), True, "float32"),
        ((1, 16, 1000, 65536), True, "float16"),
        ((1, 96, 16384, 16384), True, "float16"),
    ],
    ids=str,
)
def test_it_costs_at_most_twice_a_copy(sizes, channels_last, dtype):
    args = arguments(*sizes, channels_last, dtype)
    output_bytes = sizes[0] * sizes[1] * sizes[3] * args["features"].itemsize
    assert output_bytes > 1e6
    needed = args["indices"].nbytes + 2 * output_bytes
    assert cycles_of(ms_ops.group_points, **args) <= 2 * copy_cycles(needed)


@both_layouts
@pytest.mark.parametrize("channels", [3, 16])
def test_no_cliff_as_the_points_grow(channels_last, channels):
    sizes = [1000, 2048, 4096, 8192, 16384, 32768, 50_000, 75_000, 100_000, 150_000, 200_000]
    calls = (arguments(1, channels, points, 32768, channels_last) for points in sizes)
    assert_no_cliff([cycles_of(ms_ops.group_points, **args) for args in calls], [1] * len(sizes))


@both_layouts
def test_no_cliff_as_the_channels_grow(channels_last):
    sizes = [1, 2, 3, 4, 8, 9, 16, 32, 64, 67, 128, 259, 512]
    calls = (arguments(1, channels, 4096, 4096, channels_last) for channels in sizes)
    assert_no_cliff([cycles_of(ms_ops.group_points, **args) for args in calls], sizes)


@every_chip
@both_layouts
@pytest.mark.parametrize("points", [40, 9000], ids=["few_points", "many_points"])
@pytest.mark.parametrize(
    ("index", "bad"),
    [
        ("int32", [9000, -2, 2**31 - 1, -(2**31), 2**30 + 1]),
        ("int64", [9000, -2, 2**31, 2**32, 2**32 + 1, 1 - 2**32, 2**63 - 1, -(2**63)]),
    ],
)
def test_a_bad_index_acts_as_padding(soc, channels_last, points, index, bad):
    padded = arguments(2, 5, points, 100, channels_last, index=index)
    padded["indices"][:, : len(bad) + 1] = -1
    args = {**padded, "indices": padded["indices"].copy()}
    args["indices"][:, : len(bad) + 1, 0] = [points, *bad]
    with on(f"emulator-{soc}"):
        grouped = samples.run(ms_ops.group_points, args, "arrays")
        grad = samples.draw_grad(grouped[0])
        gradient = samples.run(ms_ops.group_points, args, "arrays", grad, ("features",))
    assert_close(grouped, expected("group_points", padded), 0)
    assert_close(gradient, expected("group_points", padded, grad), 1e-6)


@every_chip
@both_layouts
def test_features_past_2_to_the_32_elements(soc, channels_last, tmp_path):
    points = 2**30 + 3
    shape = (2, points, 3) if channels_last else (2, 3, points)
    features = np.memmap(tmp_path / "sparse", np.float16, "w+", shape=shape)
    by_channel = features.transpose(0, 2, 1) if channels_last else features
    by_channel[1, :, -1] = [1, 2, 3]
    with on(f"emulator-{soc}"):
        indices = np.full((2, 1, 1), points - 1)
        grouped = ms_ops.group_points(features, indices, channels_last=channels_last)
    np.testing.assert_array_equal(grouped.reshape(2, 3), [[0, 0, 0], [1, 2, 3]])
    (tmp_path / "sparse").unlink()
