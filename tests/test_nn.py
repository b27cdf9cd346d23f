"""The Cells, against the operators' oracles put together in NumPy."""

import copy
import pickle

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, amp, nn, ops
from mindspore.rewrite.parsers import assign_parser

import ms_ops
from ms_ops import GroupAll, PointsSampler, QueryAndGroup, RoIAwarePool3d, RoIPointPool3d, samples
from ms_ops.tensors import execution_mode
from tests.support import assert_close, expected, on

MODES = {"pynative": ms.PYNATIVE_MODE, "graph": ms.GRAPH_MODE}
in_both_modes = pytest.mark.parametrize("mode", MODES)


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with on("cpu"):
        yield


def cloud(count=40, origin=0.0):
    """Points, centres and features."""
    rng = np.random.default_rng(count)
    points = rng.uniform(-1, 1, (2, count, 3)) + origin
    arrays = points, points[:, :5] + 0.125, rng.normal(size=(2, 4, count))
    return [array.astype(np.float32) for array in arrays]


def boxes_scene(count=40, origin=0.0):
    """Batched points, features with channels last, and boxes."""
    points, centers, features = cloud(count, origin)
    sizes = np.broadcast_to(np.float32([1.5, 1, 0.75, 0.4]), (2, 5, 4))
    return points, features.transpose(0, 2, 1), np.concatenate([centers, sizes], -1)


def run(cell, arrays, mode="pynative"):
    with execution_mode(MODES[mode]):
        result = cell(*(None if array is None else samples.to_tensor(array) for array in arrays))
        return [item.asnumpy() for item in (result if isinstance(result, tuple) else (result,))]


def oracle(name, **args):
    results = expected(name, args)
    return results[0] if len(results) == 1 else results


def in_ball(points, centers, radius=0.7, inner=0.0):
    settings = {"min_radius": inner, "max_radius": radius, "sample_num": 6}
    return oracle("ball_query", xyz=points, center_xyz=centers, **settings)


def gathered(values, indices):
    return oracle("group_points", features=values, indices=indices)


def grouped(points, centers, features, indices, scale=1.0):
    offsets = gathered(points.swapaxes(1, 2), indices) - centers.swapaxes(1, 2)[..., None]
    return np.concatenate([offsets / scale, gathered(features, indices)], 1)


def by_position(points, count):
    return oracle("furthest_point_sample", points_xyz=points, num_points=count)


def by_feature(points, features, count):
    rows = np.concatenate([points, features.swapaxes(1, 2)], 2).astype(np.float64)
    squares = np.square(rows[:, :, None] - rows[:, None]).sum(-1)
    return oracle("furthest_point_sample_with_dist", points_dist=squares, num_points=count)


# Each case gives a Cell, its inputs and its right outputs.


def query_and_group(*scene):
    arrays = cloud(*scene)
    return QueryAndGroup(0.7, 6), arrays, [grouped(*arrays, in_ball(*arrays[:2]))]


def query_and_group_nearest(*scene):
    points, centers, _ = arrays = cloud(*scene)
    indices = oracle("knn", k=6, xyz=points, center_xyz=centers).swapaxes(1, 2)
    cell = QueryAndGroup(None, 6, return_grouped_idx=True)
    return cell, arrays, [grouped(*arrays, indices), indices]


def group_all(*scene):
    points, _, features = arrays = cloud(*scene)
    return GroupAll(), arrays, [np.concatenate([points.swapaxes(1, 2), features], 1)[:, :, None]]


def points_sampler(*scene):
    points, _, features = cloud(*scene)
    picks = [
        by_feature(points[:, :9], features[..., :9], 4),
        by_position(points[:, 9:20], 5) + 9,
        by_feature(points[:, 20:], features[..., 20:], 6) + 20,
        by_position(points[:, 20:], 6) + 20,
    ]
    cell = PointsSampler([4, 5, 6], ["F-FPS", "D-FPS", "FS"], [9, 20, -1])
    return cell, [points, features], [np.concatenate(picks, 1)]


def roiaware(*scene):
    points, features, boxes = (array[0] for array in boxes_scene(*scene))
    settings = {"out_size": [2, 1, 3], "max_pts_per_voxel": 3, "mode": "avg", "z_origin": "center"}
    pooled = oracle("roiaware_pool3d", rois=boxes, pts=points, pts_feature=features, **settings)
    return RoIAwarePool3d(**settings), [boxes, points, features], [pooled]


