"""The kernels on boxes stay small; docs/ascend-kernels.md describes the proxy."""

import runpy
from pathlib import Path

import pytest

from tests.emulator.support import needs_clang

SCRIPT = Path(__file__).parents[2] / "scripts" / "code_size.py"


@needs_clang
@pytest.mark.parametrize(
    "kernel",
    [
        "box_iou_rotated",
        "boxes_iou",
        "diff_iou_rotated_grad",
        "nms3d_pairs",
        "points_in_boxes",
        "roiaware_pool3d",
        "roiaware_pool3d_indices",
        "roiaware_pool3d_routes",
        "roiaware_pool3d_spread",
        "roipoint_pool3d",
    ],
)
def test_a_kernel_has_under_32_kb_of_code(kernel):
    assert 5_000 < runpy.run_path(str(SCRIPT))["kernel_bytes"](kernel) < 32_000
