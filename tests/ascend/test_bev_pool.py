"""The bird's-eye poolings' kernels, at sizes that take several cores, tiles and lists."""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.specs import SPECS
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, cycles_of, two_chips
from tests.ops import bev_scenes
from tests.ops.dense_support import run
from tests.support import assert_close, expected

DEPTH = (2, 3, 5, 4, 7)


@two_chips
@pytest.mark.parametrize(
    ("count", "channels", "grid", "dtype", "crowded"),
    [
        (5003, 19, (3, 2, 21, 17), "float32", 0.3),
        (1025, 531, (2, 1, 5, 7), "float16", 0),
        (3001, 1, (1, 1, 150, 160), "float16", 0),
    ],
)
def test_rows(soc, count, channels, grid, dtype, crowded):
    launches_like_cpu(soc, "bev_pool", bev_scenes.rows(count, channels, grid, dtype, crowded))


@two_chips
@pytest.mark.parametrize(
    ("count", "shape", "dtype", "crowded"),
    [
        (6001, (2, 2, 31, 27, 19), "float32", 0.2),
        (301, (2, 1, 3, 5, 811), "float16", 0),
        (45_003, (2, 1, 9, 7, 3), "float32", 0),
    ],
)
def test_points(soc, count, shape, dtype, crowded):
    launches_like_cpu(soc, "bev_pool_v2", bev_scenes.points(count, DEPTH, shape, dtype, crowded))


@two_chips
@pytest.mark.parametrize("more", [[], [(700, 900), (2990, 11)]], ids=["gaps", "some_overlap"])
def test_intervals_in_any_order(soc, more):
    args = bev_scenes.points(3001, DEPTH, (2, 1, 41, 37, 9))
    launches_like_cpu(soc, "bev_pool_v2", bev_scenes.disordered(args, *more))


@two_chips
@pytest.mark.parametrize("more", [[], [(10, 80)]], ids=["disjoint", "overlapping"])
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_what_is_out_of_range_is_left_out(soc, index_type, more):
    clean = bev_scenes.disordered(bev_scenes.points(601, DEPTH, (2, 1, 5, 7, 9)), *more)
    bad = {k: v.astype(index_type) if k.startswith(("r", "i")) else v for k, v in clean.items()}
    limits = np.iinfo(index_type)
    far = 2**32 + 1 if index_type == "int64" else limits.max - 1
    wild = [-1, limits.min, limits.max, far]
    bad["ranks_depth"][20:25] = *wild, clean["depth"].size
    bad["ranks_feat"][300:305] = *wild, clean["feat"].size // 9
    starts, lengths = clean["interval_starts"], clean["interval_lengths"]
    bad["ranks_bev"][starts[:5]] = *wild, 70
    bad["interval_starts"][5:10] = *wild, 602 - lengths[9]
    bad["interval_lengths"][10:15] = *wild, 602 - starts[14]

    # The same sums from valid input: an interval for each point that is left.
    left = [
        (point, start)
        for start, length in zip(starts[15:], lengths[15:])
        for point in range(start, start + length)
        if not (20 <= point < 25 or 300 <= point < 305 or start in starts[:5])
    ]
    kept, firsts = np.transpose(left)
    valid = {
        **clean,
        "ranks_depth": clean["ranks_depth"][kept],
        "ranks_feat": clean["ranks_feat"][kept],
        "ranks_bev": clean["ranks_bev"][firsts],
        "interval_starts": np.arange(len(kept)),
        "interval_lengths": np.ones_like(kept),
    }
    wanted = expected("bev_pool_v2", valid)
    for grad in (None, samples.draw_grad(wanted[0].astype(np.float32))):
        found = run(f"emulator-{soc}", "bev_pool_v2", bad, grad)
        assert_close(found, expected("bev_pool_v2", valid, grad), SPECS["bev_pool_v2"].tolerance)


def test_cycles_have_no_cliff_and_do_not_follow_crowding_or_order():
    def cycles(count, channels=16, crowded=0.0, change=dict):
        args = bev_scenes.points(count, DEPTH, (2, 1, 32, 32, channels), crowded=crowded)
        return cycles_of(ms_ops.bev_pool_v2, **change(args))

    counts, widths = [1000, 4000, 16_000], [1, 8, 64, 512]
    by_count = list(map(cycles, counts))
    assert_no_cliff(by_count, counts)
    assert_no_cliff([cycles(1000, channels) for channels in widths], widths)
    assert cycles(16_000, crowded=0.5) < 1.5 * by_count[-1]
    assert cycles(16_000, change=bev_scenes.disordered) < 1.5 * by_count[-1]
