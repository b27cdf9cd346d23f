"""`diff_iou_rotated_2d` and `diff_iou_rotated_3d` over several tiles, and what they cost."""

import numpy as np
import pytest

from ms_ops import samples
from ms_ops.specs import SPECS
from ms_ops.specs._boxes import displaced, five_columns, random_boxes
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, two_chips


def launches(soc, name, count, dtypes=("float32", "float32")):
    rng = np.random.default_rng(0)
    targets = random_boxes(rng, count)
    both = [displaced(rng, targets), targets]
    both = map(five_columns, both) if name.endswith("2d") else both
    tensors = [samples.cast(boxes[None], dtype) for boxes, dtype in zip(both, dtypes)]
    return launches_like_cpu(soc, name, dict(zip(SPECS[name].tensors, tensors)))


@two_chips
@pytest.mark.parametrize("name", ["diff_iou_rotated_2d", "diff_iou_rotated_3d"])
def test_any_number_of_pairs_and_any_types(soc, name):
    for count in (1, 3, 17, 65, 769, 2051):
        launches(soc, name, count, ("float16", "float32"))
        launches(soc, name, count, ("float32", "float16"))


def test_no_cliff_and_a_gradient_that_costs_under_twice_the_values():
    counts = (100, 1000, 4096, 13_000, 26_000)
    cycles = np.array(
        [[each.cycles for each in launches("ascend910b", "diff_iou_rotated_3d", n)] for n in counts]
    )
    for kernel in cycles.T:
        assert_no_cliff(kernel, counts)
    assert (cycles[:, 1] < 2 * cycles[:, 0]).all()
