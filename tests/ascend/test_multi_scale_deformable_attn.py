"""Deformable attention on the emulator, beyond the sizes of its samples."""

import math

import numpy as np
import pytest

import ms_ops
from ms_ops import inference, samples
from ms_ops.backends import emulator
from ms_ops.backends.npu.assembly import op_type
from ms_ops.backends.npu.plan import plan
from ms_ops.specs import SPECS
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, two_chips
from tests.ops.dense_support import normal, run
from tests.ops.test_multi_scale_deformable_attn import NAME, attention
from tests.support import assert_close, on


@two_chips
@pytest.mark.parametrize(
    ("channels", "queries", "dtype", "batch", "heads"),
    [(32, 300, "float32", 1, 1), (5, 37, "float16", 3, 7), (139, 35, "float32", 2, 1)],
    ids=["many_queries", "tiles_across_the_batch", "steps_of_channels"],
)
def test_several_tiles_and_steps(soc, channels, queries, dtype, batch, heads):
    launches_like_cpu(soc, NAME, attention(channels, queries, dtype, batch, heads))


@two_chips
@pytest.mark.parametrize("starts", [(33, 3, 0), (0, 20, 41), (7, 0, 9), (5, 5, 5)])
def test_each_pixel_is_summed_once_wherever_the_levels_lie(soc, starts):
    """Where they overlap, a core's pixels begin and end within another level's lines."""
    args = attention(3, 60, batch=1, heads=1)
    args["value_level_start_index"] = np.array(starts)
    *_, summing, _ = launches_like_cpu(soc, NAME, args)
    assert summing.block_dim > len(starts)


@two_chips
def test_a_band_takes_the_samples_that_only_just_reach_it(soc):
    """Each point has one y in all queries, so a band that misjudged it would skip them all."""
    args = attention(3, 40, batch=1, heads=1, levels=[(4, 5)])
    lines = np.add.outer(np.arange(-1, 4), [0.001, 0.999]).ravel()
    locations = np.random.default_rng(0).random((1, 40, 1, 1, len(lines), 2), np.float32)
    locations[..., 1] = (lines + 0.5) / 4
    args |= {"sampling_locations": locations, "attention_weights": normal(locations.shape[:-1])}
    *_, summing, _ = launches_like_cpu(soc, NAME, args)
    assert summing.block_dim >= 4


@two_chips
@pytest.mark.parametrize(
    ("height", "width", "start"),
    [(2, 2, 147), (1, 3, -1), (-1, -3, 147), (2**32, 2**32, 0), (1, 1, 2**63 - 1), (1, 1, 2**32)],
)
def test_a_level_that_does_not_fit_counts_as_empty(soc, height, width, start):
    bad, empty = attention(2, 3), attention(2, 3)
    bad["value_spatial_shapes"][1], bad["value_level_start_index"][1] = (height, width), start
    empty["value_spatial_shapes"][1] = 0
    for grad in (None, normal((2, 3, 6))):
        found = run(f"emulator-{soc}", NAME, bad, grad)
        assert_close(found, run("cpu", NAME, empty, grad), SPECS[NAME].tolerance)


def spare_bytes(signature, shapes, dtypes):
    """Of all the workspaces, and all the tensors that only pass from one launch to another."""
    call = inference.infer(NAME, signature, shapes, dtypes)
    total = -sum(map(math.prod, call.out_shapes)) * 4
    for launch in plan(call).launches:
        kernel, attrs = launch.signature.kernel, tuple(launch.signature.attrs.values())
        inputs = list(zip(launch.shapes, launch.dtypes))
        total += emulator.project(kernel).tiling(op_type(kernel), inputs, attrs).workspace_bytes
        total += sum(map(math.prod, launch.out_shapes)) * 4
    return total


@pytest.mark.parametrize("queries", [900, 40_000])
def test_the_launches_hold_one_tensor_of_the_values_size_however_many_queries(queries):
    """BEVFormer-base's cameras, whose samples would be 7.3 GiB at 40,000 queries."""
    value, each = (6, 30_825, 8, 32), (6, queries, 8, 4, 8)
    shapes, dtypes = [value, (4, 2), (4,), (*each, 2), each], ["float32"] * 5
    dtypes[1:3] = "int32", "int32"
    ((call, arrays),) = samples.kernel_calls(ms_ops.multi_scale_deformable_attn, attention(2, 3))
    backward, _ = samples.gradient_call(call, arrays, normal((2, 3, 6)))
    assert spare_bytes(call.signature, shapes, dtypes) == 0
    shapes, dtypes = [*shapes, (6, queries, 256)], [*dtypes, "float32"]
    assert spare_bytes(backward.signature, shapes, dtypes) == 4 * math.prod(value)


def cycles(args):
    """Of the result, and of the gradients."""
    with on("emulator-ascend910b"), ms_ops.record_launches() as launches:
        attended = ms_ops.multi_scale_deformable_attn(**args)
    with on("emulator-ascend910b"):
        backward = samples.backward(ms_ops.multi_scale_deformable_attn, args, attended)
        with ms_ops.record_launches() as later:
            backward()
    return np.array([sum(launch.cycles for launch in each) for each in (launches, later)])


def test_cycles_have_no_cliff_in_the_channels():
    channels = [8, 9, 32, 33, 64, 65, 128, 129]
    found = [cycles(attention(each, 40, batch=1, heads=8, levels=[(9, 13)])) for each in channels]
    for each in np.transpose(found):
        assert_no_cliff(each, channels)


def test_samples_that_crowd_onto_one_patch_cost_at_most_twice_as_much():
    args = attention(32, 200, batch=1, heads=8, levels=[(20, 20), (10, 10)])
    crowded = {**args, "sampling_locations": np.full_like(args["sampling_locations"], 0.31)}
    assert (cycles(crowded) <= 2 * cycles(args)).all()
