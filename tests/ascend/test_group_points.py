import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from tests.ascend.support import assert_shared_evenly, checked_launches, every_chip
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


@every_chip
@both_layouts
@pytest.mark.parametrize(
    ("sizes", "dtype", "index"),
    [
        pytest.param((2, 32, 1024, 4096), "float32", "int32", id="many_picks"),
        pytest.param((1, 64, 16384, 4200), "float32", "int32", id="few_picks"),
        pytest.param((1, 5000, 100, 60), "float32", "int32", id="5000_channels"),
        pytest.param((1, 3, 200_000, 90_000), "float32", "int64", id="200000_points"),
        pytest.param((3, 67, 1000, 3000), "float16", "int64", id="odd_rows"),
    ],
)
def test_a_large_call_moves_little_more_than_it_must(soc, channels_last, sizes, dtype, index):
    args = arguments(*sizes, channels_last, dtype, index)
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        grouped = ms_ops.group_points(**args)
    assert_close([grouped], expected("group_points", args), 0)

    run_bytes = grouped.itemsize * (sizes[1] if channels_last else 1)
    moved_bytes = -(-run_bytes // 32) * 32 if soc == "ascend310p" else run_bytes
    needed = args["indices"].nbytes + grouped.nbytes // run_bytes * moved_bytes + grouped.nbytes
    assert grouped.nbytes > 1e6
    assert launches[0].gm_bytes <= 1.25 * needed
    assert launches[0].scalar_gm_accesses == 0
    assert_shared_evenly(launches[0])


@every_chip
@both_layouts
@pytest.mark.parametrize("points", [40, 9000], ids=["whole_rows", "one_dma_per_pick"])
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
