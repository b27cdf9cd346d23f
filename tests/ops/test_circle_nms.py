import numpy as np
import pytest

import ms_ops
from tests.ops.box_scenes import every_backend, every_layout, floats
from tests.support import assert_matches_oracle, assert_same_at_any_thread_count, on

CHAIN = [[0, 0, 3], [3, 4, 2], [6, 8, 1]]  # Neighbours are 5 apart.

CASES = {
    "the_squared_distance_itself_suppresses": (CHAIN, 25, [0, 2]),
    "thresh_is_not_rounded_to_float32": (CHAIN, 25 - 1e-9, [0, 1, 2]),
    "ties_go_to_the_lowest_index": ([[0, 0, -0.0], [0, 0, 0.0], [9, 9, 0.0]], 0, [0, 2]),
    "nan_ranks_last": ([[0, 0, np.nan], [1, 0, -np.inf], [9, 9, np.nan]], 1, [1, 2]),
    "what_is_not_finite_is_kept": ([[np.inf, 0, 3], [0, np.nan, 2], *CHAIN], np.inf, [0, 2, 1]),
}


@every_backend
@pytest.mark.parametrize(("rows", "thresh", "keep"), CASES.values(), ids=CASES)
def test_worked_case(target, rows, thresh, keep):
    with on(target):
        assert ms_ops.circle_nms(floats(rows), thresh).tolist() == keep


@every_backend
def test_post_max_size_keeps_the_best(target):
    dets = floats([[3 * row, 0, row] for row in range(90)])
    with on(target):
        assert ms_ops.circle_nms(dets, 1).tolist() == list(range(89, 6, -1))
        assert ms_ops.circle_nms(dets, 1, 0).tolist() == []


@every_layout
def test_enough_rows_to_be_cut_into_groups(layout):
    rng = np.random.default_rng(0)
    dets = floats(np.c_[layout(rng, 1100)[:, :2], rng.integers(99, size=1100)])
    assert_matches_oracle("circle_nms", {"dets": dets, "thresh": 1.5, "post_max_size": 400})


def test_many_rows_on_a_lattice():
    """Ties rank by index, so a checkerboard stays. Testing all pairs would take 10^10 steps."""
    x, y = np.divmod(np.arange(400 * 400), 400)
    keep = ms_ops.circle_nms(floats(np.c_[x, y, 0 * x]), 1, len(x))
    np.testing.assert_array_equal(keep, np.flatnonzero((x + y) % 2 == 0))


def test_same_at_any_thread_count():
    dets = floats(np.random.default_rng(0).random((9000, 3)) * [9000, 9, 1])
    assert_same_at_any_thread_count(
        "circle_nms", {"dets": dets, "thresh": 1, "post_max_size": 9000}
    )


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ({"thresh": -1}, ValueError, "thresh must be from 0"),
        ({"thresh": np.nan}, ValueError, "thresh must be from 0"),
        ({"post_max_size": -1}, ValueError, "post_max_size must be from 0"),
        ({"post_max_size": 2.5}, TypeError, "post_max_size must be an integer"),
        ({"dets": np.ones((3, 4))}, ValueError, r"dets must have shape .*\[x, y, score\]"),
    ],
)
def test_bad_arguments(args, error, message):
    with pytest.raises(error, match=f"circle_nms: {message}"):
        ms_ops.circle_nms(**{"dets": floats(CHAIN), "thresh": 1, **args})
