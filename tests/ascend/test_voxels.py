"""`dynamic_scatter` and `voxelization` at sizes where several cores sort, and runs cross tiles."""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, checked_launches, two_chips

SOC = "ascend910b"
METRE_GRID = {"voxel_size": (1.0, 1.0, 1.0), "coors_range": (0, 0, 0, 4096, 64, 2)}


def scatter(coors, channels, reduce_type, dtype="float32"):
    """Few values, so that most maxima are ties, and sums are exact in any order."""
    values = [-2.0, -0.0, 0.0, 1.0] + [np.nan, -np.inf] * (reduce_type == "max")
    feats = np.random.default_rng(1).choice(values, (len(coors), channels))
    args = {"feats": samples.cast(feats, dtype), "coors": coors, "reduce_type": reduce_type}
    return {**args, "return_inverse": True}


def long_and_short_runs(rows):
    """A third of the rows share a voxel, some are dropped, and the others have few neighbours."""
    rng = np.random.default_rng(0)
    coors = rng.integers(-1, (rows // 40, 20), (rows, 2), np.int32)
    coors[rng.random(rows) < 0.33] = (rows // 80, 3)
    return coors


def points_in(cells, channels=4, dtype="float32"):
    """Points in these cells of `METRE_GRID`, by flat index. Their other columns tell them apart."""
    points = np.random.default_rng(2).normal(size=(len(cells), channels))
    points[:, :3] = np.stack([cells % 4096, cells // 4096, 0 * cells], axis=1) + 0.5
    return {"points": samples.cast(points, dtype), **METRE_GRID}


def cycles(launches):
    return sum(launch.cycles for launch in launches)


@pytest.mark.parametrize(
    ("rows", "channels", "reduce_type", "dtype"),
    [
        (1500, 3, "max", "float32"),
        (1100, 17, "mean", "float16"),
        (700, 131, "max", "bfloat16"),
        (300, 1030, "sum", "float32"),
    ],
)
def test_runs_that_cross_tiles_and_batches(rows, channels, reduce_type, dtype):
    args = scatter(long_and_short_runs(rows), channels, reduce_type, dtype)
    launches_like_cpu(SOC, "dynamic_scatter", args)


def test_a_run_with_more_parts_than_a_batch_holds():
    launches_like_cpu(SOC, "dynamic_scatter", scatter(np.ones((4300, 1), np.int32), 128, "max"))


@pytest.mark.parametrize("widths", [(15, 15), (15, 16), (33, 27), (63, 2, 62, 3), (63, 63, 63, 63)])
def test_keys_of_one_to_nine_digits(widths):
    rng = np.random.default_rng(0)
    coors = np.stack([rng.choice([-1, 0, 1, 2 ** (w - 1), 2**w - 1], 400) for w in widths], axis=1)
    launches_like_cpu(SOC, "dynamic_scatter", scatter(coors, 1, "sum"))


def test_parts_that_outgrow_ub_with_keys_of_two_digits():
    """The sort then merges in GM, and words are looked up both by windows and by copies."""
    coors = np.random.default_rng(0).integers(-1, (2**20, 3), (90_000, 2), np.int32)
    coors[:, 1] *= 2**12
    launches_like_cpu(SOC, "dynamic_scatter", scatter(coors, 1, "max"))


@pytest.mark.parametrize(
    ("name", "channels", "dtype", "limits"),
    [
        ("voxelization", 4, "float32", (3, 150)),
        ("voxelization", 5, "float16", (700, 10**6)),
        ("voxelization", 4, "float32", (2, 0)),
        ("voxelization_padded", 1031, "float32", (2, 37)),
        ("voxelization_padded", 3, "bfloat16", (1, 3000)),
    ],
)
def test_voxels_come_by_first_appearance_with_their_earliest_points(name, channels, dtype, limits):
    rng = np.random.default_rng(0)
    cells = np.where(rng.random(900) < 0.3, 7, rng.integers(-20, 200, 900))
    args = {**points_in(cells, channels, dtype), "max_points": limits[0], "max_voxels": limits[1]}
    checked_launches(SOC, name, args)


@two_chips
@pytest.mark.parametrize(("rows", "channels"), [(1, 3), (2, 70), (513, 4), (1025, 67)])
def test_cells_of_points_on_an_axis_of_nearly_2_to_the_31(soc, rows, channels):
    rng = np.random.default_rng(0)
    points = rng.uniform(-0.2, 2, (rows, channels)).astype(np.float32)
    points[:, 0] = 2 ** rng.uniform(-3, 31.2, rows)
    grid = {"voxel_size": (1.0, 0.3, 0.7), "coors_range": (0, 0, 0, 2**31 - 128, 1.8, 2.1)}
    checked_launches(soc, "voxelization", {"points": points, **grid, "max_points": -1})


def test_how_the_points_crowd_makes_no_cliff():
    """Periodic cells would unbalance a sort that sampled at even steps."""
    rows = np.arange(5120)
    found = {"dynamic_scatter": [], "voxelization": []}
    for cells, room in [(0 * rows, len(rows)), (rows[::-1], 1), (rows % 16, 320)]:
        limits = {"max_points": room, "max_voxels": len(rows) // room}
        for name, args in [
            ("dynamic_scatter", scatter(cells[:, None].astype(np.int32), 4, "max")),
            ("voxelization", {**points_in(cells), **limits}),
        ]:
            launches = launches_like_cpu(SOC, name, args)
            found[name].append(cycles(launches))
            (sort, *_) = [each for each in launches if each.kernel == "MsOpsCellSort"]
            assert sort.block_dim == 40
            assert max(sort.core_work) < 1.5 * np.mean(sort.core_work)
    assert all(max(each) < 1.3 * min(each) for each in found.values()), found


def test_cycles_follow_the_points():
    sizes, found = [100, 1000, 9000, 30_000], []
    for size in sizes:
        args = points_in(np.random.default_rng(0).integers(0, size, size))
        with ms_ops.use_backend("emulator", SOC), ms_ops.record_launches() as launches:
            ms_ops.voxelization(**args, max_points=5, max_voxels=size)
        found.append(cycles(launches))
    assert_no_cliff(found, sizes)
