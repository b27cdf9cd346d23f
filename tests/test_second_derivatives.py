"""Every spec that declares second derivatives has them, and every other refuses them."""

import itertools

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn, ops

import ms_ops
from ms_ops import samples
from ms_ops.specs import SPECS
from ms_ops.specs.grid_sample import GRID_SAMPLE, PADDING_MODES
from tests import second_derivatives as second
from tests.support import TARGETS, assert_close, on, on_a_chip

CHIP = "emulator-ascend910b"
# Finite differences limit float64. In float32 each term is rounded, and slopes are differences.
TOLERANCES = {"float64": 1e-6, "float32": 2e-5}

# Each of these is a compile, so only what the others do not share is tried.
COMPILED = {
    "dynamic_scatter-cpu-dynamic-float32-no_rows",
    "grid_sample-cpu-dynamic-float32-reflection",
    "multi_scale_deformable_attn-cpu-dynamic-float32-two_levels",
    "nms_rotated-cpu-graph-float32-proposals",
    "sparse_conv-python-graph-float32-typical",
}


def is_declared(spec, sample):
    args = samples.draw(sample, "float32")
    served = spec.has_second_derivatives and args.get("mode") != "bicubic"
    return served and samples.has_gradient(spec, args)


def wanted(spec, sample, target, mode, dtype):
    soc, first = TARGETS[target][1], sample is spec.samples[0]
    if (target, mode) == ("cpu", "pynative"):
        return first or dtype == "float64"
    if (mode, dtype) == ("pynative", "float32") and target in ("python", CHIP):
        return first and (not soc or on_a_chip(spec.name, soc, sample))
    return "-".join([spec.name, target, mode, dtype, sample.name]) in COMPILED


DECLARED = [(s, sample) for s in SPECS.values() for sample in s.samples if is_declared(s, sample)]
CASES = [
    pytest.param(spec, sample, *how, id="-".join([spec.name, *how, sample.name]))
    for spec, sample in DECLARED
    for how in itertools.product(TARGETS, ("pynative", "graph", "dynamic"), TOLERANCES)
    if sample.smooth and wanted(spec, sample, *how)
]


def test_every_compiled_case_exists():
    assert {case.id for case in CASES} >= COMPILED


def assert_matches_finite_differences(spec, args, mode, tolerance):
    grad, directions = second.draw(spec, args)
    found = second.computed(spec, args, grad, directions, mode)
    assert_close(found, second.finite_differences(spec, args, grad, directions), tolerance)


@pytest.mark.parametrize(("spec", "sample", "target", "mode", "dtype"), CASES)
def test_sample(spec, sample, target, mode, dtype):
    with on(target, dtype):
        args = samples.draw(sample, dtype)
        assert_matches_finite_differences(spec, args, mode, TOLERANCES[dtype])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("bfloat16", 2e-2)])
@pytest.mark.parametrize("name", [s.name for s, sample in DECLARED if sample is s.samples[0]])
def test_half_precision_keeps_its_type_and_follows_float32(name, dtype, tolerance):
    """Rounded samples have ties, so finite differences would not do."""

    def is_half(value):
        return isinstance(value, np.ndarray) and value.dtype.name == dtype

    def widened(values):
        return {
            key: value.astype(np.float32) if is_half(value) else value
            for key, value in values.items()
        }

    spec = SPECS[name]
    args = samples.draw(spec.samples[0], dtype)
    grad, directions = second.draw(spec, args)
    with on("cpu"):
        found = second.computed(spec, args, grad, directions)
        wanted = second.computed(spec, widened(args), grad.astype(np.float32), widened(directions))
    assert {each.dtype.name for each in found} == {dtype}
    assert_close(found, wanted, tolerance)


@pytest.mark.parametrize(
    ("spec", "sample"),
    [pytest.param(s, each, id=f"{s.name}-{each.name}") for s, each in DECLARED if not each.smooth],
)
def test_at_a_kink_or_a_tie_it_takes_the_side_of_the_gradient(spec, sample):
    """The gradient is linear in `grad`, so that derivative is known without differences."""
    args = samples.draw(sample, "float32")
    grad, directions = second.draw(spec, args)
    with on("cpu"):
        tangent = second.computed(spec, args, grad, directions)[-1]
    wanted = second.along(spec, args, grad, directions)
    assert np.sum(samples.widen(tangent) * grad) == pytest.approx(wanted, rel=1e-4, abs=1e-4)


