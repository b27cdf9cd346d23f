"""Operator x backend x mode x type x sample, against the oracles. Gradients are included."""

from functools import cache

import numpy as np
import pytest

from ms_ops import samples
from ms_ops.schema import FLOATS
from ms_ops.specs import SPECS
from tests.support import TARGETS, assert_matches_oracle, expected, on, on_a_chip


@cache
def has_an_empty_tensor(name, position):
    args = samples.draw(SPECS[name].samples[position], "float32")
    return any(getattr(each, "size", 1) == 0 for each in args.values())


@cache
def form_of(name, position):
    args = samples.draw(SPECS[name].samples[position], "float32")
    (call, _), *_ = samples.kernel_calls(samples.function_of(name), args)
    tensors = (*call.signature.inputs.values(), *call.signature.outputs.values())
    return call.signature.kernel, call.dtypes, [tensor.shape for tensor in tensors]


def opens_a_form(spec, position):
    """Whether no earlier sample has its kernel, types and shape rule, which is all that a graph's
    binding knows of it."""
    return form_of(spec.name, position) not in [form_of(spec.name, p) for p in range(position)]


def wanted(spec, target, mode, dtype, position):
    """Every kernel meets every sample and type. A graph adds only the binding, so it gets fewer."""
    first, plain = position == 0, dtype == "float32"
    soc = TARGETS[target][1]
    if soc and (dtype == "float64" or not on_a_chip(spec.name, soc, spec.samples[position])):
        return False
    if target == "emulator-ascend310p" and dtype == "bfloat16":
        return False
    if target == "cpu":
        if mode in ("arrays", "pynative"):
            return True
        if first:
            return plain or (mode, dtype) in (("graph", "float16"), ("dynamic", "bfloat16"))
        empty = has_an_empty_tensor(spec.name, position)
        return plain and (empty or mode == "dynamic" and opens_a_form(spec, position))
    if target == "hybrid":  # Each shape is a compile; tests/hybrid sweeps more.
        return mode == "pynative" and first and dtype != "float64"
    if mode == "arrays":
        return True
    if mode == "dynamic":
        return target == "emulator-ascend910b" and first and plain
    return first and plain and (mode == "pynative" or target in ("python", "emulator-ascend910b"))


CASES = [
    pytest.param(
        spec, target, mode, dtype, sample, id=f"{name}-{target}-{mode}-{dtype}-{sample.name}"
    )
    for name, spec in SPECS.items()
    for target in TARGETS
    for mode in samples.MODES
    for dtype in FLOATS
    for position, sample in enumerate(spec.samples)
    if wanted(spec, target, mode, dtype, position)
]


@pytest.mark.parametrize(("spec", "target", "mode", "dtype", "sample"), CASES)
def test_sample(spec, target, mode, dtype, sample):
    with on(target, dtype):
        assert_matches_oracle(spec.name, samples.draw(sample, dtype), mode)


@pytest.mark.parametrize(
    ("spec", "sample"),
    [
        pytest.param(spec, sample, id=f"{name}-{sample.name}")
        for name, spec in SPECS.items()
        for sample in spec.samples
        if sample.smooth and samples.has_gradient(spec, samples.draw(sample, "float64"))
    ],
)
def test_oracle_gradient_matches_finite_differences(spec, sample):
    args = samples.draw(sample, "float64")
    rng = np.random.default_rng(1)
    grad = rng.normal(size=expected(spec.name, args)[0].shape)
    step = 1e-8
    for name, gradient in zip(spec.gradients, expected(spec.name, args, grad)):
        direction = rng.normal(size=gradient.shape)
        above, below = (
            expected(
                spec.name, {**args, name: samples.widen(args[name]) + sign * step * direction}
            )[0]
            for sign in (1, -1)
        )
        slope = np.sum(grad * (above - below)) / (2 * step)
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-4, abs=1e-4)
