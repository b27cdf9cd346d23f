"""The tensor, the layers and the sequence, used eagerly."""

import copy
from collections import OrderedDict

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn

import ms_ops
import ms_ops.sparse as spconv
from ms_ops.sparse import rules
from ms_ops.tensors import execution_mode
from tests.sparse.support import assert_near, scattered, tensor
from tests.support import on

SubM, Conv, Inverse = spconv.SubMConv3d, spconv.SparseConv3d, spconv.SparseInverseConv3d
Sequential = spconv.SparseSequential


def with_weight(layer, values):
    layer.weight.set_data(Tensor(np.float32(values).reshape(layer.weight.shape)))
    return layer


def test_unlike_kernels_get_their_own_neighbours_and_cannot_share_a_key():
    sites = Tensor([[0, 1, 1, 1], [0, 1, 1, 2], [0, 2, 1, 1], [0, 1, 2, 0], [1, 1, 1, 1]])
    x = spconv.SparseConvTensor(Tensor([[1.0], [10], [100], [1000], [7]]), sites, [3, 3, 3], 2)

    def layer(size, key):
        return with_weight(SubM(1, 1, size, bias=False, indice_key=key), range(1, 10))

    flat = layer((1, 3, 3), "first")(x)
    assert flat.features.flatten().tolist() == [7065, 54, 500, 5003, 35]
    again = flat.replace_feature(x.features)
    assert layer((3, 1, 3), "second")(again).features.flatten().tolist() == [
        865,
        754,
        532,
        5000,
        35,
    ]
    with pytest.raises(ValueError, match=r"'first' .* kernel_size \(1, 3, 3\) .* not \(3, 1, 3\)"):
        layer((3, 1, 3), "first")(again)


def test_rules_are_built_once_for_a_key_and_kept_in_the_output(monkeypatch):
    built, build = [], rules.submanifold_rules
    monkeypatch.setattr(rules, "submanifold_rules", lambda *a: built.append(a) or build(*a))
    x = tensor()
    out = Sequential(
        SubM(2, 2, 3, indice_key="a"),
        Conv(2, 2, 3, 2, indice_key="down"),
        Inverse(2, 2, 3, "down"),
        SubM(2, 2, 3, stride=2, padding=5, indice_key="a"),
    )(x)
    assert (list(out.indice_dict), x.indice_dict, len(built)) == (["a", "down"], {}, 1)
    rebuilt = spconv.SparseConvTensor(
        x.features, x.indices.copy(), (5, 6, 7), 2, indice_dict=out.indice_dict
    )
    SubM(2, 2, 3, indice_key="a")(rebuilt)
    assert len(built) == 1


