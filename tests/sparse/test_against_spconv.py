"""Whole backbones against spconv's CPU wheel, with its state dict loaded into ours."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor

import ms_ops.sparse as ours
from ms_ops.cli.demo.scene import generate_street
from tests.sparse.support import KITTI_SHAPE, Gradients, assert_near, scattered, voxels_of
from tests.support import ROOT, data_file, script
from tests.test_docs import blocks

torch = pytest.importorskip("torch")
theirs = pytest.importorskip("spconv.pytorch")

NORM_NAMES = {
    "weight": "gamma",
    "bias": "beta",
    "running_mean": "moving_mean",
    "running_var": "moving_variance",
}


@pytest.fixture(autouse=True)
def _usable_spconv(monkeypatch):
    """On more threads a race gives it wrong rows, and its gradient asks for a CUDA stream."""
    monkeypatch.setattr(theirs.ops, "get_current_stream", lambda: 0)
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def converted(tensors, model):
    """PyTorch's named tensors as arrays, with our names and layout."""
    found = {}
    for name, value in tensors.items():
        owner, _, last = name.rpartition(".")
        if not isinstance(model.get_submodule(owner), torch.nn.BatchNorm1d):
            array = value.detach().numpy()
            found[name] = ours.convert_weight(array, "spconv2") if last == "weight" else array
        elif last in NORM_NAMES:
            found[f"{owner}.{NORM_NAMES[last]}"] = value.detach().numpy().copy()
    return found


def by_site(features, indices):
    order = np.lexsort(indices.T[::-1])
    return features[order], indices[order]


def scan_of(source):
    if source == "kitti":
        return np.fromfile(data_file("kitti_000008.bin"), np.float32).reshape(-1, 4)
    points = generate_street()[0]
    return points[np.abs(points[:, 1]) < 0.2 * points[:, 0], :4]


@pytest.mark.parametrize(
    ("kind", "source"),
    [(kind, source) for kind in ("VoxelBackBone8x", "UNet") for source in ("kitti", "street")]
    + [("VoxelResBackBone8x", "street")],
)
def test_a_training_step_gives_spconvs_outputs_gradients_and_statistics(kind, source):
    features, indices = voxels_of(scan_of(source))
    torch.manual_seed(0)
    model = script("benchmarks.libraries.torch_backbones").Backbone(theirs, kind, 4, KITTI_SHAPE)
    network = getattr(script("sparse_backbones"), kind)(4, KITTI_SHAPE)
    state = converted(model.state_dict(), model)
    loaded = {name: ms.Parameter(array) for name, array in state.items()}
    assert ms.load_param_into_net(network, loaded, strict_load=True) == ([], [])

    leaf = torch.tensor(features, requires_grad=True)
    wanted = model(leaf, torch.from_numpy(indices))
    (3 * wanted.features).sin().sum().backward()
    out, to_features, *to_weights = Gradients(network.set_train())(
        Tensor(features), Tensor(indices)
    )
    sites = network.set_train(False)(Tensor(features), Tensor(indices))[1].asnumpy()

    rows, cells = by_site(out.asnumpy(), sites)
    wanted_rows, wanted_cells = by_site(wanted.features.detach().numpy(), wanted.indices.numpy())
    np.testing.assert_array_equal(cells, wanted_cells)
    assert_near(rows, wanted_rows, 1e-4)

    gradients = converted({name: each.grad for name, each in model.named_parameters()}, model)
    pairs = {"features": (to_features, leaf.grad.numpy())}
    for parameter, gradient in zip(network.trainable_params(), to_weights, strict=True):
        # A norm cancels the bias before it, whose gradient is then only rounding.
        if not parameter.name.endswith("bias"):
            pairs[parameter.name] = gradient, gradients[parameter.name]
    for name, (found, reference) in pairs.items():
        # A value within rounding of 0 may pass one ReLU and not the other.
        error = np.linalg.norm(found.asnumpy() - reference) / np.linalg.norm(reference)
        assert error < 2e-2, name
    state = converted(model.state_dict(), model)
    for parameter in network.untrainable_params():
        assert_near(parameter.asnumpy(), state[parameter.name], 1e-4)


def test_the_porting_page_moves_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(1)
    inputs = voxels_of(scan_of("street"))
    make = script("benchmarks.libraries.torch_backbones").Backbone
    model = make(theirs, "VoxelBackBone8x", 4, KITTI_SHAPE)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm1d):
            norm.momentum = None  # One step then leaves the scan's own statistics.
            torch.nn.init.uniform_(norm.weight, 0.5, 1.5)
            torch.nn.init.normal_(norm.bias, 0, 0.3)
    with torch.no_grad():
        model(*map(torch.from_numpy, inputs))
        wanted = model.eval()(*map(torch.from_numpy, inputs))
    detector = torch.nn.ModuleDict({"backbone_3d": model, "dense_head": torch.nn.Linear(2, 2)})
    torch.save({"epoch": 80, "model_state": detector.state_dict()}, "second.pth")

    for block in blocks(ROOT / "docs" / "porting.md", "py"):
        exec(block, {})
    network = script("sparse_backbones").VoxelBackBone8x(4, KITTI_SHAPE)
    ms.load_checkpoint("backbone.ckpt", network)
    rows, cells = by_site(*(each.asnumpy() for each in network(*map(Tensor, inputs))))
    wanted_rows, wanted_cells = by_site(wanted.features.numpy(), wanted.indices.numpy())
    np.testing.assert_array_equal(cells, wanted_cells)
    assert wanted_rows.std() > 0.1
    assert_near(rows, wanted_rows, 1e-4)


@pytest.mark.parametrize(
    ("kind", "stride"), [("SubMConv3d", 1), ("SparseConv3d", 1), ("SparseConv3d", 2)]
)
def test_a_kernel_of_one_cell_converts_as_spconv_reads_it(kind, stride):
    features, indices = scattered(60, 3, (4, 5, 6))
    model, layer = (getattr(each, kind)(3, 5, 1, stride, bias=False) for each in (theirs, ours))
    weight = ours.convert_weight(model.weight.detach().numpy(), "spconv2", strided=stride > 1)
    layer.weight.set_data(Tensor(weight))
    wanted = model(
        theirs.SparseConvTensor(*map(torch.from_numpy, (features, indices)), [4, 5, 6], 2)
    )
    out = layer(ours.SparseConvTensor(Tensor(features), Tensor(indices), [4, 5, 6], 2))
    assert_near(
        by_site(out.features.asnumpy(), out.indices.asnumpy())[0],
        by_site(wanted.features.detach().numpy(), wanted.indices.numpy())[0],
    )
