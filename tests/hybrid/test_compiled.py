"""The sweep that MindSpore's compiler is trusted on: shapes, modes, types and extreme values.

Each shape and mode is a compilation. `python -m ms_ops check --backend hybrid` runs every sample.
"""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples, selection
from ms_ops.backends.hybrid import _compiler
from ms_ops.backends.hybrid._dsl import is_interpreted
from ms_ops.backends.hybrid._kernels import find_entry
from ms_ops.sizes import parse_shape
from ms_ops.specs import SPECS
from tests.hybrid import drawn
from tests.support import assert_matches_oracle, on


def signature_of(name, args):
    return samples.kernel_calls(samples.function_of(name), args)[0][0].signature


# One operator for each kernel.
KERNELS = {signature_of(name, drawn(name)).kernel: name for name in SPECS}
OPERATORS = [name for kernel, name in KERNELS.items() if not is_interpreted(find_entry(kernel))]


@pytest.fixture(autouse=True)
def _compiled(monkeypatch):
    """Selects `hybrid`, and fails a test in which any function was interpreted."""
    reason = selection.named_backend("hybrid").why_interpreting()
    if reason and not _compiler._worker.failure:
        pytest.skip(reason)
    libraries, find = [], _compiler._library

    def recorded(*arguments):
        libraries.append(find(*arguments))
        return libraries[-1]

    monkeypatch.setattr(_compiler, "_library", recorded)
    with on("hybrid"):
        yield
    assert libraries and None not in libraries, _compiler._worker.failure


def resized(name, args, lengths):
    """The arguments with the last of `lengths` as their named sizes, drawn along each axis."""
    rng = np.random.default_rng(0)
    inputs = {key: t for key, t in signature_of(name, args).inputs.items() if key in args}
    names = dict.fromkeys(n for t in inputs.values() for s in parse_shape(t.shape) for n in s.names)
    sizes = dict(zip(names, lengths[-len(names) :]))
    result = dict(args)
    for key, tensor in inputs.items():
        picks = [
            rng.integers(0, length, size.value(sizes)) if size.names else np.arange(length)
            for size, length in zip(parse_shape(tensor.shape), args[key].shape)
        ]
        result[key] = args[key][np.ix_(*picks)]
        if tensor.index_range:
            result[key] %= sizes[tensor.index_range[1]]
    return result


@pytest.mark.parametrize(
    ("dtype", "lengths"),
    [("float32", [1] * 6), ("float64", [2, 3, 5, 8, 37, 53])],
    ids=["ones", "large"],
)
@pytest.mark.parametrize("name", OPERATORS)
def test_other_shapes(name, dtype, lengths):
    assert_matches_oracle(name, resized(name, drawn(name, dtype=dtype), lengths), "pynative")


@pytest.mark.parametrize("name", OPERATORS)
def test_extreme_values(name):
    """The compiler may assume that there is no NaN, and its code checks no index."""
    rng = np.random.default_rng(0)
    args = drawn(name)
    assert_matches_oracle(name, args, "pynative")
    for key, clean in args.items():
        if isinstance(clean, np.ndarray) and clean.dtype.kind == "f":
            for value in (np.nan, np.inf, -np.inf, 1e-42, 0.0):
                dirty = np.where(rng.random(clean.shape) < 0.05, np.float32(value), clean)
                assert_matches_oracle(name, {**args, key: dirty}, "pynative")


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("boxes_iou_bev", "shared_edges"),
        ("boxes_overlap_bev", "aligned"),
        ("grid_sample", "volume_halves"),
        ("grid_sample", "wild_bicubic_border"),
        ("knn", "transposed"),
        ("nms3d", "wide_labels_huge_yaw"),
        ("points_in_boxes_part", "on_faces_center"),
        ("roiaware_pool3d", "full_voxels_avg"),
        ("roiaware_pool3d", "not_finite"),
        ("rotate", "uint8_half"),
        ("rotate", "whole_turn"),
    ],
)
def test_other_modes(name, sample):
    assert_matches_oracle(name, drawn(name, sample), "pynative")


def test_products_are_rounded_before_they_are_added():
    """A fused multiply-add would change the last bit of some distances."""
    args = drawn("three_nn")
    compiled = samples.run(ms_ops.three_nn, args, "pynative")
    np.testing.assert_array_equal(compiled[0], ms_ops.three_nn(**args)[0])
