import os
import tracemalloc

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mindspore import Tensor, nn

import ms_ops
from ms_ops import samples
from ms_ops.schema import FLOATS
from ms_ops.tensors import execution_mode
from tests.ops.dense_support import assert_gives, every_host_target, normal, run
from tests.support import (
    assert_close,
    assert_matches_oracle,
    assert_same_at_any_thread_count,
    data_file,
    expected,
    on,
)

NAN, INF = np.nan, np.inf
OUTSIDE = [-1, -1, -1]
UNIT = {"voxel_size": (1, 1, 1), "coors_range": (0, 0, 0, 4, 3, 2)}
PILLARS = {"voxel_size": (0.16, 0.16, 4), "coors_range": (0, -39.68, -3, 69.12, 39.68, 1)}

cpu_and_python = pytest.mark.parametrize("target", ["cpu", "python"])


def cloud(points, channels=4, size=0.25, max_points=3, max_voxels=20000, dtype="float32"):
    return {
        "points": normal((points, channels), dtype),
        "voxel_size": (size, size, 2 * size),
        "coors_range": (-2, -2.5, -2, 2, 2, 3),
        "max_points": max_points,
        "max_voxels": max_voxels,
    }


def cells(points, **grid):
    return {"points": np.asarray(points), **grid, "max_points": -1}


@every_host_target
def test_a_point_just_inside_the_range_that_rounds_off_the_grid_is_dropped(target):
    below_top = np.nextafter(np.float32(3), np.float32(0))
    xyz = [[0.1, 0.1, 0], [0.1, 0.1, below_top], [-51.3, 0.1, 0], [1.1, -0.1, 0], [0.15, 0.05, 1]]
    xyz += [[0.05, 0.15, -1], [9.1, 9.1, 0], [1.15, -0.15, 2], [0.1, 0.1, 3]]
    points = np.column_stack([xyz, np.arange(1, 10)]).astype(np.float32)
    grid = {"voxel_size": (0.2, 0.2, 8), "coors_range": (-51.2, -51.2, -5, 51.2, 51.2, 3)}
    a, b, c = [0, 256, 256], [0, 255, 261], [0, 301, 301]
    each = [a, OUTSIDE, OUTSIDE, b, a, a, c, b, OUTSIDE]
    assert_gives(target, "voxelization", cells(points, **grid), [each])
    # The point of row 7 joins its voxel after the one of row 6 was refused a new one.
    hard = {"points": np.delete(points, 1, 0), **grid, "max_points": 2, "max_voxels": 2}
    assert_gives(target, "voxelization", hard, [points[[[0, 4], [3, 7]]], [a, b], [2, 2]])


@every_host_target
def test_spare_rows_and_slots_of_the_padded_form(target):
    points = np.float32([[3, 2, 1, NAN], [9, 0, 0, 1], [0, 1, 0, 2], [3.5, 2, 1, -INF]])
    args = {"points": points, **UNIT, "max_points": 2, "max_voxels": 3}
    voxels = [points[[0, 3]], [points[2], [0] * 4], [[0] * 4] * 2]
    coors = [[1, 2, 3], [0, 1, 0], OUTSIDE]
    assert_gives(target, "voxelization_padded", args, [voxels, coors, [2, 1, 0], 2])


@cpu_and_python
def test_points_that_are_not_finite_or_far_away_are_dropped(target):
    bad = [NAN, INF, -INF, 1e300, -1e300, 2.0**31, 2.0**32, -1e-30]
    points = np.concatenate([np.where(np.eye(3), value, 0.5) for value in bad] + [[[-0.0] * 3]])
    wanted = [OUTSIDE] * (len(points) - 1) + [[0, 0, 0]]
    assert_gives(target, "voxelization", cells(points, **UNIT), [wanted])


@cpu_and_python
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_cells_come_from_a_true_division_in_float32(target, dtype):
    x, size = np.float32(np.arange(400) * 0.16), np.float32(0.16)
    wanted = np.floor(x / size)
    assert (wanted != np.floor(x * (1 / size))).any()
    assert (wanted != np.floor(x.astype(np.float64) / 0.16)).any()
    points = np.column_stack([x, 0 * x, 0 * x]).astype(dtype)
    assert run(target, "voxelization", cells(points, **PILLARS))[0][:, 2].tolist() == list(wanted)


