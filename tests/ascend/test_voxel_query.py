"""`voxel_query` past each of its kernel's buffers."""

import pytest

import ms_ops
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, cycles_of, two_chips
from tests.ops.voxel_query_scenes import occupied_grid

CASES = {
    "many_centres": ((2, 6, 20, 21), 0.1, 650, "int32", (2, 2, 4), 3, 5),
    "tall_layers_int64": ((1, 2, 700, 7), 0.3, 5, "int64", (1, 999, 2), 60, 16),
    "rows_of_several_copies": ((1, 2, 3, 700), 0.2, 9, "int32", (1, 1, 290), 250, 128),
    "one_cell_rows": ((1, 300, 2, 3), 0.5, 7, "int32", (200, 0, 0), 99, 64),
    "lists_of_several_passes": ((1, 5, 9, 11), 0.9, 67, "int32", (3, 4, 4), 5, 259),
}


@two_chips
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_matches_the_cpu(soc, case):
    plain = dict(zip(("max_range", "radius", "nsample"), case[4:]))
    launches_like_cpu(soc, "voxel_query", {**plain, **occupied_grid(*case[:4])})


def test_cycles_follow_the_windows_and_not_the_grid():
    def cycles(side, reach):
        return cycles_of(
            ms_ops.voxel_query, reach, 1, 16, **occupied_grid((1, 20, side, side), 0.05, 120)
        )

    assert cycles(200, 4) < 1.5 * cycles(30, 4)
    reaches = (1, 3, 4, 8)
    assert_no_cliff([cycles(60, reach) for reach in reaches], [(2 * r + 1) ** 3 for r in reaches])
