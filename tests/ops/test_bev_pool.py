import re

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn, ops

import ms_ops
from ms_ops.schema import FLOATS
from ms_ops.tensors import execution_mode
from tests.ops import bev_scenes
from tests.ops.dense_support import assert_gives, every_code_path, run
from tests.support import assert_close, assert_matches_oracle, expected, on


def two_pixels(**changes):
    """Depths 1, 2, 4 and 8 at the pixels (1, 10) and (100, 1000), into a row of three cells."""
    args = {
        "depth": np.float32([1, 2, 4, 8]).reshape(1, 1, 2, 1, 2),
        "feat": np.float32([1, 10, 100, 1000]).reshape(1, 1, 1, 2, 2),
        "ranks_depth": [0, 1, 2, 2],
        "ranks_feat": [0, 1, 0, 1],
        "ranks_bev": [2, 1, 0, 2],
        "bev_feat_shape": (1, 1, 1, 3, 2),
        "interval_starts": [0, 2, 3],
        "interval_lengths": [2, 1, 1],
    } | changes
    return {k: np.int64(v) if isinstance(v, list) else v for k, v in args.items()}


@every_code_path
def test_an_interval_goes_to_its_first_cell_and_repeats_add_up(target):
    wanted = np.reshape([[4, 0, 601], [40, 0, 6010]], (1, 2, 1, 1, 3))
    assert_gives(target, "bev_pool_v2", two_pixels(), [wanted])
    grad = np.float32([[1, 50, 3], [2, 70, 0]]).reshape(wanted.shape)
    to_depth = np.reshape([3, 300, 21 + 300, 0], (1, 1, 2, 1, 2))
    to_feat = np.reshape([3 + 4, 8, 6 + 12, 0], (1, 1, 1, 2, 2))
    assert_gives(target, "bev_pool_v2", two_pixels(), [to_depth, to_feat], grad)


@every_code_path
def test_a_point_counts_once_for_each_interval_that_holds_it(target):
    args = two_pixels(interval_starts=[1, 4, 0, 1], interval_lengths=[2, 0, 2, 1])
    wanted = np.reshape([[0, 404, 201], [0, 4040, 2010]], (1, 2, 1, 1, 3))
    assert_gives(target, "bev_pool_v2", args, [wanted])


@every_code_path
def test_columns_are_h_w_d_batch_and_a_row_off_the_grid_is_left_out(target):
    coords = np.int32([[3, 4, 2, 1], [0, 1, 0, 0], [3, 4, 2, 1], [0, 5, 0, 0], [-1, -1, -1, -1]])
    feats = np.float32([[1], [2], [4], [np.nan], [np.inf]])
    args = {"feats": feats, "coords": coords, "B": 2, "D": 3, "H": 4, "W": 5}
    wanted = np.zeros((2, 1, 3, 4, 5))
    wanted[1, 0, 2, 3, 4], wanted[0, 0, 0, 0, 1] = 5, 2
    assert_gives(target, "bev_pool", args, [wanted])
    grad = np.arange(120, dtype=np.float32).reshape(wanted.shape)
    assert_gives(target, "bev_pool", args, [[[119], [1], [119], [0], [0]]], grad)


@every_code_path
def test_on_a_grid_without_cells_no_row_has_a_gradient(target):
    args = {**bev_scenes.rows(5, 3, (2, 1, 1, 3)), "H": 0}
    nothing = np.zeros((2, 3, 1, 0, 3), np.float32)
    assert_gives(target, "bev_pool", args, [nothing])
    assert_gives(target, "bev_pool", args, [np.zeros((5, 3))], nothing)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels", [1, 4, 64, 80, 253])
def test_many_spans_of_cells_and_every_strip_of_channels(channels, dtype):
    rows = bev_scenes.rows(1501, channels, (3, 1, 19, 23), dtype)
    points = bev_scenes.points(1501, (3, 2, 3, 4, 5), (3, 1, 19, 23, channels), dtype)
    with on("cpu"):
        assert_matches_oracle("bev_pool", rows)
        assert_matches_oracle("bev_pool_v2", bev_scenes.disordered(points, (90, 300)))


@pytest.mark.parametrize("target", ["cpu", "python"])
def test_a_grid_that_is_streamed_and_more_points_than_the_fallback_takes_at_once(target):
    with on(target):
        assert_matches_oracle("bev_pool", bev_scenes.rows(14_001, 80, (1, 1, 121, 119)))
        args = bev_scenes.points(9001, (1, 2, 3, 4, 5), (1, 1, 131, 129, 64))
        assert_matches_oracle("bev_pool_v2", args)


