"""scripts/examples/point_gnn.py: on the published weights, and against plain NumPy on any."""

import json

import mindspore as ms
import numpy as np
import pytest

from ms_ops.tensors import execution_mode
from tests import oracles
from tests.support import DATA, data_file, script

WEIGHTS = DATA.parent / "models" / "point_gnn" / "car_T1.npz"


@pytest.fixture
def example():
    with execution_mode(ms.PYNATIVE_MODE):
        yield script("point_gnn")


@pytest.fixture
def weights(example, tmp_path):
    """Random ones, under the names and in the shapes of the authors' checkpoint."""
    rng = np.random.default_rng(0)
    named = example.point_gnn_network.PointGnn().by_their_names()
    arrays = {name: rng.normal(size=p.shape) * p.shape[0] ** -0.5 for name, p in named}
    np.savez(tmp_path / "weights.npz", **arrays)
    return tmp_path / "weights.npz"


def printed(example, capsys, *arguments):
    example.main([*map(str, arguments), "--json"])
    found = json.loads(capsys.readouterr().out)
    return np.reshape(found["boxes"], (-1, 7)), np.array(found["scores"])


def test_its_six_best_boxes_are_kittis_six_cars(example, capsys, tmp_path):
    if not WEIGHTS.exists():
        pytest.skip("Point-GNN's published weights are not in ../shared/models")
    pytest.importorskip("matplotlib")
    scan = ["--points", data_file("kitti_000008.bin"), "--columns", 4]
    plot = tmp_path / "cars.png"
    boxes, scores = printed(example, capsys, "--weights", WEIGHTS, *scan, "--plot", plot)
    cars = np.load(data_file("kitti_000008_boxes.npy")).astype(float)
    iou = oracles.find("boxes_iou3d")(cars, boxes[:6], z_origin="bottom")
    assert sorted(iou.argmax(axis=1)) == list(range(6))
    assert iou.max(axis=1).min() >= 0.7
    assert (np.diff(scores) <= 0).all()
    assert plot.read_bytes().startswith(b"\x89PNG")


def within(sources, targets, radius):
    return np.linalg.norm(targets[:, None] - sources, axis=-1) < radius


def plain_network(weights, points, vertices):
    """The paper's formulas, one vertex at a time."""

    def mlp(scope, rows):
        for end in ("", "_1", "_2", "_3"):
            name = f"{scope}/fully_connected{end}"
            if f"{name}/weights" in weights:
                rows = np.maximum(rows, 0) if end else rows
                rows = rows @ weights[f"{name}/weights"] + weights[f"{name}/biases"]
        return rows

    def pooled(layer, features, sources, centres, radius):
        edges = [
            np.c_[features[near], sources[near] - centre]
            for near, centre in zip(within(sources, vertices, radius), centres)
        ]
        most = [mlp(f"{layer}/extract_vertex_features", rows).max(axis=0) for rows in edges]
        return mlp(f"{layer}/combined_features", np.maximum(most, 0))

    state = np.maximum(pooled("layer1", points[:, :1], points[:, 1:], vertices, 1), 0)
    state += pooled("layer2", state, vertices, vertices + mlp("layer2", state), 4)
    odds = np.exp(mlp("output/predictor/cls", state))
    codes = [mlp(f"output/predictor/loc/cls_{c}", state) for c in (1, 2)]
    return odds[:, 1:3] / odds.sum(axis=1, keepdims=True), np.stack(codes, axis=1)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
