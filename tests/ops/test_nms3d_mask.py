import numpy as np
import pytest

import ms_ops
from tests.ops.box_scenes import every_backend, floats, some_empty, upright
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on


@every_backend
def test_a_chain_of_three(target):
    boxes = upright(*[(x, 0, 4, 2, 0) for x in (0, 1, 2)])
    with on(target):
        (mask,) = assert_matches_oracle("nms3d_mask", {"boxes": boxes, "iou_threshold": 0.5})
        keep, count = assert_matches_oracle("gather_nms3d_mask", {"mask": mask})
    assert mask.shape == (3, 16) and np.argwhere(mask != 1).tolist() == [[0, 1], [1, 2]]
    assert (keep.tolist(), count.tolist()) == ([0, 2, -1], [2])


def test_a_large_mask_follows_the_ious_at_any_thread_count():
    args = {"boxes": floats(some_empty(np.random.default_rng(0), 2601)), "iou_threshold": 0.6}
    with on("cpu"):
        mask = ms_ops.nms3d_mask(**args)
        iou = ms_ops.boxes_iou_bev(args["boxes"], args["boxes"])
        assert_same_at_any_thread_count("nms3d_mask", args)
    assert np.array_equal(mask[:, :2601], ~np.triu(iou > 0.6, 1)) and (mask[:, 2601:] == 1).all()


def test_a_mask_must_be_padded_and_int16():
    with pytest.raises(ValueError, match=r"gather_nms3d_mask: mask must have .* got \(3, 3\)"):
        ms_ops.gather_nms3d_mask(np.ones((3, 3), np.int16))
    with pytest.raises(TypeError, match="gather_nms3d_mask: mask must be int16, got int32"):
        ms_ops.gather_nms3d_mask(np.ones((3, 16), np.int32))
