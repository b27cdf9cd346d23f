"""The sparse convolution, pooling and norm, at sizes that take many cores, tiles and chunks."""

import math
import os
import tracemalloc
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.backends.npu import matmul
from ms_ops.backends.npu.plan import plan
from ms_ops.ops import sparse
from ms_ops.specs import SPECS
from ms_ops.specs._sites import draw_tables
from ms_ops.tensors import execution_mode
from tests.ascend.support import assert_no_cliff, cycles_of
from tests.ascend.test_backend import cann, npu  # noqa: F401
from tests.ascend.test_settings import costs  # noqa: F401
from tests.support import assert_close, assert_matches_oracle, expected, on

CHIP = "emulator-ascend910b"


def floats(shape, dtype="float32", seed=0):
    return samples.cast(np.random.default_rng(seed).normal(size=shape), dtype)


def conv(rows, channels, kernel_size, chunk, dtype="float32", mirrored=False):
    """`rows` and `channels` are the input's, then the output's."""
    return {
        "features": floats((rows[0], channels[0]), dtype),
        "weight": floats((channels[1], *kernel_size, channels[0]), dtype, 1),
        "bias": floats(channels[1], dtype, 2),
        **draw_tables(np.random.default_rng(3), math.prod(kernel_size), *rows),
        "kernel_size": kernel_size,
        "mirrored": mirrored,
        "chunk": chunk,
    }


def pool(rows, channels, offsets, dtype="float32"):
    """Few values, so that most maxima are ties."""
    rng = np.random.default_rng(0)
    features = rng.choice([-2.0, -1.0, 3.0, np.nan, -np.inf], (rows[0], channels))
    return {"features": samples.cast(features, dtype), **draw_tables(rng, offsets, *rows)}


def norm(rows, channels, dtype="float32", training=True):
    """Without a ReLU, at whose kink one of so many values would round the other way."""
    return {
        "features": floats((rows, channels), dtype),
        **{key: floats(channels, seed=i) for i, key in enumerate(("gamma", "beta", "mean"), 1)},
        "variance": np.ones(channels, np.float32),
        "residual": floats((rows, channels), dtype, 4),
        "eps": 1e-3,
        "momentum": 0.5,
        "training": training,
        "relu": False,
    }


def results(target, name, args):
    function = samples.function_of(name)
    with on(target):
        found = samples.run(function, args, "arrays")
        return found + samples.run(function, args, "arrays", samples.draw_grad(found[0]))


def assert_like_python(name, args):
    assert_close(results(CHIP, name, args), results("python", name, args), SPECS[name].tolerance)


@pytest.mark.parametrize(
    "case",
    [
        ((2500, 2100), (4, 16), (3, 3, 3), 32),
        ((300, 400), (40, 24), (3, 3, 3), 4, "float16", True),
        ((50, 60), (3, 5), (3, 3, 3), 1, "bfloat16"),  # Pieces are joined in three rounds.
        ((30, 20), (1030, 7), (1, 3), 3),  # Channels are cut,
        ((20, 30), (7, 1030), (3, 1), 2, "float16"),
        ((9, 12), (1, 2), (23, 23), 529, "float32", True),  # and so is a chunk.
    ],
    ids=str,
)
def test_convolution(case):
    assert_like_python("sparse_conv", conv(*case))


@pytest.mark.parametrize(
    "case",
    [
        ((21_000, 19_000), 1, 10),  # The table passes through UB in two parts.
        ((900, 700), 67, 8, "float16"),
        ((40, 50), 530, 3, "bfloat16"),
    ],
    ids=str,
)
def test_pooling(case):
    assert_like_python("sparse_max_pool", pool(*case))


@pytest.mark.parametrize(
    "case",
    [
        (130_001, 1),
        (9001, 37, "float16"),
        (700, 512),
        (170, 1030, "bfloat16"),
        (5000, 3, "float32", False),
    ],
    ids=str,
)
def test_norm(case):
    assert_like_python("sparse_batch_norm", norm(*case))


def test_a_mean_far_from_zero_does_not_cancel_the_variance():
    """The squares are near 1e8, where float32 steps by 8."""
    args = {**norm(50_000, 6), "momentum": 0.0}
    args["features"] += 1e4
    with on(CHIP):
        _, _, variance = sparse.sparse_batch_norm(**args)
    np.testing.assert_allclose(variance, args["features"].var(0, np.float64, ddof=1), rtol=1e-3)


def test_a_variance_past_float32_is_infinite_in_its_own_channel_only():
    args = norm(40, 3)
    clean = results(CHIP, "sparse_batch_norm", args)
    args["features"][7, 1] = 1e38
    found = results(CHIP, "sparse_batch_norm", args)
    assert found[2][1] == np.inf
    assert_close([each[..., ::2] for each in found], [each[..., ::2] for each in clean], 0)


def test_an_infinite_weight_reaches_every_site_but_only_in_its_own_channel():
    args = conv((30, 20), (3, 4), (3, 3), 4)
    clean = results(CHIP, "sparse_conv", args)[0]
    args["weight"][0, 1, 1, 2] = np.inf
    found = results(CHIP, "sparse_conv", args)[0]
    assert not np.isfinite(found[:, 0]).any()
    np.testing.assert_array_equal(found[:, 1:], clean[:, 1:])


