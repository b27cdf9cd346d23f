"""Sparse networks in graphs, in MindIR files, and under mixed precision."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, amp, nn

import ms_ops.sparse as spconv
from ms_ops.tensors import execution_mode
from tests.sparse.support import Around, Gradients, any_rows, assert_near, scattered, tensor
from tests.sparse.test_layers import MISUSES
from tests.support import on, run_python, script

SHAPE = (41, 24, 24)


def scan(rows, channels=4, shape=SHAPE):
    return list(map(Tensor, scattered(rows, channels, shape, seed=rows)))


def assert_graph_equals_pynative(build, scans):
    """In one dynamic-shape graph, with the running statistics."""
    results = []
    for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE):
        ms.set_seed(0)
        step = Gradients(build().set_train())
        if mode == ms.GRAPH_MODE:
            step.set_inputs(*any_rows(scans[0][0].shape[1]))
        with execution_mode(mode):
            found = [each.asnumpy() for inputs in scans for each in step(*inputs)]
        results.append(found + [each.asnumpy() for each in step.untrainable_params()])
    assert len(step.compile_cache) == 1
    assert all(each.any() for each in results[1][:3])
    for in_graph, eager in zip(results[1], results[0], strict=True):
        np.testing.assert_allclose(
            in_graph, eager, 1e-4, 1e-4 * max(1, np.abs(eager).max(initial=0))
        )


@pytest.mark.usefixtures("no_stale_cells")
def test_a_backbone_is_one_graph_with_pynatives_gradients():
    backbone = script("sparse_backbones").VoxelBackBone8x
    assert_graph_equals_pynative(lambda: backbone(4, SHAPE, 2), [scan(n) for n in (300, 0, 170)])


class Everything(nn.Cell):
    """Each call of the spelling for both modes, and sparse tensors in a user's own dicts."""

    def __init__(self):
        super().__init__()
        self.first = spconv.SubMConv3d(2, 3, 3, indice_key="same")
        self.round_trip = spconv.SparseSequential(
            spconv.SparseMaxPool3d(2, indice_key="down"),
            nn.Tanh(),
            spconv.SparseInverseConv3d(3, 3, 2, "down"),
            nn.ReLU(),
        )
        self.second = spconv.SubMConv3d(3, 3, 3, bias=False, indice_key="same")
        self.norm = spconv.SparseBatchNorm(3)

    def construct(self, features, indices):
        batch = {
            "scales": {
                "first": self.first(spconv.SparseConvTensor(features, indices, [5, 6, 7], 2))
            }
        }
        x = batch["scales"]["first"]
        y = self.second(self.round_trip(x) + x)
        y = spconv.replace_feature(y, self.norm(y["features"], x["features"]))
        y = spconv.SparseConvTensor(
            y["features"],
            y["indices"],
            y["spatial_shape"],
            y["batch_size"],
            indice_dict=y["indice_dict"],
        )
        y = spconv.from_dense(spconv.dense(self.second(y), False))
        return y["features"], y["indices"]


@pytest.mark.usefixtures("no_stale_cells")
def test_the_spelling_for_both_modes():
    assert_graph_equals_pynative(Everything, [scan(n, 2, (5, 6, 7)) for n in (40, 0, 9)])


def small():
    return Around(
        spconv.SparseSequential(
            spconv.SparseConv3d(2, 4, 3, 2, 1, bias=False),
            nn.BatchNorm1d(4),
            nn.ReLU(),
            spconv.SubMConv3d(4, 3, 3),
        )
    )


@pytest.mark.usefixtures("no_stale_cells")
def test_a_graph_on_the_emulator():
    with on("emulator-ascend910b"):
        assert_graph_equals_pynative(small, [scan(n, 2, (5, 6, 7)) for n in (40, 0, 9)])