def roipoint(*scene):
    points, features, boxes = arrays = boxes_scene(*scene)
    named = {"points": points, "point_features": features, "boxes3d": boxes}
    return RoIPointPool3d(4), arrays, oracle("roipoint_pool3d", **named, num_sampled_points=4)


CASES = [query_and_group, query_and_group_nearest, group_all, points_sampler, roiaware, roipoint]
every_cell = pytest.mark.parametrize("case", CASES)


def test_the_cells_are_in_both_namespaces():
    assert len(ms_ops.nn.__all__) == 7
    assert all(getattr(ms_ops, name) is getattr(ms_ops.nn, name) for name in ms_ops.nn.__all__)


@in_both_modes
@every_cell
def test_a_cell_matches_the_oracles(case, mode):
    cell, arrays, wanted = case()
    assert_close(run(cell, arrays, mode), wanted, 1e-6)


@every_cell
@pytest.mark.usefixtures("no_stale_cells")
def test_one_graph_serves_any_point_count(case):
    cell, arrays, _ = case(41)
    shapes = [[None if size == 41 else size for size in array.shape] for array in arrays]
    with execution_mode(ms.GRAPH_MODE):
        cell.set_inputs(
            *(
                Tensor(shape=shape, dtype=ms.float32) if None in shape else Tensor(array)
                for shape, array in zip(shapes, arrays)
            )
        )
    for count in (41, 29):
        _, arrays, wanted = case(count)
        assert_close(run(cell, arrays, "graph"), wanted, 1e-6)
    assert len(cell.compile_cache) == 1


@every_cell
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda cell: pickle.loads(pickle.dumps(cell))])
def test_a_used_cell_can_be_copied_and_pickled(case, clone):
    cell, arrays, wanted = case()
    run(cell, arrays)
    assert_close(run(clone(cell), arrays), wanted, 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@every_cell
def test_any_float_type_gives_the_result_for_its_values(case, dtype):
    cell, arrays, _ = case()
    typed = [samples.cast(array, dtype) for array in arrays]
    wanted = run(cell, [samples.widen(array).astype(np.float32) for array in typed])
    found = run(cell, typed)
    assert found[0].dtype.name == ("int32" if case is points_sampler else dtype)
    assert_close(found, wanted, 1e-6)


@pytest.mark.parametrize("case", [query_and_group, group_all])
def test_float16_features_leave_the_coordinates_in_float32(case):
    cell, (points, centers, features), (wanted,) = case(40, 1000.0)
    (found,) = run(cell, [points, centers, features.astype(np.float16)])
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found[:, :3], wanted[:, :3])


def test_query_and_group_orders_its_extras_as_mmcv_does():
    points, centers, _ = arrays = cloud()
    cell = QueryAndGroup(0.7, 6, 0.3, True, True, True, return_grouped_idx=True)
    indices = in_ball(points, centers, inner=0.3)
    wanted = [grouped(*arrays, indices, 0.7), gathered(points.swapaxes(1, 2), indices), indices]
    assert_close(run(cell, arrays), wanted, 1e-6)


@in_both_modes
@pytest.mark.parametrize(
    "dtypes",
    [
        ("float32", "float32", "float32"),
        ("float16", "float32", "float16"),
        ("bfloat16", "bfloat16", "float16"),
        ("float32", "float64", "float16"),
        ("float16", "float16", None),
    ],
    ids=str,
)
def test_query_and_group_has_the_same_bits_without_the_cpus_shortcut(dtypes, mode):
    arrays = [dtype and samples.cast(array, dtype) for array, dtype in zip(cloud(), dtypes)]
    results = []
    for target in ("cpu", "python"):
        with on(target):
            cell = QueryAndGroup(0.75, 6, return_grouped_xyz=True, normalize_xyz=True)
            results.append(run(cell, arrays, mode))
    for found, wanted in zip(*results, strict=True):
        assert found.dtype == wanted.dtype
        np.testing.assert_array_equal(samples.widen(found), samples.widen(wanted))


