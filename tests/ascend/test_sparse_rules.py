"""Sparse sites, rules and `sparse_to_dense` at sizes that take many cores, and on bad sites."""

import math

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn

import ms_ops
from ms_ops import samples
from ms_ops.ops import sparse
from ms_ops.specs._sites import Window
from ms_ops.tensors import execution_mode
from tests.ascend.support import assert_no_cliff, copy_cycles, cycles_of
from tests.support import on

CHIP = "emulator-ascend910b"
KITTI = (41, 1600, 1408)
HALVING = (3, 2, 1, 1)


def scattered(count, shape, batches=2, seed=0):
    """Distinct sites in no order."""
    sizes = (batches, *shape)
    cells = np.random.default_rng(seed).choice(math.prod(sizes), count, replace=False)
    return np.stack(np.unravel_index(cells, sizes), axis=1).astype(np.int32)


def clustered(count, shape, batches):
    """About so many distinct sites, in clusters at the grid's corners and anywhere within it."""
    rng, sizes = np.random.default_rng(0), np.array([batches, *shape])
    centres = np.vstack(
        [
            (sizes - 1) * rng.integers(2, size=(12, len(sizes))),
            rng.integers(sizes, size=(12, len(sizes))),
        ]
    )
    sites = rng.choice(centres, count) + rng.integers(-3, 4, (count, len(sizes)))
    return rng.permutation(np.unique(sites.clip(0, sizes - 1), axis=0)).astype(np.int32)


def spoiled(sites, sizes, dtype):
    """The sites among repeats and rows off the grid, with two lists of rows: each one's first equal
    or -1 if it is off the grid, and those that are their own first."""
    rng = np.random.default_rng(1)
    strays = rng.choice(sites, 600).astype(dtype)
    axes, limits = rng.integers(len(sizes), size=600), np.iinfo(dtype)
    wrong = [-1, limits.min, limits.max, 2**30] + [2**31, 2**32, -(2**32)] * (dtype == np.int64)
    strays[range(600), axes] = np.where(
        rng.random(600) < 0.3, np.take(sizes, axes), rng.choice(wrong, 600)
    )
    rows = rng.permutation(np.vstack([sites, rng.choice(sites, 300), sites[[0] * 500], strays]))
    on_grid = ((rows >= 0) & (rows < sizes)).all(axis=1)
    _, firsts, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    first_of = np.where(on_grid, firsts[inverse.ravel()], -1)
    return rows, first_of, np.flatnonzero(first_of == np.arange(len(rows)))


def like_python(function, *args, target=CHIP):
    with on("python"):
        wanted = function(*args)
    with on(target):
        found = function(*args)
    for a, b in zip(found, wanted) if isinstance(wanted, tuple) else [(found, wanted)]:
        np.testing.assert_array_equal(a, b)
    return wanted