LOAD_AND_RUN = """
import mindspore as ms, numpy as np
ms.set_context(mode=ms.GRAPH_MODE)
backbone = ms.nn.GraphCell(ms.load("backbone.mindir"))
for name in "ab":
    outputs = backbone(*map(ms.Tensor, np.load(f"{name}.npz").values()))
    np.savez(f"{name}_out.npz", *(output.asnumpy() for output in outputs))
"""


def test_a_backbone_exports_and_runs_in_a_new_process(tmp_path):
    backbone = script("sparse_backbones").VoxelBackBone8x(4, SHAPE, 2)
    scans = {"a": scan(300), "b": scan(41)}
    backbone.set_train()(*scans["a"])
    backbone.set_train(False)
    with execution_mode(ms.GRAPH_MODE):
        ms.export(
            backbone, *any_rows(4), file_name=str(tmp_path / "backbone"), file_format="MINDIR"
        )
    for name, inputs in scans.items():
        np.savez(tmp_path / name, *(each.asnumpy() for each in inputs))
    done = run_python("-c", LOAD_AND_RUN, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for name, inputs in scans.items():
        loaded = np.load(tmp_path / f"{name}_out.npz").values()
        for found, wanted in zip(loaded, backbone(*inputs), strict=True):
            np.testing.assert_array_equal(found, wanted.asnumpy())


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_misused_layer_names_the_cause_in_a_graph(misuse):
    layers, cause = MISUSES[misuse]
    with execution_mode(ms.GRAPH_MODE), pytest.raises(ValueError, match=cause):
        Around(spconv.SparseSequential(*layers()))(*scan(40, 2, (5, 6, 7)))


def test_a_repeated_site_is_named_in_a_graph():
    with execution_mode(ms.GRAPH_MODE), pytest.raises(RuntimeError, match="may not be repeated"):
        small()(Tensor(np.ones((2, 2), np.float32)), Tensor(np.ones((2, 4), np.int32)))[0].asnumpy()


@pytest.mark.parametrize("target", ["cpu", "python"])
def test_a_sum_of_tensors_that_were_built_apart_compares_their_sites(target):
    def total(features, indices, others):
        x = spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)
        return (x + spconv.SparseConvTensor(features, others, (5, 6, 7), 2))["features"]

    features, indices = scan(40, 2, (5, 6, 7))
    swapped = Tensor(indices.asnumpy()[[*range(38), 39, 38]])
    with on(target):
        assert (ms.grad(ms.jit(total))(features, indices, indices).asnumpy() == 2).all()
        with pytest.raises(RuntimeError, match="a sum needs the same sites.* row 38 differs"):
            ms.jit(total)(features, indices, swapped).asnumpy()


def by_attribute(features, indices):
    return spconv.SparseConvTensor(features, indices, (5, 6, 7), 2).features * 2


def by_method(features, indices):
    return spconv.SparseConvTensor(features, indices, (5, 6, 7), 2).dense()


def by_operator(features, indices):
    return (spconv.SparseConvTensor(features, indices, (5, 6, 7), 2) + features)["features"]


def in_place(features, indices):
    x = spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)
    x += x
    return x["features"]


def by_class_method(features, indices):
    return spconv.SparseConvTensor.from_dense(features.reshape(1, 4, 10, 2))["features"]


def as_argument(features, indices):
    return ms.jit(item_of)(spconv.SparseConvTensor(features, indices, (5, 6, 7), 2))


def in_a_dict(features, indices):
    return ms.jit(item_in)({"x": spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)})


def in_a_list(features, indices):
    return ms.jit(first_item)([spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)])


def first_item(batch):
    return batch[0]["features"] * 2


def item_of(x):
    return x["features"] * 2


def item_in(batch):
    return batch["x"].features * 2


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (ms.jit(by_attribute), "features"),
        (ms.jit(by_method), "dense"),
        (ms.jit(by_operator), "Dictionary"),
        (ms.jit(in_place), "Dictionary"),
        (ms.jit(by_class_method), "from_dense"),
        (as_argument, "build it inside the graph"),
        (in_a_dict, "build it inside the graph"),
        (in_a_list, "build it inside the graph"),
    ],
)
def test_the_object_style_raises_in_a_graph_and_never_gives_a_zero_gradient(function, cause):
    x = tensor()
    with pytest.raises((TypeError, AttributeError, RuntimeError), match=cause):
        ms.grad(function)(x.features, x.indices).asnumpy()