@pytest.mark.parametrize(
    ("name", "args"),
    [("sparse_conv", conv((70, 50), (3, 4), (3, 3), 4)), ("sparse_max_pool", pool((70, 50), 5, 9))],
    ids=["conv", "pool"],
)
def test_an_index_out_of_range_reads_as_no_row(name, args):
    dirty = dict(args)
    for key, rows in (("sources", 70), ("targets", 50)):
        wrong = np.resize(np.int32([rows, -2, 2**31 - 1, -(2**31)]), args[key].shape)
        dirty[key] = np.where(args[key] < 0, wrong, args[key])
    assert_close(results(CHIP, name, dirty), results(CHIP, name, args), 0)


def test_one_chunk_of_columns_is_held_at_a_time():
    args = conv((1000, 1000), (32, 32), (3, 3, 3), 9)
    chunk_bytes = 1001 * 9 * 32 * 4
    with on(CHIP):
        gradient = samples.backward(sparse.sparse_conv, args, floats((1000, 32)))
        for call in (lambda: sparse.sparse_conv(**args), gradient):
            call()  # Loads the kernels.
            tracemalloc.start()
            try:
                call()
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
            assert chunk_bytes < peak < 1.7 * chunk_bytes


def test_a_graph_cannot_gather_a_chunk_before_it_has_multiplied_the_last():
    args = conv((9, 7), (2, 3), (3, 3, 3), 2)
    ((forward, arrays),) = samples.kernel_calls(sparse.sparse_conv, args)
    backward, _ = samples.gradient_call(forward, arrays, floats((7, 3)))
    for call, chunks in ((forward, 14), (backward, 28)):
        steps = plan(call)
        behind, waits = [0] * steps.inputs, []  # The products that each tensor has to wait for.
        for launch, arguments in zip(steps.launches, steps.arguments):
            products = max(behind[number] for number in arguments)
            waits += [products] * (launch.signature.kernel == "sparse_conv_columns")
            products += launch.signature.kernel == matmul.KERNEL
            behind += [products] * len(launch.out_shapes)
        assert waits == list(range(chunks))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("sparse_conv", lambda size: conv((400, 400), (size, size), (1, 3), 512 // size)),
        ("sparse_max_pool", lambda size: pool((400, 400), size, 3)),
        ("sparse_batch_norm", lambda size: norm(400, size)),
    ],
    ids=["conv", "pool", "norm"],
)
def test_no_cliff_in_the_channels(name, make):
    channels, function = [1, 2, 8, 9, 32, 33, 128, 129, 511, 512], samples.function_of(name)
    forward, backward = [], []
    for args in map(make, channels):
        forward.append(cycles_of(function, **args))
        with on(CHIP):
            gradient = samples.backward(function, args, args["features"])
        backward.append(cycles_of(gradient))
    assert_no_cliff(forward, channels)
    assert_no_cliff(backward, channels)


def test_one_dynamic_graph_takes_frames_of_any_length():
    class Step(ms.nn.Cell):
        def construct(self, *tensors):
            return ms.value_and_grad(convolve, (0, 1, 2))(*tensors)

    def convolve(features, weight, bias, sources, targets):
        return sparse.sparse_conv(features, weight, bias, sources, targets, (1, 3), False, 3)

    step = Step()
    for rows in [(9, 7), (0, 0), (5, 0), (40, 90)]:
        args = conv(rows, (2, 3), (1, 3), 3)
        tensors = [samples.to_tensor(args[key]) for key in SPECS["sparse_conv"].tensors]
        with on(CHIP), execution_mode(ms.GRAPH_MODE):
            step.set_inputs(*(ms.Tensor(shape=[None] * t.ndim, dtype=t.dtype) for t in tensors))
            convolved, gradients = step(*tensors)
        ones = np.ones(convolved.shape)
        wanted = expected("sparse_conv", args) + expected("sparse_conv", args, ones)
        found = [each.asnumpy() for each in (convolved, *gradients)]
        assert_close(found, wanted, SPECS["sparse_conv"].tolerance)


def test_the_ascend_backend_constructs_a_convolution(npu):  # noqa: F811
    args = conv((9, 7), (2, 3), (1, 3), 3)
    ((call, _),) = samples.kernel_calls(sparse.sparse_conv, args)
    backend = ms_ops.selection.current_backend()
    assert backend.name == "ascend"
    assert callable(backend.bind(backend.accept(call), None))
    built = Path(os.environ["MS_COMPILER_CACHE_PATH"]).glob("aclnnMsOpsSparse*_infer.cc.so")
    assert {path.name.split("_")[0] for path in built} == {
        f"aclnnMsOpsSparseConv{step}" for step in ("Columns", "Matrix", "Sum")
    }


def test_the_ascend_backend_runs_it_eagerly_over_emulated_op_types(costs):  # noqa: F811
    assert_matches_oracle("sparse_conv", conv((9, 7), (2, 3), (1, 3), 3), "pynative")
    assert costs["graphs"] > 0