def layer_like_python(indices, shape, batches, window, target=CHIP):
    sites = like_python(sparse.sparse_sites, indices, shape, batches, *window, target=target)
    sites = np.random.default_rng(0).permutation(sites)[: 9 * len(sites) // 10]
    tables = like_python(
        sparse.sparse_rules, indices, sites, shape, batches, *window, target=target
    )
    assert (tables[0] >= 0).sum() > len(sites)


def dense_and_gradient(features, indices, shape, batches, channels_first):
    args = {"features": features, "indices": indices, "spatial_shape": shape}
    args |= {"batch_size": batches, "channels_first": channels_first}
    dense = sparse.sparse_to_dense(**args)
    (gradient,) = samples.backward(sparse.sparse_to_dense, args, samples.draw_grad(dense))()
    return samples.widen(dense), samples.widen(gradient)


@pytest.mark.parametrize(
    ("count", "shape", "window"),
    [
        (16_000, (11, 60, 50), HALVING),
        (1500, (9, 20, 30), ((2, 4, 5), (1, 3, 2), (3, 0, 7), (2, 2, 1))),
        (1500, (9, 20, 30), ((3, 2, 4), (4, 2, 6), (0, 1, 2), (2, 2, 4))),
        (700, (6, 300), ((2, 37), (1, 7), (0, 20), 1)),
        (2000, (40, 50), (3, 1, 0, 1)),
    ],
)
def test_strided_layers(count, shape, window):
    layer_like_python(scattered(count, shape), shape, 2, window)


@pytest.mark.parametrize(
    ("count", "shape", "kernel_size", "dilation"),
    [
        (16_000, (11, 60, 50), 3, 1),
        (1500, (9, 10, 11), 5, 1),
        (1500, (9, 10, 11), (3, 7, 3), (4, 1, 2)),
        (9000, (3, 6000), (3, 5), 1),
        (500, (2, 200), (1, 71), 1),
    ],
)
def test_submanifold_layers(count, shape, kernel_size, dilation):
    like_python(sparse.submanifold_rules, scattered(count, shape), shape, 2, kernel_size, dilation)


@pytest.mark.parametrize(
    ("soc", "batches", "shape"),
    [
        ("ascend910b", 2**10, (2**10 - 2, 2**10 - 2)),
        ("ascend910b", 2**30, (2**16, 2**16)),
        ("ascend910_93", 2**8, (2**18,) * 3),
        ("ascend950", 2**15, (2**16, 2**15, 2**16)),
        ("ascend910b", 2**6, (2**28, 2**28)),
    ],
)
def test_keys_that_fill_one_digit_or_take_up_to_four(soc, batches, shape):
    indices, target = clustered(3000, shape, batches), f"emulator-{soc}"
    like_python(sparse.submanifold_rules, indices, shape, batches, 3, 1, target=target)
    layer_like_python(indices, shape, batches, (4, 3, 1, 1), target)


def test_strides_that_float32_cannot_hold():
    stride, shape = 2**25 + 1, (2**28, 2**28)
    near = scattered(900, (8, 3, 8, 3), 2)
    indices = np.c_[near[:, 0], near[:, 1::2] * stride + near[:, 2::2]].astype(np.int32)
    layer_like_python(indices, shape, 2, (2, stride, stride - 1, 1))


def test_a_batch_size_past_a_digit_is_refused():
    with on(CHIP), pytest.raises(ValueError, match=r"submanifold_rules: batch_size .* 2\*\*30"):
        sparse.submanifold_rules(scattered(3, (4, 4)), (4, 4), 2**30 + 1, 3, 1)


def test_a_sparse_layer_of_cells_on_a_full_one():
    """A tile of the sparse layer's sites then searches many pieces of the list."""
    shape = (2, 150, 160)
    indices = np.vstack(
        [scattered(24_000, (1, 150, 160), 1), scattered(200, (1, 150, 160), 1) + [0, 1, 0, 0]]
    )
    like_python(sparse.submanifold_rules, indices, shape, 1, 3, 1)
    sites = scattered(70, Window.of(3, *HALVING).out_shape(shape, 1), 1)
    like_python(sparse.sparse_rules, indices, sites, shape, 1, *HALVING)


def as_seen(table, read, readers):
    """A table of clean sites, for the rows `read`, with a column for each of `readers` or -1."""
    return np.append(read, -1)[np.c_[table, np.full(len(table), -1)][:, readers]]


def among(firsts, rows):
    """Each row's position in `firsts`, or -1."""
    return np.where(np.isin(rows, firsts), np.searchsorted(firsts, rows), -1)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((7, 12, 13), np.int32), ((30, 31), np.int64), ((2**18,) * 3, np.int64)]
)
def test_a_bad_site_is_read_by_nothing_and_only_a_repeat_reads(shape, dtype):
    clean, settings = clustered(1500, shape, 2), (shape, 2, *HALVING)
    indices, first_input, inputs = spoiled(clean, (2, *shape), dtype)
    out_shape = Window.of(len(shape), *HALVING).out_shape(shape, 2)
    with on("python"):
        clean_sites = sparse.sparse_sites(clean, *settings)
        sites, first_output, outputs = spoiled(clean_sites, (2, *out_shape), dtype)
        sources, targets = sparse.sparse_rules(indices[inputs], sites[outputs], *settings)
        neighbours = sparse.submanifold_rules(indices[inputs], shape, 2, 3, 1)
    with on(CHIP):
        np.testing.assert_array_equal(sparse.sparse_sites(indices, *settings), clean_sites)
        found = sparse.sparse_rules(indices, sites, *settings)
        found += (sparse.submanifold_rules(indices, shape, 2, 3, 1),)
    wanted = [
        as_seen(sources, inputs, among(outputs, first_output)),
        as_seen(targets, outputs, among(inputs, np.arange(len(indices)))),
        as_seen(neighbours, inputs, among(inputs, first_input)),
    ]
    for a, b in zip(found, wanted):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("batches", [0, 1])
def test_no_site_on_the_grid(batches):
    indices, shape = scattered(300, (20, 20)) + [1, 0, 0], (20, 20)
    with on(CHIP):
        assert sparse.sparse_sites(indices, shape, batches, *HALVING).shape == (0, 3)
        assert (sparse.submanifold_rules(indices, shape, batches, 3, 1) == -1).all()
        dense, gradient = dense_and_gradient(np.ones((300, 3), "f"), indices, shape, batches, True)
    assert gradient.shape == (300, 3) and not gradient.any() and not dense.any()


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(
    ("count", "shape", "batches", "channels", "dtype"),
    [
        (3000, (2, 40, 48), 2, 130, "float32"),
        (900, (3, 21, 17), 3, 37, "float16"),
        (30_000, (150, 151), 2, 1, "bfloat16"),
        (40, (500, 600), 2, 3, "float32"),
        (1000, (2, 3, 3), 100, 300, "float16"),
    ],
)
def test_dense_grids(count, shape, batches, channels, dtype, channels_first):
    features = samples.cast(np.random.default_rng(0).normal(size=(count, channels)), dtype)
    indices = scattered(count, shape, batches)
    like_python(dense_and_gradient, features, indices, shape, batches, channels_first)