@pytest.mark.parametrize(
    ("case", "target"),
    [
        (query_and_group, "cpu"),
        (query_and_group, "emulator-ascend910b"),
        (query_and_group_nearest, "cpu"),
        (group_all, "cpu"),
    ],
)
def test_a_graph_is_right_again_after_an_empty_call(case, target):
    cell, arrays, wanted = case()
    points, centers, features = arrays
    empty = [points, centers[:, :0], features]
    if case is group_all:
        empty = [points[:, :0], centers, features[..., :0]]
    shapes = (2, None, 3), (2, None, 3), (2, 4, None)
    with on(target), execution_mode(ms.GRAPH_MODE):
        cell.set_inputs(*(Tensor(shape=shape, dtype=ms.float32) for shape in shapes))
        run(cell, case(29)[1], "graph")
        assert run(cell, empty, "graph")[0].size == 0
        assert_close(run(cell, arrays, "graph"), wanted, 1e-6)


@pytest.mark.parametrize("target", ["cpu", "python"])
@pytest.mark.parametrize("cell", [QueryAndGroup(0.7, 6, normalize_xyz=True), GroupAll()], ids=str)
def test_a_penalty_on_the_gradient_to_the_points_has_its_own_gradient(cell, target):
    points, centers, features = (Tensor(array, ms.float64) for array in cloud())
    step = Tensor(1e-6 * np.random.default_rng(0).normal(size=points.shape))

    def penalty(points):
        return ms.grad(lambda x: (cell(x, centers, features) ** 3).sum())(points).square().sum()

    with on(target):
        wanted = (penalty(points + step) - penalty(points - step)).item() / 2
        assert (ms.grad(penalty)(points) * step).sum().item() == pytest.approx(wanted, rel=1e-5)


def test_query_and_group_refuses_integer_features():
    points, centers, features = cloud()
    with pytest.raises(TypeError, match="QueryAndGroup: features must be floats, got Int32"):
        run(QueryAndGroup(0.7, 6), [points, centers, features.astype(np.int32)])


def test_coordinates_or_features_can_be_left_out():
    points, centers, _ = arrays = cloud()
    for cell, case in (
        (QueryAndGroup(0.7, 6, use_xyz=False), query_and_group),
        (GroupAll(False), group_all),
    ):
        both, _, (wanted,) = case()
        assert_close(run(cell, arrays), [wanted[:, 3:]], 0)
        assert_close(run(both, [points, centers]), [wanted[:, :3]], 1e-6)


@in_both_modes
def test_uniform_sample_pads_with_fresh_draws_from_all_the_neighbours(mode):
    points = np.float32([[[9, 0, 0], [0, 0, 0], [5, 0, 0], [0.1, 0, 0], [0.2, 0, 0]]])
    centers = np.float32([[[0, 0, 0], [5, 0, 0], [-7, 0, 0]]])
    cell = QueryAndGroup(
        1.0, 300, uniform_sample=True, return_unique_cnt=True, return_grouped_idx=True
    )
    offsets, counts, indices = run(cell, [points, centers], mode)
    assert counts.tolist() == [[3, 1, 1]] and counts.dtype == np.float32
    assert indices[0, 0, :3].tolist() == [1, 3, 4]
    assert [set(row) for row in indices[0]] == [{1, 3, 4}, {2}, {0}]
    assert np.bincount(indices[0, 0])[[1, 3, 4]].min() > 50  # Six standard deviations below 100.
    np.testing.assert_array_equal(offsets[0, 0, 0], points[0, indices[0, 0], 0])
    assert not np.array_equal(run(cell, [points, centers], mode)[2], indices)


def test_uniform_sample_counts_the_spare_slots_of_knn_once():
    points = np.float32([[[3, 0, 0], [2, 0, 0], [1, 0, 0]]])
    cell = QueryAndGroup(None, 5, 0.0, True, False, False, True, True, True)
    _, counts, indices = run(cell, [points, points[:, 2:]])
    assert counts.tolist() == [[3]] and indices[0, 0, :3].tolist() == [0, 1, 2]


@in_both_modes
def test_points_sampler_defaults_to_positions_over_the_whole_cloud(mode):
    points = cloud()[0]
    assert_close(run(PointsSampler([7]), [points, None], mode), [by_position(points, 7)], 0)


def test_feature_sampling_skips_a_point_with_a_nan():
    points, _, features = cloud(6)
    features[:, 1, 0] = points[:, 3, 2] = np.nan
    (picks,) = run(PointsSampler([4], ["F-FPS"]), [points, features])
    assert np.sort(picks).tolist() == [[1, 2, 4, 5]] * 2


class Gradients(nn.Cell):
    """Of the Cell's output times `weights`, to each of its three inputs."""

    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def weighted(self, first, second, third, weights):
        return self.cell(first, second, third) * weights

    def construct(self, first, second, third, weights):
        return ms.grad(self.weighted, (0, 1, 2))(first, second, third, weights)


