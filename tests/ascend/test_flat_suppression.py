"""`box_iou_rotated`, `nms_rotated` and `circle_nms` over several tiles, and what they cost."""

import numpy as np
import pytest

import ms_ops
from ms_ops.specs._boxes import five_columns
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import cycles_of, two_chips
from tests.ops.box_scenes import floats, street


@two_chips
def test_box_iou_rotated(soc):
    boxes = floats(five_columns(street(np.random.default_rng(0), 270)))
    args = {"bboxes1": boxes[:70], "bboxes2": boxes, "mode": "iof", "clockwise": False}
    launches_like_cpu(soc, "box_iou_rotated", args)


@two_chips
@pytest.mark.parametrize(("count", "dtype"), [(259, "float16"), (2600, "float32")])
def test_nms_rotated_and_its_gradient(soc, count, dtype):
    """A tenth of the boxes lie on another, and the rest stand alone."""
    rng = np.random.default_rng(0)
    x, y = np.divmod(rng.permutation(count) % (count * 9 // 10), 50)
    dets = np.c_[4 * x, 4 * y, rng.uniform(1, 2, (count, 3))].astype(dtype)
    args = {"dets": dets, "scores": floats(rng.random(count)), "iou_threshold": 0.1}
    launches_like_cpu(soc, "nms_rotated", args)


@pytest.mark.parametrize(("soc", "count"), [("ascend910b", 5200), ("ascend310p", 700)])
def test_circle_nms(soc, count):
    dets = floats(np.random.default_rng(0).integers(99, size=(count, 3)))
    launches_like_cpu(soc, "circle_nms", {"dets": dets, "thresh": 5, "post_max_size": count})


def test_they_cost_about_what_seven_columns_do():
    rng = np.random.default_rng(0)
    boxes, scores = floats(street(rng, 300)), floats(rng.random(300))
    flat = floats(five_columns(boxes))
    iou = cycles_of(ms_ops.boxes_iou_bev, boxes, boxes, aligned=True)
    assert cycles_of(ms_ops.box_iou_rotated, flat, flat, aligned=True) < 1.05 * iou
    suppression = cycles_of(ms_ops.nms3d, boxes, scores, 0.3)
    assert cycles_of(ms_ops.nms_rotated, flat, scores, 0.3) < 1.3 * suppression
    assert cycles_of(ms_ops.circle_nms, np.c_[boxes[:, :2], scores], 1.0) < suppression