@pytest.mark.parametrize("target", ["cpu", "python"])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ranks_depth": [0, 1, 4, 9]}, "ranks_depth[2] is 4, out of range for 4 depths"),
        ({"ranks_feat": [0, -1, 0, 1]}, "ranks_feat[1] is -1, out of range for 2 pixels"),
        ({"ranks_bev": [2, 2**32, 0, 2]}, "ranks_bev[1] is 4294967296, out of range for 3 cells"),
        ({"interval_starts": [0, -1, 3]}, "interval 1 starts at -1 and has length 1, out of"),
        ({"interval_lengths": [2, -1, 1]}, "interval 1 starts at 2 and has length -1, out of"),
        (
            {"interval_lengths": [2, 1, 2]},
            "starts at 3 and has length 2, out of range for 4 points",
        ),
        ({"interval_lengths": [2, 2**63 - 1, 1]}, "interval 1 starts at 2 and has length 92233"),
        ({"interval_starts": [0, 2, 5], "interval_lengths": [2, 1, 0]}, "interval 2 starts at 5"),
    ],
)
def test_what_is_out_of_range_raises_with_its_cause(target, changes, cause):
    for grad in (None, np.ones((1, 2, 1, 1, 3), np.float32)):
        with pytest.raises(RuntimeError, match=f"bev_pool_v2: .*{re.escape(cause)}"):
            run(target, "bev_pool_v2", two_pixels(**changes), grad)


@pytest.mark.parametrize(
    ("shape", "error", "cause"),
    [
        ((1, 1, 3, 2), ValueError, "bev_feat_shape must be (B, Z, Y, X, C), got (1, 1, 3, 2)"),
        ((1, 1, -1, 3, 2), ValueError, "bev_feat_shape[2] must be from 0 to"),
        ((1, 1, 1, 3.0, 2), TypeError, "bev_feat_shape[3] must be an integer, got 3.0"),
        ((1, 1, 1, 3, 5), ValueError, "feat must have shape (1, N, H, W, 5)"),
        ((2, 1, 1, 3, 2), ValueError, "depth must have shape (2, N, D, H, W)"),
        ((1, 2, 2**15, 2**15, 2), ValueError, "a grid of 1 x 2 x 32768 x 32768 is too large"),
    ],
)
def test_a_bad_shape_of_the_result_is_refused(shape, error, cause):
    with pytest.raises(error, match=f"bev_pool_v2: {re.escape(cause)}") as raised:
        ms_ops.bev_pool_v2(**two_pixels(bev_feat_shape=shape))
    assert "bev_feat_shape" in str(raised.value) or "grid" in cause


def test_bev_pool_names_a_bad_argument():
    feats, coords = np.ones((2, 3)), np.zeros((2, 4), np.int32)
    with pytest.raises(ValueError, match=r"bev_pool: coords must have shape \(N, 4\)"):
        ms_ops.bev_pool(feats, coords[:, :3], 1, 1, 2, 2)
    with pytest.raises(ValueError, match="bev_pool: H must be from 0 to"):
        ms_ops.bev_pool(feats, coords, 1, 1, -2, 2)


class ViewTransformer(nn.Cell):
    """Takes the result's shape from its inputs, as BEVDet does."""

    def construct(self, depth, feat, ranks_depth, ranks_feat, ranks_bev, starts, lengths):
        shape = (depth.shape[0], 1, 5, 7, feat.shape[-1])
        ranks = ranks_depth, ranks_feat, ranks_bev
        return ms_ops.bev_pool_v2(depth, feat, *ranks, shape, starts, lengths)


class WithGradients(nn.Cell):
    def __init__(self):
        super().__init__()
        self.pool = ViewTransformer()
        self.gradients = ops.GradOperation(get_all=True)(self.pool)

    def construct(self, *tensors):
        return self.pool(*tensors), *self.gradients(*tensors)[:2]


@pytest.mark.parametrize("target", ["cpu", "emulator-ascend910b"])
@pytest.mark.usefixtures("no_stale_cells")
def test_one_graph_trains_on_any_number_of_points(target):
    scenes = [bev_scenes.points(count, (2, 3, 4, 2, 3), (2, 1, 5, 7, 6)) for count in (40, 0, 900)]
    with on(target), execution_mode(ms.GRAPH_MODE):
        network = WithGradients()
        fixed = [Tensor(scenes[0][key]) for key in ("depth", "feat")]
        network.set_inputs(*fixed, *(Tensor(shape=[None], dtype=ms.int32) for _ in range(5)))
        for args in scenes:
            found = network(*(Tensor.from_numpy(v) for v in args.values() if hasattr(v, "shape")))
            (pooled,) = expected("bev_pool_v2", args)
            wanted = [pooled, *expected("bev_pool_v2", args, np.ones_like(pooled))]
            assert_close([each.asnumpy() for each in found], wanted, 0)
    assert len(network.compile_cache) == 1