def test_a_local_may_have_the_name_of_a_global_sparse_tensor(monkeypatch):
    def doubled(features, indices):
        out = spconv.SparseConvTensor(2 * features, indices, (5, 6, 7), 2)
        return out["features"]

    monkeypatch.setitem(globals(), "out", tensor(seed=1))
    x = tensor()
    assert_near(ms.jit(doubled)(x.features, x.indices).asnumpy(), 2 * x.features.asnumpy())


@ms.jit
def merged(first, second):
    return {"a": first, "b": first} + {"b": second}


def test_a_sum_of_other_dicts_is_still_mindspores():
    found = merged(Tensor([1]), Tensor([2]))
    assert {name: value.tolist() for name, value in found.items()} == {"a": [1], "b": [2]}


CASTS = {
    "to_float16": lambda cell: cell.to_float(ms.float16),
    **{
        level: lambda cell, level=level: amp.auto_mixed_precision(cell, level)
        for level in ("O1", "O2", "O3", "auto")
    },
}


class Mixed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.first = spconv.SparseSequential(
            spconv.SparseConv3d(2, 4, 3, 2, 1, bias=False), nn.BatchNorm1d(4), nn.ReLU()
        )
        self.residual = script("sparse_backbones").Residual(4, "a", False)

    def construct(self, features, indices):
        out = self.residual(self.first(spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)))
        out = spconv.replace_feature(out, 2 * out["features"])
        return spconv.dense(out + out), out["indices"]


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
@pytest.mark.parametrize("cast", CASTS)
def test_mixed_precision_keeps_gradients_and_float32_statistics(cast, mode):
    results = []
    for change, run_in in [(lambda cell: cell, ms.PYNATIVE_MODE), (CASTS[cast], mode)]:
        ms.set_seed(0)
        network = Mixed().set_train()
        network.init_parameters_data()
        with execution_mode(run_in):
            step = Gradients(change(network))
            found = step(*scan(60, 2, (5, 6, 7)))
        results.append([each.asnumpy() for each in (*found, *step.untrainable_params())])
    assert {each.dtype.name for each in results[1][1:]} == {"float32"}
    for found, wanted in zip(results[1], results[0], strict=True):
        assert_near(found, wanted, 3e-2)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def test_recompute_keeps_the_gradient(mode):
    network, inputs = small(), scan(40, 2, (5, 6, 7))
    wanted = Gradients(network)(*inputs)
    with execution_mode(mode):
        network.cell.recompute()
        for found, reference in zip(Gradients(network)(*inputs), wanted, strict=True):
            assert_near(found.asnumpy(), reference.asnumpy())


def test_an_eager_recompute_of_a_sparse_argument_keeps_the_gradient_or_raises():
    layers, (features, indices) = small().cell, scan(40, 2, (5, 6, 7))

    def gradient(run):
        def loss(features):
            return run(spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)).features.sin()

        return ms.grad(loss)(features).asnumpy()

    assert_near(gradient(lambda x: ms.recompute(layers, x, use_reentrant=False)), gradient(layers))
    with pytest.raises(TypeError, match="recompute would lose its gradient"):
        gradient(lambda x: ms.recompute(layers, x))


def test_an_eager_recompute_finds_a_sparse_tensor_in_a_batch():
    class Reading(nn.Cell):
        def construct(self, batch):
            return 2 * batch["scales"][0].features

    def loss(features, indices):
        x = spconv.SparseConvTensor(features, indices, (5, 6, 7), 2)
        return ms.recompute(Reading(), {"scales": [x]})

    with pytest.raises(TypeError, match="recompute would lose its gradient"):
        ms.grad(loss)(*scan(40, 2, (5, 6, 7)))
