"""The modelled cycles of `ball_query` and `nms3d_mask`, over the range of their sizes."""

import numpy as np
import pytest

import ms_ops
from tests.ascend.support import assert_no_cliff, cycles_of


def ball_cycles(points=4096, centres=80, slots=32, radius=0.01):
    """By default no list fills, so every centre meets every point."""
    rng = np.random.default_rng(0)
    xyz, center_xyz = (rng.random((1, count, 3), np.float32) for count in (points, centres))
    return cycles_of(ms_ops.ball_query, 0.0, radius, slots, xyz, center_xyz)


@pytest.mark.parametrize(
    ("axis", "sizes"),
    [
        ("points", [1000, 2048, 2049, 4096, 16_384, 65_536, 200_000]),
        ("centres", [1, 40, 41, 256, 2560, 2561]),
    ],
)
def test_ball_query_has_no_cliff(axis, sizes):
    assert_no_cliff([ball_cycles(**{axis: size}) for size in sizes], sizes)


def test_ball_query_has_no_cliff_as_its_lists_grow():
    sizes = [1, 16, 64, 128, 129, 256, 257, 512]
    assert_no_cliff([ball_cycles(slots=size, radius=0.4) for size in sizes], sizes)


def test_full_lists_end_a_ball_query_early():
    assert ball_cycles(65_536, radius=0.4) < ball_cycles(65_536) / 2


def test_nms3d_mask_has_no_cliff():
    counts, cycles = np.array([100, 256, 257, 512, 513, 1000, 2048]), []
    for count in counts:
        rng = np.random.default_rng(0)
        boxes = np.zeros((count, 7), np.float32)
        boxes[:, :2] = rng.uniform(0, 100, (count, 2))
        boxes[:, 3:6], boxes[:, 6] = (4, 1.8, 1.5), rng.uniform(-3, 3, count)
        cycles.append(cycles_of(ms_ops.nms3d_mask, boxes, 0.2))
    assert_no_cliff(cycles, counts**2)