REFUSED = {
    spec.name: sample
    for spec in SPECS.values()
    for sample in reversed(spec.samples)
    if samples.has_gradient(spec, samples.draw(sample, "float32")) and not is_declared(spec, sample)
}


@pytest.mark.parametrize(
    ("name", "mode"), [*((name, "pynative") for name in REFUSED), ("grid_sample", "graph")]
)
def test_the_others_are_refused_by_name(name, mode):
    spec, args = SPECS[name], samples.draw(REFUSED[name], "float32")
    refusal = f"{spec.public_name}: second derivatives are not supported"
    with on("cpu"), pytest.raises(RuntimeError, match=refusal):
        second.computed(spec, args, *second.draw(spec, args), mode)


@pytest.mark.parametrize(
    ("name", "used"),
    [
        (spec.name, name)
        for spec in SPECS.values()
        if spec.has_second_derivatives and len(spec.gradients) > 1
        for name in spec.gradients
    ],
)
def test_a_loss_may_use_one_gradient_alone(name, used):
    """Eagerly, the terms of the others are then left out."""
    spec = SPECS[name]
    args = samples.draw(spec.samples[0], "float64")
    grad, directions = second.draw(spec, args)
    with on("cpu"):
        found = second.computed(spec, args, grad, {used: directions[used]})
    directions = {key: value * (key == used) for key, value in directions.items()}
    assert_close(found, second.finite_differences(spec, args, grad, directions), 1e-6)


SAMPLING = list(itertools.product((2, 3), PADDING_MODES, (False, True)))


@pytest.mark.parametrize(("axes", "padding", "aligned"), SAMPLING)
def test_grid_sample_in_every_setting(axes, padding, aligned):
    rng = np.random.default_rng(axes)
    args = {
        "input": rng.normal(size=(2, 2, *(3, 4, 5)[-axes:])),
        "grid": rng.uniform(-1.3, 1.3, (2, *(2, 4, 9)[-axes:], axes)),
        "padding_mode": padding,
        "align_corners": aligned,
    }
    args["grid"][1, ..., 0, :] *= 5
    with on("cpu"):
        assert_matches_finite_differences(GRID_SAMPLE, args, "pynative", 1e-6)


@pytest.mark.parametrize("target", ["cpu", CHIP])
@pytest.mark.parametrize(("padding", "aligned"), [each[1:] for each in SAMPLING[:6]])
def test_a_grid_on_the_pixels_of_a_wide_image_keeps_the_cells_of_its_gradient(
    target, padding, aligned
):
    """Rounding alone decides these cells, and a position's error is far above the tolerance."""
    height, width = 3, 3001
    x, y = (
        (2 * np.arange(-side, 2 * side) + 1 - aligned) / (side - aligned) - 1
        for side in (width, height)
    )
    rng = np.random.default_rng(0)
    x = np.concatenate([x[::97], x[width - 2 : width + 2], x[2 * width - 2 : 2 * width + 2]])
    args = {
        "input": rng.normal(size=(1, 1, height, width)).astype(np.float32),
        "grid": np.stack(np.meshgrid(x, y), -1)[None].astype(np.float32),
        "padding_mode": padding,
        "align_corners": aligned,
    }
    grad, directions = second.draw(GRID_SAMPLE, args)
    directions["input"][...] = 0
    with on(target):
        to_image, _, tangent = second.computed(GRID_SAMPLE, args, grad, directions)
    slopes = second.expected("grid_sample", args, np.ones_like(grad))[1]
    assert_close([tangent[:, 0]], [np.sum(slopes * directions["grid"], -1)], 1e-5)
    wanted = second.along(GRID_SAMPLE, args, grad, directions)
    assert np.sum(samples.widen(to_image) * args["input"]) == pytest.approx(wanted, rel=1e-4)


IMAGE, CENTRE = np.float32([[[[1, 2], [3, 6]]]]), np.zeros((1, 1, 1, 2), np.float32)