@in_both_modes
def test_query_and_group_has_gradients_to_points_centres_and_features(mode):
    cell, (points, centers, features), (output,) = query_and_group()
    grad = samples.draw_grad(output.astype(np.float32))
    joined = np.concatenate([points.swapaxes(1, 2), features], 1)
    args = {"features": joined, "indices": in_ball(points, centers)}
    (scattered,) = expected("group_points", args, grad)
    wanted = [scattered[:, :3].swapaxes(1, 2), -grad[:, :3].sum(3).swapaxes(1, 2), scattered[:, 3:]]
    assert_close(run(Gradients(cell), [points, centers, features, grad], mode), wanted, 1e-6)


@in_both_modes
def test_roiaware_pool3d_has_a_gradient_to_the_features_only(mode):
    _, arrays, _ = roiaware()
    args = {**dict(zip(("rois", "pts", "pts_feature"), arrays)), "out_size": 2}
    grad = samples.draw_grad(oracle("roiaware_pool3d", **args).astype(np.float32))
    wanted = [0 * arrays[0], 0 * arrays[1], *expected("roiaware_pool3d", args, grad)]
    assert_close(run(Gradients(RoIAwarePool3d(2)), [*arrays, grad], mode), wanted, 1e-6)


class SetAbstraction(nn.Cell):
    def __init__(self):
        super().__init__()
        self.sampler = PointsSampler([3], ["FS"])
        self.grouper = QueryAndGroup(0.7, 6)
        self.dense = nn.Dense(7, 2)

    def construct(self, points, features):
        picks = self.sampler(points, features)
        centers = ops.gather(points, picks, 1, batch_dims=1)
        groups = self.grouper(points, centers, features)
        return self.dense(groups.transpose(0, 2, 3, 1)), groups


def test_a_checkpoint_holds_only_the_weights_and_restores_the_network(tmp_path):
    arrays, network, fresh = cloud()[::2], SetAbstraction(), SetAbstraction()
    wanted = run(network, arrays)
    ms.save_checkpoint(network, str(tmp_path / "network.ckpt"))
    weights = ms.load_checkpoint(str(tmp_path / "network.ckpt"), fresh)
    assert sorted(weights) == ["dense.bias", "dense.weight"]
    assert_close(run(fresh, arrays), wanted, 0)


@in_both_modes
def test_a_gradient_passes_a_network_that_samples_by_feature(mode):
    network = SetAbstraction()
    points, _, features = cloud()

    class Step(nn.Cell):
        def __init__(self):
            super().__init__()
            self.network = network

        def loss(self, points, features):
            return self.network(points, features)[1].sum()

        def construct(self, points, features):
            return ms.grad(self.loss, 1)(points, features)

    picks = np.concatenate([by_feature(points, features, 3), by_position(points, 3)], 1)
    indices = in_ball(points, np.take_along_axis(points, picks[..., None], 1))
    uses = np.stack([np.bincount(row.ravel(), minlength=40) for row in indices])
    assert_close(run(Step(), [points, features], mode), [uses[:, None].repeat(4, 1)], 0)


@pytest.mark.parametrize(
    ("level", "mode"), [("O1", "graph"), ("auto", "graph"), ("auto", "pynative")]
)
def test_mixed_precision_keeps_a_networks_geometry_in_float32(level, mode):
    arrays, network = cloud(40, 1000.0)[::2], SetAbstraction()
    output, groups = run(network, arrays)
    mixed = run(amp.auto_mixed_precision(network, level), arrays, mode)
    np.testing.assert_array_equal(mixed[1], groups)
    assert 0 < np.abs(mixed[0] - output).max() < 0.02


@pytest.mark.parametrize("case", [query_and_group, roiaware])
def test_casting_a_graph_to_float16_leaves_these_cells_in_float32(case):
    cell, arrays, wanted = case(40, 1000.0)
    nn.SequentialCell(cell).to_float(ms.float16)  # As the levels O2 and O3 do.
    assert_close(run(cell, arrays, "graph"), wanted, 1e-6)


class Within(nn.Cell):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def construct(self, *tensors):
        return self.inner(*tensors)


@every_cell
def test_level_o2_leaves_a_cell_in_float32(case):
    cell, arrays, wanted = case(40, 1000.0)
    assert_close(run(amp.auto_mixed_precision(cell, "O2"), arrays), wanted, 1e-6)


