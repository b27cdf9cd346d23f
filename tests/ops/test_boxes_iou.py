import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from tests.ops.box_scenes import every_backend, every_layout, floats, piled_up, street, upright
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, expected, on

OCTAGON = 8 * (2**0.5 - 1)
SQUARE = (0, 0, 2, 2, 0)
SELF = (0, 0, 180.64223, 136.36337, 0.95596486)

# Where an id names a report, the boxes are that report's, and the answers are from polygon
# clipping to 60 digits. The others are worked on paper.
CASES = {
    "octagon": ([SQUARE], [(0, 0, 2, 2, np.pi / 4)], [[OCTAGON / (8 - OCTAGON)]]),
    "corner_nested_touching": (
        [SQUARE],
        [(1, 1, 2, 2, 0), (0.1, 0.1, 1, 0.5, 2), (2, 0, 2, 2, 0)],
        [[1 / 7, 1 / 8, 0]],
    ),
    "mmcv#2621_against_itself": ([SELF], [SELF], [[1]]),
    "detectron2#4961_direction_of_yaw": (
        [(1010.5, 860.0001, 12.206555, 48.826225, yaw) for yaw in (-0.9600704, 0.9600704)],
        [(1022, 870.49994, 10.816651, 43.26661, yaw) for yaw in (-0.9827937, 0.9827937)],
        [[0.3687586482, 0.1536772859], [0.1360543885, 0]],
    ),
    "mmrotate#26_tiny_box": (
        [(903.34, 1034.4, 1.81e-07, 1e-07, -0.312)],
        [
            (215.25, 75.75, 33.204, 12.649, 0.32175),
            (300.13, 771.44, 492.22, 313.68, -1.3978),
            (848.87, 699.89, 468.54, 307.43, -1.4008),
            (852.5, 702.5, 761.81, 382.0, -1.3984),
        ],
        [[0, 0, 0, 6.219687427e-20]],
    ),
    "opencv#18520_zero_size": (
        [(2, 2, 0, 0, 0), (2, 2, 0.1, 0, 0)],
        [(50, 50, 4, 4, 0)],
        [[0], [0]],
    ),
    "opencv#19824_map_coordinates": (
        [(246805.03, 4002327.0, 26.40587, 6.20026, -1.0838767)],
        [(246805.12, 4002326.5, 27.4821, 8.5361, -0.9832768)],
        [[0.6926013151]],
    ),
}


@every_backend
@pytest.mark.parametrize("case", CASES)
def test_known_iou(case, target):
    rows_a, rows_b, iou = CASES[case]
    args = {"boxes_a": upright(*rows_a), "boxes_b": upright(*rows_b)}
    np.testing.assert_allclose(expected("boxes_iou_bev", args)[0], iou, rtol=0, atol=1e-7)
    with on(target):
        np.testing.assert_allclose(ms_ops.boxes_iou_bev(**args), iou, rtol=0, atol=1e-6)


@every_backend
@pytest.mark.parametrize(("z_origin", "iou"), [("center", 1 / 5), ("bottom", 0)])
def test_z_origin_decides_the_shared_height(z_origin, iou, target):
    args = {"boxes_a": floats([[0, 0, 0, 2, 2, 2, 1]]), "boxes_b": floats([[0, 0, 2, 2, 2, 4, 1]])}
    with on(target):
        (found,) = assert_matches_oracle("boxes_iou3d", {**args, "z_origin": z_origin})
    assert found.item() == pytest.approx(iou, abs=1e-6)


@every_layout
def test_any_layout_matches_the_oracle_and_is_symmetric_to_the_bit(layout):
    boxes = floats(layout(np.random.default_rng(0), 150))
    with on("cpu"):
        for name in ("boxes_iou_bev", "boxes_iou3d"):
            assert_matches_oracle(name, {"boxes_a": boxes[:12], "boxes_b": boxes})
            iou = getattr(ms_ops, name)(boxes, boxes)
            np.testing.assert_array_equal(iou, iou.T)
            assert iou.min() >= 0 and iou.max() == 1
            paired = getattr(ms_ops, name)(boxes, boxes[::-1], aligned=True)
            np.testing.assert_array_equal(paired, iou[:, ::-1].diagonal())


@pytest.mark.parametrize("width", [1e-3, 1e-5, 1e-7])
def test_hair_thin_boxes_match_the_oracle(width):
    rng = np.random.default_rng(0)
    boxes = rng.uniform((0, 0, 0, 5, 1, 1, 0), (1, 1, 0, 9, 3, 1, 1), (30, 7))
    boxes = floats(boxes * [width, width, 1, 1, width, 1, width] + [0, 0, 0, 0, 0, 0, 0.7])
    with on("cpu"):
        (iou,) = assert_matches_oracle("boxes_iou_bev", {"boxes_a": boxes, "boxes_b": boxes})
    assert np.median(iou) > 0.1


@pytest.mark.parametrize("width", [1e-12, 1e-30, 1e-44])
def test_boxes_too_thin_for_the_oracle(width):
    hair, block = (3, 4, 1e10, width, 0.7), (3.1, 4, 1, 1, 0.2)
    boxes = upright(hair, (3, 4, 1e10, 2 * np.float32(width), 0.7), (3, 4, 1e10, width, 2), block)
    with on("cpu"):
        np.testing.assert_allclose(
            ms_ops.boxes_iou_bev(boxes[:1], boxes), [[1, 0.5, 0, 0]], atol=1e-6
        )


@every_backend
@settings(max_examples=6)
@given(seed=st.integers(0, 2**32), turn=st.floats(-4, 4), shift=st.complex_numbers(max_magnitude=9))
def test_iou_is_symmetric_bounded_and_unchanged_by_a_rigid_motion(target, seed, turn, shift):
    boxes = piled_up(np.random.default_rng(seed), 6)
    centres = (boxes[:, 0] + 1j * boxes[:, 1]) * np.exp(1j * turn) + shift
    moved = np.column_stack([centres.real, centres.imag, boxes[:, 2:6], boxes[:, 6] + turn])
    with on(target):
        before, after = (ms_ops.boxes_iou_bev(floats(b), floats(b)) for b in (boxes, moved))
    assert before.min() >= 0 and before.max() <= 1
    np.testing.assert_allclose(before, before.T, rtol=0, atol=1e-5)
    np.testing.assert_allclose(before, after, rtol=0, atol=2e-5)


def test_a_matrix_too_large_for_the_cache_equals_its_parts_at_any_thread_count():
    boxes = floats(street(np.random.default_rng(0), 3601))
    args = {"boxes_a": boxes, "boxes_b": boxes[:901]}
    with on("cpu"):
        parts = [ms_ops.boxes_iou_bev(rows, boxes[:901]) for rows in np.array_split(boxes, 4)]
        assert np.array_equal(ms_ops.boxes_iou_bev(**args), np.concatenate(parts))
        assert_same_at_any_thread_count("boxes_iou_bev", args)


def test_bad_arguments():
    boxes = np.ones((3, 7))
    with pytest.raises(ValueError, match=r"boxes_iou_bev: boxes_b must have shape .* got \(2, 7\)"):
        ms_ops.boxes_iou_bev(boxes, boxes[:2], aligned=True)
    with pytest.raises(TypeError, match="boxes_overlap_bev: aligned must be True or False"):
        ms_ops.boxes_overlap_bev(boxes, boxes, aligned="yes")
    with pytest.raises(ValueError, match="boxes_iou3d: z_origin must be one of 'bottom', 'center'"):
        ms_ops.boxes_iou3d(boxes, boxes, z_origin="top")