@cpu_and_python
@pytest.mark.parametrize(("top", "side"), [(2.4, 2), (2.5, 3), (2.6, 3), (0.5, 1)])
def test_the_rounded_grid_and_not_the_range_bounds_the_points(target, top, side):
    grid = {**UNIT, "coors_range": (0, 0, 0, top, 1, 1)}
    points = np.float32([[side - 0.01, 0, 0], [side, 0, 0]])
    assert_gives(target, "voxelization", cells(points, **grid), [[[0, 0, side - 1], OUTSIDE]])


@cpu_and_python
@pytest.mark.parametrize(
    "sides",
    [(65535, 65537, 1), (65536, 65536, 1), (65536, 65536, 2), (2**31 - 128, 2**16, 2**16)],
    ids=str,
)
def test_the_corners_of_a_large_grid_stay_apart(target, sides):
    """The first grids have just under, exactly and over 2^32 cells, and the last nearly 2^63."""
    ends = [(0, np.nextafter(np.float32(side), np.float32(0)), side) for side in sides]
    corners = np.stack(np.meshgrid(*ends), axis=-1).reshape(-1, 3).astype(np.float32)
    args = {**UNIT, "points": np.tile(corners, (2, 1)), "coors_range": (0, 0, 0, *sides)}
    with on(target):
        coors = assert_matches_oracle("voxelization", args)[1]
    assert len(coors) == (4 if sides[2] == 1 else 8)


@cpu_and_python
@settings(max_examples=25)
@given(
    points=st.integers(0, 300),
    channels=st.integers(3, 11),
    size=st.sampled_from([1e-4, 0.3, 1.0, 4.0]),
    max_points=st.integers(1, 40),
    max_voxels=st.integers(0, 320),
    dtype=st.sampled_from(FLOATS),
)
def test_any_sizes_match_the_oracle(target, **sizes):
    with on(target):
        assert_matches_oracle("voxelization", cloud(**sizes))
        assert_matches_oracle("voxelization_padded", cloud(**sizes))


@pytest.mark.parametrize(
    "sizes",
    [
        {"points": 70_001, "size": 0.05, "max_points": 7, "max_voxels": 10**6, "channels": 5},
        {"points": 140_003, "size": 0.1, "max_voxels": 9001},
        {"points": 40_000, "size": 1e-4, "max_voxels": 10**5},
        {"points": 40_000, "size": 0.5, "max_points": 2000},
        {"points": 40_000, "size": 4.0, "max_points": 50_000, "max_voxels": 2},
    ],
    ids=["many_voxels", "most_refused", "wide_keys", "large_voxels", "one_crowded_voxel"],
)
def test_cpu_on_clouds_that_take_several_tables_and_threads(sizes):
    args = cloud(**sizes)
    assert_close(run("cpu", "voxelization", args), run("python", "voxelization", args), 0)
    assert_same_at_any_thread_count("voxelization", args)


@cpu_and_python
def test_pillars_of_a_real_scan(target):
    points = np.fromfile(data_file("kitti_000008.bin"), np.float32).reshape(-1, 4)
    with on(target):
        found = assert_matches_oracle("voxelization", {"points": points, **PILLARS})
    assert len(found[0]) == 3945  # As spconv counts them.


