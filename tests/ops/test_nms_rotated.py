import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn

import ms_ops
from ms_ops.specs._boxes import five_columns
from ms_ops.tensors import execution_mode
from tests.ops.box_scenes import every_backend, every_layout, floats, street
from tests.support import assert_close, assert_same_at_any_thread_count, expected, on

CHAIN = floats([[x, 0, 4, 2, 0] for x in (0, 1, 2)])  # IoU 3/5 with a neighbour, else 1/3.


@every_backend
@pytest.mark.parametrize(
    ("labels", "keep"),
    [
        (None, [0, 2]),
        (np.array([0, 1, 1]), [0, 1]),
        (floats([0.0, -0.0, 1]), [0, 2]),
        (np.array([0.5, np.nan, -np.nan], np.float16), [0, 1]),
    ],
)
def test_labels_separate(target, labels, keep):
    with on(target):
        assert ms_ops.nms_rotated(CHAIN, floats([3, 2, 1]), 0.5, labels)[1].tolist() == keep


@every_backend
def test_exactly_the_threshold_survives(target):
    with on(target):
        _, keep = ms_ops.nms_rotated(
            floats([[0, 0, 4, 2, 0], [1, 0, 2, 2, 0]]), floats([1, 2]), 0.5
        )
    assert keep.tolist() == [1, 0]


@every_backend
def test_clockwise_decides_the_overlap_and_the_angles_return_as_given(target):
    rows = floats([[0, 0, 8, 1, np.pi / 4, 0.9], [1, 1, 8, 1, np.pi / 4, 0.8]])
    with on(target):
        along, _ = ms_ops.nms_rotated(rows[:, :5], rows[:, 5], 0.5)
        abreast, _ = ms_ops.nms_rotated(rows[:, :5], rows[:, 5], 0.5, clockwise=False)
    assert (along.tolist(), abreast.tolist()) == (rows[:1].tolist(), rows.tolist())


@every_layout
def test_five_columns_keep_what_seven_do(layout):
    rng = np.random.default_rng(0)
    boxes, scores, labels = (
        floats(layout(rng, 1500)),
        floats(rng.random(1500)),
        rng.integers(2, size=1500),
    )
    for clockwise, own in ((True, None), (False, labels)):
        dets = floats(five_columns(boxes, clockwise))
        kept, keep = ms_ops.nms_rotated(dets, scores, 0.3, own, clockwise)
        np.testing.assert_array_equal(keep, ms_ops.nms3d(boxes, scores, 0.3, labels=own))
        np.testing.assert_array_equal(kept, np.c_[dets, scores][keep])


class Loss(nn.Cell):
    """Half the sum of squares, whose gradient is the kept rows themselves."""

    def construct(self, dets, scores):
        kept, _ = ms_ops.nms_rotated(dets, scores, 0.3)
        return kept * kept / 2


class Gradients(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gradients = ms.grad(Loss(), (0, 1))

    def construct(self, dets, scores):
        return self.gradients(dets, scores)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "dynamic"])
def test_the_gradient_reaches_the_kept_rows_alone_as_sizes_change(mode):
    rng, network = np.random.default_rng(0), Gradients()
    with execution_mode(mode):
        if mode == ms.GRAPH_MODE:
            network.set_inputs(*(Tensor(shape=s, dtype=ms.float32) for s in ([None, 5], [None])))
        for count in (40, 0, 90):
            dets = floats(five_columns(street(rng, 100)))[:count]
            scores = floats(rng.random(count))
            _, keep = expected(
                "nms_rotated", {"dets": dets, "scores": scores, "iou_threshold": 0.3}
            )
            is_kept = np.isin(np.arange(count), keep)
            assert count == 0 or 0 < len(keep) < count
            found = [each.asnumpy() for each in network(Tensor(dets), Tensor(scores))]
            assert_close(found, [dets * is_kept[:, None], scores * is_kept], 0)


def test_same_at_any_thread_count():
    rng = np.random.default_rng(0)
    args = {"dets": floats(five_columns(street(rng, 9000))), "scores": floats(rng.random(9000))}
    assert_same_at_any_thread_count("nms_rotated", {**args, "iou_threshold": 0.3})


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ({"iou_threshold": 1.5}, ValueError, "iou_threshold must be from 0 to 1"),
        ({"clockwise": None}, TypeError, "clockwise must be True or False"),
        ({"labels": np.ones(2)}, ValueError, "labels must have shape .* N = 3 as in dets"),
        ({"dets": np.ones((3, 6))}, ValueError, r"dets must have shape \(N, 5\)"),
    ],
)
def test_bad_arguments(args, error, message):
    with pytest.raises(error, match=f"nms_rotated: {message}"):
        ms_ops.nms_rotated(**{"dets": CHAIN, "scores": np.ones(3), "iou_threshold": 0.5, **args})