@every_cell
@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
@pytest.mark.parametrize("cast", [ms.float16, ms.bfloat16, ms.float32], ids=str)
@pytest.mark.parametrize("narrow", [False, True], ids=["float32", "float16_features"])
def test_a_cell_within_a_cast_network_keeps_its_coordinates(case, target, cast, narrow):
    cell, arrays, _ = case(40, 1000.0)
    if narrow:  # Only features lie near the origin.
        arrays = [a.astype(np.float16) if a is not None and a.max() < 9 else a for a in arrays]
    wanted = run(cell, arrays)
    with on(target):
        found = run(Within(cell).to_float(cast), arrays)
    assert_close(found, wanted, 1e-6)
    assert [each.dtype for each in found] == [each.dtype for each in wanted]


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("case", [query_and_group, group_all, points_sampler, roiaware])
def test_level_o1_can_rewrite_a_cell(case, installed, monkeypatch):
    """The rewriter inlines the functions of a checkout, and not those in site-packages."""
    judge = assign_parser.is_third_party
    monkeypatch.setattr(
        assign_parser,
        "is_third_party",
        lambda f: installed if getattr(f, "__module__", "").startswith("ms_ops") else judge(f),
    )
    cell, arrays, wanted = case(40, 1000.0)
    assert_close(run(amp.auto_mixed_precision(cell, "O1"), arrays), wanted, 1e-6)


def test_numpy_numbers_serve_as_settings_in_a_graph():
    _, arrays, wanted = query_and_group()
    cell = QueryAndGroup(np.float32(0.7), np.int64(6), use_xyz=np.True_)
    assert_close(run(cell, arrays, "graph"), wanted, 1e-6)


@pytest.mark.parametrize(
    ("kind", "args", "error", "message"),
    [
        (RoIAwarePool3d, ((2, 2),), ValueError, "out_size must be one integer or three"),
        (RoIAwarePool3d, (2, 128, "sum"), ValueError, "mode must be one of 'max', 'avg'"),
        (RoIPointPool3d, (0,), ValueError, "num_sampled_points must be from 1"),
        (QueryAndGroup, (0.5, 4, 0.5), ValueError, "min_radius must be below max_radius"),
        (QueryAndGroup, (None, 4.0), TypeError, "sample_num must be an integer"),
        (QueryAndGroup, (None, 4, 0, True, False, True), ValueError, "normalize_xyz needs a max"),
        (QueryAndGroup, (1, 4, 0, 1, 0, 0, 0, 1), ValueError, "return_unique_cnt needs uniform"),
        (GroupAll, ("yes",), TypeError, "use_xyz must be True or False"),
        (PointsSampler, (8,), TypeError, "num_point, .* must be lists, got 8"),
        (PointsSampler, ([8, 8],), ValueError, "num_point, .* got 2, 1 and 1 entries"),
        (PointsSampler, ([8], ["FPS"]), ValueError, "fps_mod_list must be one of 'D-FPS'"),
        (PointsSampler, ([8, 8], ["FS"] * 2, [-1, 9]), ValueError, ".* with -1 only last"),
        (PointsSampler, ([8, 8], ["FS"] * 2, [9, 9]), ValueError, ".* must rise from above 0"),
    ],
)
def test_bad_settings_are_refused_when_the_cell_is_made(kind, args, error, message):
    with pytest.raises(error, match=f"^{kind.__name__}: {message}"):
        kind(*args)


@in_both_modes
@pytest.mark.parametrize(
    ("cell", "shapes", "message"),
    [
        (QueryAndGroup(1, 2, use_xyz=False), [(1, 5, 3), (1, 2, 3)], "there must be features"),
        (QueryAndGroup(1, 2), [(1, 5, 3), (1, 2, 3), (1, 5, 8)], r"must have shape \(B, C, N\)"),
        (GroupAll(), [(1, 5, 4), (1, 1, 3)], r"xyz must have shape \(B, N, 3\), got \(1, 5, 4\)"),
        (PointsSampler([2], ["FS"]), [(1, 5, 3)], "mode FS needs features"),
        (PointsSampler([2], ["D-FPS"], [6]), [(1, 5, 3)], "ends at 6, but there are 5 points"),
    ],
)
def test_bad_inputs_are_refused_by_name(cell, shapes, message, mode):
    with pytest.raises(ValueError, match=f"{type(cell).__name__}: .*{message}"):
        run(cell, [np.zeros(shape, np.float32) for shape in shapes], mode)