@cpu_and_python
@pytest.mark.parametrize("kind", [np.asarray, Tensor])
def test_a_huge_limit_takes_no_memory(target, kind):
    args = cloud(50, size=1e-3, max_voxels=2**31 - 1)
    given = {**args, "points": kind(args["points"])}
    with on(target):
        tracemalloc.start()
        found = ms_ops.voxelization(**given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_close([np.asarray(each) for each in found], expected("voxelization", args), 0)
    assert peak < 2**22


class Limited(nn.Cell):
    def construct(self, points):
        return ms_ops.voxelization(points, (1, 1, 1), (0, 0, 0, 4, 3, 2), 1000, 2**31 - 1)


def test_one_graph_takes_scans_of_any_length_under_a_huge_limit():
    with on("cpu"), execution_mode(ms.GRAPH_MODE):
        network = Limited()
        network.set_inputs(Tensor(shape=[None, None], dtype=ms.float32))
        for shape in [(90, 4), (0, 4), (333, 3)]:
            args = {"points": normal(shape), **UNIT, "max_points": 1000}
            found = [each.asnumpy() for each in network(Tensor(args["points"]))]
            assert_close(found, expected("voxelization", args), 0)
        with pytest.raises(RuntimeError, match=r"points must .* C from 3 to \d+, got \(5, 2\)"):
            network(Tensor(normal((5, 2))))[0].asnumpy()


def test_forked_dataset_workers_voxelize_arrays():
    args = cloud(40_000, max_voxels=500)
    scans = args.pop("points") + np.float32([0, 0.1, 0.2, 0.3])[:, None, None]
    wanted = [ms_ops.voxelization(scan, **args) for scan in scans]

    def voxelize(scan):
        return (*ms_ops.voxelization(scan, **args), np.array(os.getpid()))

    columns = ["voxels", "coors", "num_points", "pid"]
    mapped = ds.NumpySlicesDataset({"scan": scans}, shuffle=False).map(
        voxelize, "scan", columns, num_parallel_workers=2, python_multiprocessing=True
    )
    rows = mapped.create_tuple_iterator(num_epochs=1, output_numpy=True)
    for (*found, pid), each in zip(rows, wanted, strict=True):
        assert pid != os.getpid()
        assert_close(found, each, 0)


@pytest.mark.parametrize("name", ["voxelization", "voxelization_padded"])
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"voxel_size": (1, 0, 1)}, ValueError, "voxel_size must be positive"),
        ({"voxel_size": (1, 1, -1)}, ValueError, "voxel_size must be positive"),
        ({"voxel_size": (1e-60, 1, 1)}, ValueError, "voxel_size must be positive in float32"),
        ({"voxel_size": (NAN, 1, 1)}, ValueError, "voxel_size must be finite"),
        ({"voxel_size": (1, 1e39, 1)}, ValueError, "voxel_size must be finite in float32"),
        ({"voxel_size": (1, 1)}, ValueError, "voxel_size must be 3 numbers, got 2"),
        ({"voxel_size": 0.1}, TypeError, "voxel_size must be 3 numbers, got 0.1"),
        ({"voxel_size": (1, "1", 1)}, TypeError, "voxel_size must be 3 numbers"),
        ({"coors_range": (0, 0, 0, 1, 1, INF)}, ValueError, "coors_range must be finite"),
        ({"coors_range": (0, 0, 0, 1, 0, 1)}, ValueError, "coors_range is empty"),
        ({"coors_range": (0, 4, -4, 4, -3, 1)}, ValueError, "coors_range is empty"),
        ({"voxel_size": (1, 1, 11)}, ValueError, ".* no cell along z"),
        ({"voxel_size": (1, 1e-9, 1)}, ValueError, ".* along y, too many for int32 coordinates"),
        ({"voxel_size": (1e-6,) * 3}, ValueError, ".* too large for 63-bit keys"),
        ({"max_points": 0}, ValueError, "max_points must be .*, got 0"),
        ({"max_voxels": -2}, ValueError, "max_voxels must be .*, got -2"),
        ({"max_voxels": (5, 9)}, TypeError, "max_voxels must be an integer"),
        ({"max_points": 2**31 - 1, "points": normal((9999, 9))}, ValueError, "an output .* GiB"),
        ({"points": normal((5, 2))}, ValueError, r"points must .* C from 3 to \d+, got \(5, 2\)"),
        ({"points": normal((1, 5, 3))}, ValueError, r"points must have shape \(N, C\)"),
    ],
)
def test_bad_arguments(name, change, error, message):
    with pytest.raises(error, match=f"^{name}: {message}"):
        samples.function_of(name)(**{**cloud(5), **change})


def test_either_limit_of_minus_one_gives_cells_but_not_in_the_padded_form():
    for limit in ("max_points", "max_voxels"):
        args = {**cloud(9), limit: -1}
        assert assert_matches_oracle("voxelization", args)[0].shape == (9, 3)
        with pytest.raises(ValueError, match=f"^voxelization_padded: {limit} must be .*, got -1"):
            ms_ops.voxelization_padded(**args)
