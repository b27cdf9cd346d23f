import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from tests.ops.box_scenes import every_backend, floats
from tests.ops.voxel_query_scenes import occupied_grid
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on


def query(grid, coords, max_range=1, nsample=4, points=8):
    """All points and centres lie at the origin, so that only the walk decides."""
    xyz, new_xyz = np.zeros((points, 3), np.float32), np.zeros((len(coords), 3), np.float32)
    found = ms_ops.voxel_query(
        max_range, 0, nsample, xyz, new_xyz, np.array(coords), np.array(grid)
    )
    return [each.tolist() for each in found]


@every_backend
def test_the_walk_has_x_fastest_and_pads_with_its_first_hit(target):
    grid = [[[[7, 6], [5, -3]], [[3, 2], [1, 0]]]]
    with on(target):
        assert query(grid, [[0, 1, 1, 1]], nsample=9)[0] == [[7, 6, 5, 3, 2, 1, 0, 7, 7]]
        assert query(grid, [[0, 1, 1, 0]], (1, 0, 0))[0] == [[5, 1, 5, 5]]
        assert query(grid, [[0, 1, 1, 0]], [0, 0, 1])[0] == [[1, 0, 1, 1]]


@every_backend
def test_a_window_stays_in_its_scan_and_on_the_grid(target):
    grid = [[[[0, -1, 1], [2, -1, -1]]], [[[3, -1, -1], [-1, -1, -1]]]]
    off = [[-1, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 2**32], [0, 0, 0, 2**63 - 1], [0, -(2**63), 0, 0]]
    with on(target):
        idx, empty = query(grid, [[0, 0, 0, 3], [0, 0, 0, -1], [1, 0, 0, 0], *off], (1, 0, 1), 2)
    assert idx == [[1, 1], [0, 0], [3, 3]] + [[0, 0]] * 5
    assert empty == [False] * 3 + [True] * 5


@every_backend
def test_the_radius_itself_is_inside(target):
    xyz = floats([[3, 4, 0.01], [np.nan, 0, 0], [3, 4, 0]])
    grid, coords = np.arange(3).reshape(1, 1, 1, 3), np.zeros((1, 4), int)
    with on(target):
        idx, _ = ms_ops.voxel_query(2, 5, 2, xyz, floats([[0, 0, 0]]), coords, grid)
    assert idx.tolist() == [[2, 2]]


@every_backend
@pytest.mark.parametrize("entry", [8, 2**32 + 1])
def test_an_entry_past_the_points_counts_only_where_a_walk_reaches_it(target, entry):
    grid = [[[[4, entry, 5, 6]]]]
    with on(target):
        assert query(grid, [[0, 0, 0, 0], [0, 0, 0, 3]], nsample=1)[0] == [[4], [5]]
        if target.startswith("emulator"):
            assert query(grid, [[0, 0, 0, 1]])[0] == [[4, 5, 4, 4]]
        else:
            message = f"voxel_query: point_indices holds {entry}, out of range for 8 points"
            with pytest.raises(RuntimeError, match=message):
                query(grid, [[0, 0, 0, 1]])


@every_backend
@pytest.mark.parametrize("width", [9, 255])
def test_more_int64_cells_than_a_buffer_holds(target, width):
    grid = np.full((1, 1, 2600 // width + 1, width), -1, np.int64)
    grid[0, 0, -1, -1] = 5
    with on(target):
        assert query(grid, [[0, 0, 0, 0]], 500, 2) == [[[5, 5]], [False]]


@settings(max_examples=40)
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(1, 6), st.integers(1, 9), st.integers(1, 40)),
    max_range=st.tuples(*[st.sampled_from([0, 1, 2, 4, 9, 2**31 - 1])] * 3),
    share=st.sampled_from([0.05, 0.5, 1]),
    radius=st.sampled_from([1.5, 4, 99]),
    nsample=st.sampled_from([1, 16, 150]),
    dtype=st.sampled_from(["int32", "int64"]),
)
def test_any_window_matches_the_oracle(shape, max_range, share, radius, nsample, dtype):
    plain = {"max_range": max_range, "radius": radius, "nsample": nsample}
    assert_matches_oracle("voxel_query", {**plain, **occupied_grid(shape, share, 50, dtype)})


def test_same_at_any_thread_count():
    args = {"max_range": 4, "radius": 3, "nsample": 16, **occupied_grid((2, 9, 50, 50), 0.1, 5000)}
    assert_same_at_any_thread_count("voxel_query", args)


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (
            {"max_range": (1, 1)},
            ValueError,
            "max_range must be an integer, or three for z, y and x",
        ),
        ({"max_range": (1, -1, 1)}, ValueError, "max_range must be from 0"),
        ({"max_range": 1.5}, TypeError, "max_range must be an integer"),
        ({"radius": -1}, ValueError, "radius must be from 0"),
        ({"nsample": 0}, ValueError, "nsample must be from 1"),
        ({"new_coords": np.ones((5, 3), int)}, ValueError, r"new_coords must have shape \(M, 4\)"),
    ],
)
def test_bad_arguments(args, error, message):
    good = {"max_range": 1, "radius": 1, "nsample": 1, **occupied_grid((1, 2, 2, 2), 1, 5)}
    with pytest.raises(error, match=f"voxel_query: {message}"):
        ms_ops.voxel_query(**{**good, **args})