MISUSES = {
    "dilation": (
        lambda: [SubM(2, 2, 3, indice_key="a"), SubM(2, 2, 3, dilation=2, indice_key="a")],
        r"SubMConv3d: indice_key 'a' belongs to a layer with .* dilation \(1, 1, 1\), not",
    ),
    "reordered_sites": (
        lambda: [SubM(2, 2, 3, indice_key="a"), Conv(2, 2, 1), SubM(2, 2, 3, indice_key="a")],
        "SubMConv3d: indice_key 'a' belongs to a layer with other sites",
    ),
    "regular_then_submanifold": (
        lambda: [Conv(2, 2, 3, 1, 1, indice_key="a"), SubM(2, 2, 3, indice_key="a")],
        "SubMConv3d: indice_key 'a' belongs to a layer that is not submanifold",
    ),
    "two_regular": (
        lambda: [Conv(2, 2, 1, indice_key="a"), spconv.SparseMaxPool3d(1, indice_key="a")],
        "SparseMaxPool3d: indice_key 'a' belongs to an earlier layer",
    ),
    "inverse_without_key": (
        lambda: [Conv(2, 2, 3, 2), Inverse(2, 2, 3, "a")],
        "SparseInverseConv3d: no earlier layer has the indice_key 'a'",
    ),
    "inverse_of_submanifold": (
        lambda: [SubM(2, 2, 3, indice_key="a"), Inverse(2, 2, 3, "a")],
        "SparseInverseConv3d: indice_key 'a' is a submanifold layer's",
    ),
    "inverse_of_other_size": (
        lambda: [Conv(2, 2, (1, 2, 3), indice_key="a"), Inverse(2, 2, (3, 2, 1), "a")],
        r"SparseInverseConv3d: kernel_size is \(3, 2, 1\), but .* has \(1, 2, 3\)",
    ),
    "inverse_of_other_sites": (
        lambda: [Conv(2, 2, 2, 2, indice_key="a"), Conv(2, 2, 2, 2), Inverse(2, 2, 2, "a")],
        "SparseInverseConv3d: its input must have the sites that the layer with indice_key",
    ),
    "channels": (
        lambda: [SubM(3, 2, 3)],
        "SubMConv3d: in_channels is 3, but the features have 2 channels",
    ),
    "norm_channels": (lambda: [nn.BatchNorm1d(3)], "BatchNorm1d: num_features is 3, but the"),
    "axes": (lambda: [spconv.SubMConv2d(2, 2, 3)], "SubMConv2d: takes a grid of 2 axes"),
    "kernel_past_grid": (lambda: [Conv(2, 2, 6)], "the kernel spans .* does not fit"),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_misused_layer_names_the_cause(misuse):
    layers, cause = MISUSES[misuse]
    with pytest.raises(ValueError, match=cause):
        Sequential(*layers())(tensor())


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: SubM(2, 2, (3, 2, 3)), ValueError, "SubMConv3d: kernel_size must be odd"),
        (lambda: Conv(2, 2, (3, 3)), ValueError, "kernel_size must be an integer or 3 of them"),
        (lambda: Conv(2, 2, 3, 0), ValueError, "SparseConv3d: stride must be from 1"),
        (lambda: Conv(2, 2, 3, 1, -1), ValueError, "padding must be from 0"),
        (lambda: Conv(2, 2, 99), ValueError, "more than 32768 cells"),
        (lambda: Conv(0, 2, 3), ValueError, "in_channels must be from 1"),
        (lambda: Conv(2, 2, 3, groups=2), ValueError, "groups must be 1"),
        (lambda: Conv(2, 2, 3, has_bias=False), TypeError, "no argument 'has_bias'"),
        (
            lambda: Inverse(2, 2, 3, None),
            ValueError,
            "SparseInverseConv3d: it needs the indice_key",
        ),
        (lambda: Sequential(len), TypeError, "SparseSequential: 0 must be a Cell"),
        (lambda: SubM(2, 2, 3)(Tensor([[1.0, 2]])), TypeError, "takes a SparseConvTensor"),
        (lambda: tensor().replace_feature(Tensor([[1.0]])), ValueError, "a row for each of"),
        (lambda: tensor() + tensor(seed=1), ValueError, "a sum needs the same sites"),
        (
            lambda: tensor() + tensor(channels=3).features,
            ValueError,
            "cannot add features of shape",
        ),
    ],
)
def test_bad_arguments_name_the_cause(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


@pytest.mark.parametrize("target", ["cpu", "python"])
@pytest.mark.parametrize(
    ("site", "cause"),
    [
        ([0, 1, 2, 3], r"indices\[0\] and indices\[2\] are both \(0, 1, 2, 3\)"),
        ([2, 0, 0, 0], r"indices\[2\] is \(2, 0, 0, 0\), out of range for batch_size 2 and spat"),
        ([0, 0, 0, 4], r"is \(0, 0, 0, 4\), out of range .* spatial_shape \(2, 3, 4\)"),
        ([0, -1, 0, 0], r"is \(0, -1, 0, 0\), out of range"),
        ([0, 0, 2**32, 0], r"is \(0, 0, 4294967296, 0\), out of range"),
    ],
)
def test_a_repeated_or_stray_site_is_named(target, site, cause):
    indices = Tensor([[0, 1, 2, 3], [1, 1, 2, 3], site])
    with on(target), pytest.raises(RuntimeError, match=f"SparseConvTensor: .*{cause}"):
        spconv.SparseConvTensor(Tensor(np.ones((3, 2), np.float32)), indices, (2, 3, 4), 2)
    x = tensor(3, 2, (2, 3, 4))
    x.indices = indices
    for use in (SubM(2, 2, 1), Conv(2, 2, 2), spconv.dense):
        with pytest.raises(RuntimeError, match=cause):
            use(x)


@pytest.mark.parametrize(
    ("indices", "shape", "batches", "cause"),
    [
        (np.zeros((1, 3), np.int32), (4, 4, 4), 1, r"indices must have shape \(N, 4\)"),
        (np.zeros((1, 4), np.float32), (4, 4, 4), 1, "indices must be int32 or int64"),
        (np.zeros((1, 2), np.int32), (4,), 1, "spatial_shape must be 2 or 3 integers"),
        (np.zeros((1, 4), np.int32), (2**28,) * 3, 1, r"more than 2\*\*62 cells"),
        (np.zeros((1, 4), np.int32), (4, 4, 4), 1.0, "batch_size must be an integer"),
    ],
)
def test_a_bad_tensor_names_the_cause(indices, shape, batches, cause):
    with pytest.raises((TypeError, ValueError), match=f"SparseConvTensor: .*{cause}"):
        spconv.SparseConvTensor(Tensor([[1.0]]), Tensor(indices), shape, batches)


def test_numpy_numbers_and_spconvs_options_are_accepted():
    features, indices = map(Tensor, scattered(9, 2, (5, 6, 7)))
    x = spconv.SparseConvTensor(features, indices, np.array([5, 6, 7]), indices[:, 0].max() + 1)
    layer = Conv(
        np.int64(2), 3, np.array([3, 1, 1]), [2, 1, 1], algo=None, fp32_accum=True, name="x"
    )
    assert (x.spatial_shape, x.batch_size, layer(x).spatial_shape) == ([5, 6, 7], 2, [2, 6, 7])


def test_weights_start_uniform_within_the_bound():
    layer = Conv(8, 400, 3)
    for values in (layer.weight.asnumpy(), layer.bias.asnumpy()):
        assert 0.9 < min(values.max(), -values.min()) * np.sqrt(8 * 27) <= 1
        assert np.abs(values).max() <= np.float32(1 / np.sqrt(8 * 27))
    assert (layer.weight.shape, Conv(8, 4, 3, bias=False).bias) == ((400, 3, 3, 3, 8), None)


class Refusing(nn.Cell):
    def construct(self, features):
        raise AssertionError("called without rows")


@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
@pytest.mark.parametrize("rows", [0, 1], ids=["empty", "vanishing"])
def test_no_rows_pass_through_with_zero_gradients(target, rows):
    norm = nn.BatchNorm1d(3)
    down = Sequential(
        Conv(2, 3, 1, 2, indice_key="a"),
        norm,
        nn.ReLU(),
        Refusing(),
        SubM(3, 4, 3),
        spconv.SparseMaxPool3d(1),
    ).set_train()
    features, indices = Tensor(np.ones((rows, 2), np.float32)), Tensor(np.ones((rows, 4), np.int32))

    def run(features):
        return down(spconv.SparseConvTensor(features, indices, (4, 4, 4), 2))

    with on(target):
        out = run(features)
        assert (out.features.shape, out.indices.shape) == ((0, 4), (0, 4))
        assert out.dense().shape == (2, 4, 2, 2, 2) and not out.dense().asnumpy().any()
        up = Inverse(4, 5, 1, "a")
        np.testing.assert_array_equal(
            up(out).features.asnumpy(), np.tile(up.bias.asnumpy(), (rows, 1))
        )
        to_features, to_weights = ms.grad(
            lambda f: run(f).dense().sum(), 0, down.trainable_params()
        )(features)
    assert not any(each.asnumpy().any() for each in (to_features, *to_weights))
    assert (norm.moving_mean.tolist(), norm.moving_variance.tolist()) == ([0] * 3, [1] * 3)


def test_sides_of_2_to_the_18_give_what_a_small_grid_does():
    features, indices = map(Tensor, scattered(60, 2, (6, 6, 6)))
    network = Sequential(SubM(2, 3, 3), Conv(3, 3, 3, 2, 1))
    shift = np.int32([0, 1, 1, 1]) * (2**18 - 8)
    small = network(spconv.SparseConvTensor(features, indices, (8,) * 3, 2))
    large = network(spconv.SparseConvTensor(features, indices + Tensor(shift), (2**18,) * 3, 2))
    np.testing.assert_array_equal(large.indices.asnumpy(), small.indices.asnumpy() + shift // 2)
    np.testing.assert_array_equal(large.features.asnumpy(), small.features.asnumpy())


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16, ms.bfloat16])
@pytest.mark.parametrize(("shape", "rows"), [((3, 4, 5), 20), ((4, 5), 20), ((4, 5), 0)])
def test_from_dense_undoes_dense_with_a_gradient(shape, rows, dtype):
    features, indices = scattered(rows, 3, shape)
    order = np.lexsort(indices.T[::-1])
    weights = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)

    def there_and_back(features):
        x = spconv.SparseConvTensor(features.astype(dtype), Tensor(indices), shape, 2)
        return spconv.SparseConvTensor.from_dense(x.dense(channels_first=False))

    back = there_and_back(Tensor(features))
    assert (back.indices.tolist(), back.indices.dtype) == (indices[order].tolist(), ms.int32)
    assert (back.spatial_shape, back.batch_size, back.features.dtype) == (list(shape), 2, dtype)
    assert_near(back.features.astype(ms.float32).asnumpy(), features[order], 1e-2)
    loss = ms.grad(
        lambda f: (there_and_back(f).features.astype(ms.float32) * Tensor(weights)).sum()
    )
    np.testing.assert_array_equal(loss(Tensor(features)).asnumpy()[order], weights)


