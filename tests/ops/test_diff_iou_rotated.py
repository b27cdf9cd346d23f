import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn

import ms_ops
from ms_ops.specs._boxes import displaced, five_columns, random_boxes
from ms_ops.tensors import execution_mode
from tests.ops.box_scenes import every_backend, every_layout, floats, piled_up
from tests.ops.dense_support import assert_gives, run
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, expected, on

FLAT, SOLID = "diff_iou_rotated_2d", "diff_iou_rotated_3d"
both_forms = pytest.mark.parametrize("name", [FLAT, SOLID])


def arguments(name, a, b, dtype=np.float32):
    """From rows of seven columns."""
    if name == FLAT:
        return {
            "box1": five_columns(a)[None].astype(dtype),
            "box2": five_columns(b)[None].astype(dtype),
        }
    return {"box3d1": a[None].astype(dtype), "box3d2": b[None].astype(dtype)}


def gradients(target, name, a, b):
    return [each[0] for each in run(target, name, arguments(name, a, b), floats([[1] * len(a)]))]


@every_backend
def test_concentric_crossed_boxes_a_generic_pair_and_an_octagon(target):
    """The answers are from shapely in float64, with central differences."""
    args = {
        "box1": floats([[[0, 0, 2, 6, 0.25], [1, 2, 4, 2, 0.5], [0, 0, 2, 2, 0]]]),
        "box2": floats([[[0, 0, 6, 2, 1], [1.5, 2.25, 3, 2.5, 0.875], [0, 0, 2, 2, np.pi / 4]]]),
    }
    iou = [[0.294973659, 0.591337429, 0.707106781]]
    to_first = [
        [0, 0, 0.095496, -0.031832, -0.355854],
        [0.182766, 0.077649, -0.022612, 0.098727, 0.144765],
        [0, 0, 0, 0, 0],
    ]
    assert_gives(target, FLAT, args, [iou], tolerance=1e-6)
    found, _ = run(target, FLAT, args, floats([[1, 1, 1]]))
    np.testing.assert_allclose(found[0], to_first, rtol=0, atol=2e-6)


@every_backend
def test_sides_that_both_boxes_have_count_half_for_each(target):
    """They share 2 x 2 x 1 of a union of 8, so the IoU's slope is 3/16 of the shared volume's,
    less 1/16 of a box's own."""
    args = {
        "box3d1": floats([[[1, 0, 0, 3, 2, 1, 0]]]),
        "box3d2": floats([[[0, 0, 0, 3, 2, 1, 0]]]),
    }
    wanted = [[[[sign * 6 / 16, 0, 0, 1 / 16, 0, 0, 0]]] for sign in (-1, 1)]
    assert_gives(target, SOLID, args, wanted, floats([[1]]), 1e-7)


@every_layout
@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
def test_the_values_are_those_of_the_other_ious_to_the_bit(target, layout):
    boxes = layout(np.random.default_rng(0), 70)
    a = boxes[np.argsort(boxes[:, 0])]  # Neighbours, most of which overlap.
    a, b = np.r_[a, a], np.r_[np.roll(a, 1, axis=0), a]
    with on(target):
        for dtype in [np.float32, np.float64] if target == "cpu" else [np.float32]:
            for name, other in [(FLAT, ms_ops.boxes_iou_bev), (SOLID, ms_ops.boxes_iou3d)]:
                (iou,) = getattr(ms_ops, name)(**arguments(name, a, b, dtype))
                wanted = other(a.astype(dtype), b.astype(dtype), aligned=True)
                np.testing.assert_array_equal(iou, wanted)
                assert iou.any()