@pytest.mark.parametrize(("channels_first", "dtype"), [(True, np.int32), (False, np.int64)])
def test_a_bad_site_is_not_on_the_dense_grid_and_has_no_gradient(channels_first, dtype):
    shape = (5, 12, 13)
    indices, _, kept = spoiled(scattered(700, shape), (2, *shape), dtype)
    features = np.random.default_rng(0).normal(size=(len(indices), 5)).astype(np.float32)
    with on("python"):
        wanted = dense_and_gradient(features[kept], indices[kept], shape, 2, channels_first)
    with on(CHIP):
        dense, gradient = dense_and_gradient(features, indices, shape, 2, channels_first)
    np.testing.assert_array_equal(dense, wanted[0])
    np.testing.assert_array_equal(gradient[kept], wanted[1])
    assert not np.delete(gradient, kept, axis=0).any()


def test_one_graph_serves_any_number_of_sites_and_none():
    shape = (5, 12, 13)

    class Layer(nn.Cell):
        def construct(self, features, indices):
            sites = sparse.sparse_sites(indices, shape, 2, 3, 2, 1, 1)
            sources, targets = sparse.sparse_rules(indices, sites, shape, 2, 3, 2, 1, 1)
            neighbours = sparse.submanifold_rules(indices, shape, 2, 3, 1)
            dense = sparse.sparse_to_dense(features, indices, shape, 2, True)
            return sites, sources, targets, neighbours, dense

    graph = Layer()
    graph.set_inputs(
        Tensor(shape=[None, 3], dtype=ms.float32), Tensor(shape=[None, 4], dtype=ms.int32)
    )
    for count in (40, 0, 700, 1):
        arrays = np.arange(3 * count, dtype=np.float32).reshape(count, 3), scattered(count, shape)
        with on("python"):
            wanted = graph.construct(*arrays)
        with on(CHIP), execution_mode(ms.GRAPH_MODE):
            found = [each.asnumpy() for each in graph(*map(Tensor, arrays))]
        for a, b in zip(found, wanted):
            np.testing.assert_array_equal(a, b)


def test_cycles_follow_the_sites():
    sizes, found = [1000, 13_000, 14_000, 60_000, 200_000], []
    for size in sizes:
        indices = scattered(size, (4, size // 500, 500), 1)
        features = np.ones((size, 4), np.float32)
        sites = np.unique(indices // [1, 2, 2, 2], axis=0)
        found.append(
            [
                cycles_of(sparse.submanifold_rules, indices, KITTI, 1, 3, 1),
                cycles_of(sparse.sparse_sites, indices, KITTI, 1, *HALVING),
                cycles_of(sparse.sparse_rules, indices, sites, KITTI, 1, *HALVING),
                cycles_of(dense_and_gradient, features, indices, (4, size // 500, 500), 1, True),
            ]
        )
    for each in np.transpose(found):
        assert_no_cliff(each, sizes)


def test_how_the_sites_lie_makes_no_cliff():
    shape, count = (41, 400, 30_000), 30_000
    ground = np.vstack(
        [scattered(count - 300, (1, 200, 200), 1), scattered(300, (1, 200, 200), 1) + [0, 1, 0, 0]]
    )
    layouts = [scattered(count, box, 1) for box in (shape, (30, 32, 32), (1, 2, 15_000))]
    found = [
        cycles_of(sparse.submanifold_rules, each, shape, 1, 3, 1) for each in (*layouts, ground)
    ]
    assert max(found) < 2 * min(found), found


def test_keys_of_two_digits_make_no_cliff():
    """Eleven grids of this size fit one digit."""
    indices = scattered(30_000, (4, 30, 100), 11)
    one, two = (cycles_of(sparse.submanifold_rules, indices, KITTI, b, 3, 1) for b in (11, 12))
    assert one < two < 2 * one


@pytest.mark.parametrize("channels_first", [True, False])
def test_a_dense_grid_takes_about_a_copy_wherever_its_sites_crowd(channels_first):
    shape, features = (2, 200, 176), np.ones((4000, 64), np.float32)
    for box in (shape, (1, 23, 176)):
        args = (features, scattered(4000, box, 1), shape, 1, channels_first)
        with on(CHIP), ms_ops.record_launches() as launches:
            sparse.sparse_to_dense(*args)
        assert launches[-1].cycles < 2 * copy_cycles(math.prod(shape) * 256 + features.nbytes)