def test_a_sum_and_a_lone_relu_have_their_gradients():
    x, relu = tensor(), Sequential(nn.ReLU())
    other = np.random.default_rng(1).normal(size=(40, 2)).astype(np.float32)

    def run(first, second):
        return relu(x.replace_feature(first) + x.replace_feature(second)).features

    total = x.features.asnumpy() + other
    np.testing.assert_array_equal(run(x.features, Tensor(other)).asnumpy(), np.maximum(total, 0))
    for gradient in ms.grad(run, (0, 1))(x.features, Tensor(other)):
        np.testing.assert_array_equal(gradient.asnumpy(), total > 0)


class ToDense(spconv.SparseModule):
    def construct(self, x):
        return spconv.dense(x)


def test_a_sequence_names_its_children_as_spconv_does():
    named = Sequential(OrderedDict(conv=SubM(2, 3, 3, bias=False), norm=nn.BatchNorm1d(3)))
    network = Sequential(named, nn.Dense(3, 4, has_bias=False), last=SubM(4, 5, 1, bias=False))
    network.add(ToDense())
    network.add(nn.ReLU(), "relu")
    assert list(network.name_cells()) == ["0", "1", "last", "3", "relu"]
    names = ["0.conv.weight", "0.norm.gamma", "0.norm.beta", "1.weight", "last.weight"]
    assert [each.name for each in network.trainable_params()] == names
    assert (len(network), network[0], network[-1]) == (5, named, list(network)[4])
    out = network(tensor()).asnumpy()
    assert (out.shape, out.min()) == ((2, 5, 5, 6, 7), 0)
    with pytest.raises(ValueError, match="a Cell named last already"):
        network.add(nn.ReLU(), "last")