def test_so_are_those_of_slivers_and_of_hair_thin_boxes_which_rounding_decides():
    rng, count = np.random.default_rng(0), 4000
    a = floats(random_boxes(rng, count, spread=0)).astype(float)
    a[::2, 4] *= 1e-9
    a[1::2, 4] = 2 * abs(np.sin(a[1::2, 6]))  # As wide as the second box is aside, up to rounding.
    b = a.copy()
    b[:, 0] = np.tile([1e-9, 2], count // 2)
    with on("cpu"):
        wanted = ms_ops.boxes_iou_bev(floats(a), floats(b), aligned=True)
        np.testing.assert_array_equal(
            ms_ops.diff_iou_rotated_2d(**arguments(FLAT, a, b))[0], wanted
        )
    assert ((wanted > 0) & (wanted < 1e-6)).sum() > 100 and (wanted > 0.1).sum() > 100


@every_backend
@pytest.mark.parametrize(
    ("scale", "shift"),
    [([1e-15] * 6, 0), ([1e15] * 6, 0), ([1, 1, 1e-9, 1, 1, 1e-9], 0), ([1] * 6, 4e5)],
    ids=["tiny", "huge", "flat", "map_coordinates"],
)
def test_the_gradients_keep_their_precision_at_any_scale(target, scale, shift):
    rng, scale = np.random.default_rng(0), np.array([*scale, 1])
    b = random_boxes(rng, 6) + [shift, -shift, 0, 0, 0, 0, 0]
    a, b = floats(displaced(rng, b) * scale), floats(b * scale)
    wanted = expected(SOLID, arguments(SOLID, a, b), np.ones((1, 6)))
    for found, exact in zip(gradients(target, SOLID, a, b), wanted):
        np.testing.assert_allclose(found * scale, exact[0] * scale, rtol=0, atol=1e-5)


@every_backend
def test_thin_boxes_and_boxes_of_very_different_sizes(target):
    rng = np.random.default_rng(0)
    b = random_boxes(rng, 12)
    a = displaced(rng, b)
    a[:3, 4] /= 100
    b[3:6, 3] /= 100
    a[6:9, 3:6] /= 1000
    a[9:, 3:6] *= 1000
    with on(target):
        assert_matches_oracle(SOLID, arguments(SOLID, a, b))


@both_forms
@every_backend
def test_identical_boxes_have_a_gradient_of_zeros(target, name):
    boxes = random_boxes(np.random.default_rng(0), 50)
    boxes[:5, 6] = np.pi / 2 * np.arange(5)
    assert not np.any(gradients(target, name, boxes, boxes))


@every_backend
@pytest.mark.parametrize("quarters", [0, 1, 2, -1])
def test_a_side_that_both_have_to_within_rounding_counts_once(target, quarters):
    """A box is slid along itself, and turned by right angles and by next to nothing. Rounding
    decides how the two divide the slope of their long sides, but not its sum."""
    rng, count = np.random.default_rng(0), 240
    a = random_boxes(rng, count)
    a[::4, 6] = 0
    slid = rng.choice([0, 0.25, 0.5], count)
    shift = slid * a[:, 3] * np.exp(1j * a[:, 6])
    b = a.copy()
    b[:, :2] += np.column_stack([shift.real, shift.imag])
    b[:, 6] += np.pi / 2 * quarters + rng.choice([0, 1e-7, -1e-6], count)
    sides = [4, 3] if quarters % 2 else [3, 4]
    b[:, 3:5] = a[:, sides]
    to_a, to_b = gradients(target, SOLID, a, b)
    # The IoU is (1 - slid) / (1 + slid), whatever the width that they have in common.
    np.testing.assert_allclose(to_a[:, 4] + to_b[:, sides[1]], 0, atol=1e-5)
    both_longer = 2 * slid / (1 + slid) ** 2 / a[:, 3]
    np.testing.assert_allclose(to_a[:, 3] + to_b[:, sides[0]], both_longer, atol=1e-5)
    # Sides are from 1 to 5 long, so no slope of the IoU on any side of the kink is steeper.
    assert np.abs([to_a[:, :6], to_b[:, :6]]).max() <= 2 * 2**0.5
    assert np.abs([to_a[:, 6], to_b[:, 6]]).max() <= 5 + 1 / 5


@both_forms
@every_backend
def test_pairs_that_share_nothing_get_zeros_whatever_arrives(target, name):
    """As it does from -log(IoU)."""
    a = np.tile([0.0, 0, 0, 2, 2, 2, 0], (5, 1))
    b = a + np.outer([9, 2, 2.5, 0, np.nan], np.eye(7)[0])
    b[2, 6], b[3, 4] = 0.7, 0
    args = arguments(name, a, b)
    assert not np.any(run(target, name, args))
    assert not np.any(run(target, name, args, floats([[-np.inf, np.nan, np.inf, np.nan, 1]])))


class Fit(nn.Cell):
    """Boxes that learn from nothing but their IoU with the targets."""

    def __init__(self, iou, boxes):
        super().__init__()
        self.iou, self.boxes = iou, Parameter(Tensor(boxes))

    def construct(self, targets):
        return (1 - self.iou(self.boxes, targets)).sum()


@pytest.mark.parametrize(
    ("name", "mode"), [(FLAT, ms.PYNATIVE_MODE), (SOLID, ms.GRAPH_MODE)], ids=["pynative", "graph"]
)
def test_descent_on_the_iou_alone_fits_displaced_boxes_to_their_targets(name, mode):
    rng, count, steps = np.random.default_rng(0), 64, 200
    targets = rng.uniform((-40, -40, -1, 3, 1.5, 1.4, -4), (40, 40, 1, 5, 2, 2, 4), (count, 7))
    start = targets + rng.uniform(-1, 1, (count, 7)) * [0.8, 0.8, 0.5, 1, 0.5, 0.5, 0.5]
    start, targets = arguments(name, start, targets).values()
    iou = getattr(ms_ops, name)
    with on("cpu"), execution_mode(mode):
        fit = Fit(iou, start.copy())
        rates = np.geomspace(0.05, 0.001, steps).tolist()
        step = nn.TrainOneStepCell(fit, nn.Adam(fit.trainable_params(), rates))
        for _ in range(steps):
            step(Tensor(targets))
        fitted = fit.boxes.asnumpy()
        assert iou(start, targets).mean() < 0.55
        assert iou(fitted, targets).min() > 0.99
    np.testing.assert_allclose(fitted, targets, rtol=0, atol=0.01)


def test_the_other_ious_keep_their_gradient_of_zeros_in_pynative():
    a, b = Tensor([[0.5, 0.2, 0.1, 4, 2, 2, 0.3]]), Tensor([[0.0, 0, 0, 4, 2, 2, 0]])
    moved = ms.grad(lambda a: ms_ops.diff_iou_rotated_3d(a[None], b[None]).sum())(a)
    assert moved.asnumpy().all()
    for iou in (ms_ops.boxes_iou3d, ms_ops.boxes_iou_bev, ms_ops.boxes_overlap_bev):
        assert not ms.grad(lambda a, iou=iou: iou(a, b).sum())(a).asnumpy().any()


@both_forms
def test_the_same_bits_at_any_thread_count_and_in_any_place(name):
    rng = np.random.default_rng(0)
    a, b = piled_up(rng, 2 * 9001).reshape(2, -1, 7)
    b[::7, 6] = a[::7, 6]
    a.flat[rng.integers(a.size, size=300)] = rng.choice([np.nan, np.inf, 0, 1e9], 300)
    with on("cpu"):
        assert_same_at_any_thread_count(name, arguments(name, a, b))
    whole, part = gradients("cpu", name, a, b), gradients("cpu", name, a[101:200], b[101:200])
    np.testing.assert_array_equal(part, np.array(whole)[:, 101:200])


def test_bad_arguments():
    flat, solid = np.ones((2, 3, 5)), np.ones((2, 3, 7))
    with pytest.raises(ValueError, match=r"2d: box1 must have shape \(B, N, 5\), got \(3, 5\)"):
        ms_ops.diff_iou_rotated_2d(flat[0], flat[0])
    with pytest.raises(
        ValueError, match=r"2d: box2 must have shape .*\[\.\.\., \[0, 1, 3, 4, 6\]\]"
    ):
        ms_ops.diff_iou_rotated_2d(flat, solid)
    with pytest.raises(ValueError, match=r"3d: box3d2 must have shape .* N = 3 .* got \(2, 1, 7\)"):
        ms_ops.diff_iou_rotated_3d(solid, solid[:, :1])
    with pytest.raises(TypeError, match="3d: box3d1 must be .* got int32"):
        ms_ops.diff_iou_rotated_3d(solid.astype(np.int32), solid)