@pytest.mark.parametrize("name", ["grid_sample", "multi_scale_deformable_attn"])
def test_a_side_too_long_for_float32_is_refused_and_works_in_float64(name):
    side = 2**22 + 8

    def on_a_ramp(dtype):
        """The sample's slope, as a function of a factor on the ramp."""
        ramp = np.arange(side, dtype=dtype)

        def sample(scale, place):
            if name == "grid_sample":
                image = scale * Tensor(ramp.reshape(1, 1, 1, -1))
                return ms_ops.grid_sample(image, 2 * place.reshape(1, 1, 1, 2) - 1)
            value, weights = scale * Tensor(ramp.reshape(1, -1, 1, 1)), np.ones((1,) * 5, dtype)
            levels, places = (Tensor([[1, side]]), Tensor([0])), place.reshape(1, 1, 1, 1, 1, 2)
            return ms_ops.multi_scale_deformable_attn(value, *levels, places, Tensor(weights))

        place = Tensor(np.array([0.99999, 0.5], dtype))
        return ms.grad(lambda scale: ms.grad(sample, 1)(scale, place)[0])(Tensor(dtype(1))).item()

    with pytest.raises(ValueError, match=f"{name}: a second derivative needs float64 .* {side}"):
        on_a_ramp(np.float32)
    assert on_a_ramp(np.float64) == pytest.approx(side, rel=1e-6)


def sampled(image, grid):
    return ms_ops.grid_sample(image, grid, align_corners=True)


class Penalty(nn.Cell):
    """The squared norm of the gradient to the grid, of an image that is trained."""

    def __init__(self):
        super().__init__()
        self.image = ms.Parameter(IMAGE)

    def construct(self, grid):
        return (ms.grad(sampled, 1)(self.image, grid) ** 2).sum()


@pytest.mark.parametrize("how", ["pynative", "float16", "graph"])
def test_a_gradient_penalty(how):
    penalty = Penalty().to_float(ms.float16) if how == "float16" else Penalty()
    step = ms.value_and_grad(penalty, 0, penalty.image)

    def compiled(grid):
        return step(grid)

    with on("cpu"):
        value, (to_grid, to_image) = (ms.jit(compiled) if how == "graph" else step)(Tensor(CENTRE))
    assert value.item() == 3.25
    assert to_image.asnumpy().tolist() == [[[[-1.25, -0.25], [0.25, 1.25]]]]
    assert to_grid.asnumpy().ravel().tolist() == [1.5, 1.0]


def test_jvp_in_a_graph():
    tensors = Tensor(IMAGE), Tensor(CENTRE)
    directions = Tensor(np.float32([[[[4, 0], [0, 0]]]])), Tensor(np.float32([[[[10, 100]]]]))
    with on("cpu"):
        value, tangent = ms.jvp(sampled, tensors, directions)
    assert (value.item(), tangent.item()) == (3, 1 + 10 * 1 + 100 * 1.5)


def test_a_third_derivative():
    """The image is 3 + x + 1.5 y + 0.5 x y, so the second derivatives sum to its twist, twice."""

    def second_derivatives(image, grid):
        return ms.grad(ms.grad(sampled, 1), 1)(image, grid)

    with on("cpu"):
        to_image, to_grid = ms.grad(second_derivatives, (0, 1))(Tensor(IMAGE), Tensor(CENTRE))
    assert to_image.asnumpy().tolist() == [[[[0.5, -0.5], [-0.5, 0.5]]]]
    assert not to_grid.asnumpy().any()


@pytest.mark.parametrize(("target", "mode"), [("cpu", "pynative"), (CHIP, "graph")])
def test_a_loss_that_is_not_linear_goes_through_the_forward_again(target, mode):
    indices, features = Tensor([[2, 0, 2, -1]]), np.float32([[[1, 2, 3]]])

    def curvature(features):
        return ms.grad(ms.grad(lambda x: ops.sin(ms_ops.gather_points(x, indices))))(features)

    with on(target):
        found = (ms.jit(curvature) if mode == "graph" else curvature)(Tensor(features))
    np.testing.assert_allclose(found.asnumpy(), -np.sin(features) * [1, 0, 2], 1e-6)