@pytest.mark.usefixtures("no_stale_cells")
def test_the_network_follows_the_formulas_on_scans_of_any_size(example, weights, mode, monkeypatch):
    monkeypatch.setattr(example.point_gnn_network, "EDGES_PER_STEP", 500)
    rng, graph = np.random.default_rng(0), example.graph
    with execution_mode(mode):
        network = example.point_gnn_network.load(weights)
        for count in (90, 1, 20):
            points = (rng.random((count, 4)) * [1, 9, 1, 4]).astype(np.float32)
            xyz = points[:, 1:]
            vertices = graph.pick_vertices(xyz)
            edges = (*graph.connect(xyz, vertices, 1), *graph.connect(vertices, vertices, 4))
            found = network(*map(ms.Tensor, (points, vertices, *edges)))
            for got, wanted in zip(found, plain_network(dict(np.load(weights)), points, vertices)):
                np.testing.assert_allclose(got.asnumpy(), wanted, atol=1e-4)
        assert len(network.compile_cache) == (mode == ms.GRAPH_MODE)


def test_no_neighbour_is_cut_off(example):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(3000, 3)) * 0.6).astype(np.float32)
    centres = points[np.argsort(-np.linalg.norm(points, axis=1))[::10]]
    targets, sources = np.nonzero(within(points, centres, 1))
    assert np.bincount(targets).max() > 1024
    edges = example.graph.connect(points, centres, 1)
    np.testing.assert_array_equal([edges.sources, edges.targets], [sources, targets])


def test_overlapping_boxes_become_their_median(example):
    boxes = np.array([[x, 0, 0, 4, 2, 1, 0] for x in (0, 20, 1, 3)], float)
    merged, scores = example.merge(boxes, np.array([0.8, 0.9, 0.5, 0.3]))
    np.testing.assert_array_equal(merged, boxes[[2, 1]])
    np.testing.assert_allclose(scores, [0.8 + 0.5 * 1 + 0.3 / 3, 0.9])
    assert [each.shape for each in example.merge(boxes[:0], np.zeros(0))] == [(0, 7), (0,)]


def test_a_dirty_scan_in_map_coordinates_gives_the_same_cars(example, weights, tmp_path, capsys):
    scan = np.random.default_rng(0).random((60, 4)) * [30, 30, 2, 1]
    offset = [5e5, 4e6, 100]
    dirty = np.vstack([scan * [1, 1, 1, 255] + [*offset, 0], [np.nan, 0, 0, 1], [0, 0, 0, np.inf]])
    found = []
    for points in (scan, dirty):
        np.save(tmp_path / "scan.npy", points)
        options = ["--weights", weights, "--points", tmp_path / "scan.npy", "--pynative"]
        found.append(printed(example, capsys, *options))
    assert len(found[0][0]) > 0
    np.testing.assert_allclose(found[1][0] - [*offset, 0, 0, 0, 0], found[0][0], atol=1e-4)
    np.testing.assert_allclose(found[1][1], found[0][1], atol=1e-4)


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        ([[1, 2, 3]], "needs each point's intensity"),
        ([[1, 2, 3, np.nan]], "no finite point has a finite intensity"),
        ([[1, 2, 3, -4]], "is --columns right"),
        ([[1, 2, 3, 0], [40_000, 2, 3, 0]], "a scan is in metres"),
    ],
)
def test_a_scan_that_it_cannot_use_is_refused(example, weights, tmp_path, scan, cause):
    np.save(tmp_path / "scan.npy", scan)
    with pytest.raises(SystemExit, match=cause):
        example.main(["--weights", str(weights), "--points", str(tmp_path / "scan.npy")])


def test_other_weights_are_refused(example, weights):
    whole, load = dict(np.load(weights)), example.point_gnn_network.load
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(ValueError, match="truncated, or not a .npz"):
        load(weights)
    np.savez(weights, **whole, **{"layer3/fully_connected/biases": np.zeros(64)})
    with pytest.raises(ValueError, match="several iterations"):
        load(weights)
    np.savez(weights, **{**whole, "layer2/fully_connected/biases": np.zeros(1)})
    with pytest.raises(ValueError, match=r"no layer2/fully_connected/biases of shape \(64,\)"):
        load(weights)
    np.savez(weights, **{**whole, "layer2/fully_connected/biases": np.full(64, np.nan)})
    with pytest.raises(ValueError, match="biases holds numbers that are not finite"):
        load(weights)
