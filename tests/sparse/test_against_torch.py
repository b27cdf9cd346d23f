"""Each layer against PyTorch's dense one, read at the sites, with its gradients."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor

import ms_ops.sparse as spconv
from ms_ops import samples
from tests.sparse.support import assert_near, scattered
from tests.support import on

torch = pytest.importorskip("torch")
F = torch.nn.functional

# Kernel size, stride, padding and dilation.
WINDOWS = [
    ((7, 9, 8), (3, 2, 1, 1)),
    ((7, 9, 8), ((3, 1, 2), (2, 1, 3), (0, 0, 1), (2, 1, 1))),
    ((6, 5, 9), (2, 2, 0, 1)),
    ((4, 5, 6), (1, 1, 0, 1)),
    ((11, 13), (3, 1, 1, 2)),
    ((11, 13), ((2, 5), (3, 2), (1, 2), 1)),
]
TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
CASES = [("cpu", dtype, window) for dtype in TOLERANCES for window in range(len(WINDOWS))]
CASES += [(target, "float32", w) for target in ("python", "emulator-ascend910b") for w in (1, 5)]
every_case = pytest.mark.parametrize(("target", "dtype", "window"), CASES)


def on_grid(features, indices, shape, empty=0.0):
    grid = torch.full((2, *shape, features.shape[1]), empty, dtype=features.dtype)
    return grid.index_put(tuple(torch.from_numpy(indices).long().T), features).movedim(-1, 1)


def at(grid, indices):
    return grid.movedim(1, -1)[tuple(torch.from_numpy(indices).long().T)]


def leaf(array):
    return torch.tensor(samples.widen(np.asarray(array)), requires_grad=True)


def convolved(grid, weight, bias, *window):
    return getattr(F, f"conv{grid.ndim - 2}d")(grid, weight.movedim(-1, 1), bias, *window)


def reached(indices, shape, layer):
    """The output cells whose window holds a site, in ascending order."""
    occupied = on_grid(torch.ones(len(indices), 1), indices, shape)
    counts = convolved(occupied, torch.ones(1, *layer.kernel_size, 1), None, *layer.window[1:])
    return counts[:, 0].nonzero().numpy(), list(counts.shape[2:])


def assert_matches(network, reference, target, dtype, shape):
    """`reference(features, indices, *parameters)` gives the features, the sites and the shape."""
    features, indices = scattered(90, 5, shape)
    features = samples.cast(features, dtype)
    leaves = [leaf(features), *(leaf(each.asnumpy()) for each in network.trainable_params())]
    wanted, sites, out_shape = reference(leaves[0], indices, *leaves[1:])
    grad = np.random.default_rng(1).integers(-8, 9, wanted.shape).astype(np.float32) / 4
    wanted.backward(torch.from_numpy(grad).double())

    def run(features):
        return network(spconv.SparseConvTensor(features, Tensor(indices), shape, 2))

    with on(target):
        out = run(samples.to_tensor(features))
        to_features, to_weights = ms.grad(
            lambda f: (run(f).features.astype(ms.float32) * Tensor(grad)).sum(),
            0,
            network.trainable_params(),
        )(samples.to_tensor(features))
    assert (out.indices.tolist(), out.spatial_shape) == (sites.tolist(), out_shape)
    found = [each.asnumpy() for each in (out.features, to_features, *to_weights)]
    assert [each.dtype.name for each in found] == [dtype] * 2 + ["float32"] * len(to_weights)
    for ours, theirs in zip(found, [wanted.detach(), *(each.grad for each in leaves)]):
        assert_near(samples.widen(ours), theirs, TOLERANCES[dtype])


def layer_of(kind, shape):
    return getattr(spconv, f"{kind}{len(shape)}d")


@every_case
def test_regular_convolution(target, dtype, window):
    shape, window = WINDOWS[window]
    layer = layer_of("SparseConv", shape)(5, 19, *window)

    def reference(features, indices, weight, bias):
        sites, out_shape = reached(indices, shape, layer)
        grid = convolved(on_grid(features, indices, shape), weight, bias, *window[1:])
        return at(grid, sites), sites, out_shape

    assert_matches(layer, reference, target, dtype, shape)


@every_case
def test_submanifold_convolution_ignores_stride_and_padding(target, dtype, window):
    shape, (size, stride, padding, dilation) = WINDOWS[window]
    layer = layer_of("SubMConv", shape)(5, 8, np.array(size) | 1, stride, padding, dilation)

    def reference(features, indices, weight, bias):
        grid = convolved(on_grid(features, indices, shape), weight, bias, 1, "same", dilation)
        return at(grid, indices), indices, list(shape)

    assert_matches(layer, reference, target, dtype, shape)


@every_case
def test_max_pooling_and_its_inverse_convolution(target, dtype, window):
    shape, (size, stride, padding, dilation) = WINDOWS[window]
    pool = layer_of("SparseMaxPool", shape)(size, stride, padding, dilation, "key")
    network = spconv.SparseSequential(pool, layer_of("SparseInverseConv", shape)(5, 3, size, "key"))

    def reference(features, indices, weight, bias):
        sites, out_shape = reached(indices, shape, pool)
        grid = on_grid(features, indices, shape, -np.inf)
        pooled = getattr(F, f"max_pool{len(shape)}d")(grid, size, stride, padding, dilation)
        spread = getattr(F, f"conv_transpose{len(shape)}d")(
            on_grid(at(pooled, sites), sites, out_shape),
            weight.movedim(-1, 0),
            None,
            stride,
            0,
            0,
            1,
            dilation,
        )
        # Room for the last cells, which no window reaches.
        spread = F.pad(spread, (0, 3) * len(shape))
        return at(spread, indices + (0, *pool.padding)) + bias, indices, list(shape)

    # Ties, which the narrow types have, go to the lowest row here and the first cell in PyTorch.
    assert_matches(network, reference, target, "float32" if dtype == "bfloat16" else dtype, shape)


@pytest.mark.parametrize(("inputs", "outputs"), [(4, 16), (64, 64), (70, 130), (128, 7)])
def test_a_layer_of_many_tiles_and_parts(inputs, outputs):
    shape = (12, 40, 40)
    features, indices = scattered(9000, inputs, shape)
    layer = spconv.SubMConv3d(inputs, outputs, (1, 3, 3))
    leaves = [
        leaf(each).float().detach().requires_grad_()
        for each in (features, layer.weight.asnumpy(), layer.bias.asnumpy())
    ]
    wanted = at(convolved(on_grid(leaves[0], indices, shape), *leaves[1:], 1, "same"), indices)
    (wanted**2).sum().backward()

    def loss(features):
        out = layer(spconv.SparseConvTensor(features, Tensor(indices), shape, 2)).features
        return (out**2).sum(), out

    (to_features, to_weights), (out,) = ms.grad(loss, 0, layer.trainable_params(), True)(
        Tensor(features)
    )
    for ours, theirs in zip(
        (out, to_features, *to_weights), (wanted.detach(), *(each.grad for each in leaves))
    ):
        assert_near(ours.asnumpy(), theirs, 5e-5)