def test_a_network_can_be_copied_and_saved(tmp_path):
    def build():
        return Sequential(SubM(2, 3, 3), spconv.SparseBatchNorm(3), Conv(3, 3, 2, 2))

    network, loaded = build(), build()
    network.set_train()(tensor())
    wanted = network.set_train(False)(tensor()).features.tolist()
    ms.save_checkpoint(network, str(tmp_path / "a.ckpt"))
    assert ms.load_param_into_net(loaded, ms.load_checkpoint(str(tmp_path / "a.ckpt"))) == ([], [])
    for twin in (loaded, copy.deepcopy(network)):
        assert twin(copy.deepcopy(tensor())).features.tolist() == wanted


def test_a_sparse_module_takes_the_object_in_graph_mode_too():
    network = Sequential(SubM(2, 3, 3), nn.BatchNorm1d(3), nn.Tanh())
    wanted = network(tensor()).features.asnumpy()
    with execution_mode(ms.GRAPH_MODE):
        assert_near(network(tensor()).features.asnumpy(), wanted)


@pytest.mark.parametrize(
    ("layout", "order"),
    [("spconv2", (0, 1, 2, 3, 4)), ("spconv1", (1, 2, 3, 4, 0)), ("spconv2.1", (1, 2, 3, 0, 4))],
)
def test_convert_weight_moves_the_channels(layout, order):
    ours = np.random.default_rng(0).normal(size=(3, 3, 3, 3, 3))
    np.testing.assert_array_equal(spconv.convert_weight(ours.transpose(order), layout), ours)
    flat = ours[:, 0].transpose([axis - (axis > 1) for axis in order if axis != 1])
    np.testing.assert_array_equal(spconv.convert_weight(flat, layout), ours[:, 0])
    with pytest.raises(ValueError, match="layout must be one of 'spconv2'"):
        spconv.convert_weight(ours, "torch")


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16, ms.bfloat16])
def test_the_bits_do_not_depend_on_the_thread_count(dtype):
    x = tensor(20_000, 5, (9, 60, 60))
    network = Sequential(
        SubM(5, 24, 3),
        spconv.SparseBatchNorm(24, relu=True),
        Conv(24, 17, 3, 2, 1, indice_key="a"),
        spconv.SparseMaxPool3d(3, 1, 1, indice_key="b"),
        Inverse(17, 8, 3, "b"),
        Inverse(8, 8, 3, "a"),
    ).set_train()
    run = ms.value_and_grad(
        lambda f: network(x.replace_feature(f)).dense(), 0, network.trainable_params()
    )
    before, results = ms_ops.get_num_threads(), set()
    try:
        for threads in (1, 2, 7):
            ms_ops.set_num_threads(threads)
            out, (to_features, to_weights) = run(x.features.astype(dtype))
            results.add(
                b"".join(each.asnumpy().tobytes() for each in (out, to_features, *to_weights))
            )
    finally:
        ms_ops.set_num_threads(before)
    assert len(results) == 1
