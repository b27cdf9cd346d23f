"""Each switch by which MindSpore replays, rewrites, caches or exports a call, on each backend.

The casts are in test_mixed_precision.py, and what needs a process of its own in
test_compile_cache.py.
"""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, amp, nn, ops
from mindspore.dataset import NumpySlicesDataset

import ms_ops
from ms_ops.tensors import execution_mode
from tests.support import on

BACKENDS = ["cpu", "python", "hybrid", "emulator-ascend910b"]
in_both_modes = pytest.mark.parametrize(
    "mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"]
)

FEATURES = np.arange(1, 9, dtype=np.float32).reshape(1, 2, 4)
INDICES = np.int32([[3, 0, 3]])
SQUARES = FEATURES[..., INDICES[0]] ** 2
SLOPES = 2 * FEATURES * np.float32([1, 0, 0, 2])


@pytest.fixture(autouse=True, params=BACKENDS)
def target(request):
    with on(request.param):
        yield request.param


def squares(features, indices):
    picked = ms_ops.gather_points(features, indices)
    return picked * picked


class Squares(nn.Cell):
    def construct(self, features, indices):
        return squares(features, indices)


class Holder(nn.Cell):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def construct(self, features, indices):
        return self.inner(features, indices) * 1


class WithGradient(nn.Cell):
    def __init__(self, inner):
        super().__init__()
        self.both = ms.value_and_grad(inner)

    def construct(self, features, indices):
        return self.both(features, indices)


def recomputed(cell=None, **options):
    cell = Squares() if cell is None else cell
    cell.recompute(**options)
    return Holder(cell)


def jitted(**options):
    @ms.jit(**options)
    def function(features, indices):
        return squares(features, indices)

    return function


def hooked():
    cell = Squares()
    cell.register_forward_pre_hook(lambda cell, inputs: (inputs[0] * 1, inputs[1]))
    cell.register_backward_hook(lambda cell, inputs, outputs: None)
    return Holder(cell)


def offloaded(features, indices):
    with ms.saved_tensors_hooks(lambda tensor: tensor.asnumpy().copy(), Tensor):
        return squares(features, indices)


def check(function):
    value, gradient = function(Tensor(FEATURES), Tensor(INDICES))
    np.testing.assert_array_equal(value.asnumpy(), SQUARES)
    np.testing.assert_array_equal(gradient.asnumpy(), SLOPES)


EAGER = {
    "recompute": recomputed,
    "recompute_not_reentrant": lambda: recomputed(use_reentrant=False),
    "hooks": hooked,
    "saved_tensors_hooks": lambda: offloaded,
    "jit_o0": lambda: jitted(jit_level="O0"),
    "jit_o1": lambda: jitted(jit_level="O1"),
    "jit_bytecode": lambda: jitted(capture_mode="bytecode"),
}


@pytest.mark.parametrize("switch", EAGER)
def test_under_an_eager_gradient(switch):
    function = ms.value_and_grad(EAGER[switch]())
    check(function)
    check(function)


def test_recompute_in_a_graph():
    with execution_mode(ms.GRAPH_MODE):
        check(WithGradient(recomputed()))


def test_with_the_strict_syntax():
    network = WithGradient(Squares())
    network.set_jit_config(ms.JitConfig(jit_syntax_level="STRICT"))
    with execution_mode(ms.GRAPH_MODE):
        check(network)


def test_calls_that_differ_only_in_a_setting_are_not_merged_nor_constants_misfolded():
    image = np.arange(9, dtype=np.float32).reshape(3, 3)
    constant = Tensor(image)

    @ms.jit
    def turns(x):
        return ms_ops.rotate(x, 90), ms_ops.rotate(x, 180), ms_ops.rotate(constant, 270)

    for quarters, turned in enumerate(turns(Tensor(image)), 1):
        np.testing.assert_array_equal(turned.asnumpy(), np.rot90(image, -quarters))


def test_vmap():
    batch = np.stack([FEATURES, -2 * FEATURES])
    found = ms.vmap(squares, (0, None))(Tensor(batch), Tensor(INDICES))
    np.testing.assert_array_equal(found.asnumpy(), [SQUARES, 4 * SQUARES])


def test_vjp():
    value, pull_back = ms.vjp(lambda x: squares(x, Tensor(INDICES)), Tensor(FEATURES))
    np.testing.assert_array_equal(pull_back(ops.ones_like(value))[0].asnumpy(), SLOPES)


class Distances(nn.Cell):
    def construct(self, features, indices):
        points = ops.stop_gradient(features[:, :1, :3])
        return squares(features, indices) + ms_ops.three_nn(points, points)[0][..., :1]


def any_size():
    cell = Distances()
    cell.set_inputs(Tensor(shape=[1, 2, None], dtype=ms.float32), Tensor(INDICES))
    return Holder(cell)


@pytest.mark.parametrize(
    "build", [lambda: recomputed(Distances()), any_size], ids=["recompute", "set_inputs"]
)
def test_eager_launches_with_dynamic_shapes_take_changing_sizes_and_several_outputs(build):
    gradient = ms.grad(build())
    for spare in (0, 0, 1, 2):
        widths = [(0, 0), (0, 0), (0, spare)]
        found = gradient(Tensor(np.pad(FEATURES, widths)), Tensor(INDICES))
        np.testing.assert_array_equal(found.asnumpy(), np.pad(SLOPES, widths))


def test_changing_an_output_changes_nothing_else():
    features = Tensor(FEATURES)
    first = ms_ops.rotate(features, 0)
    first[0] = 0
    assert not first.asnumpy().any()
    np.testing.assert_array_equal(ms_ops.rotate(features, 0).asnumpy(), FEATURES)


@in_both_modes
@pytest.mark.parametrize("level", ["O0", "O2", "O3", "auto"])
def test_a_model_trains_a_parameter_through_an_operator(level, mode):
    class Table(nn.Cell):
        def __init__(self):
            super().__init__()
            self.features = Parameter(Tensor(FEATURES))

        def construct(self, indices):
            return squares(self.features, indices).sum()

    table = Table()
    with execution_mode(mode):
        optimizer = nn.SGD(table.trainable_params(), 0.125)
        model = ms.train.Model(table, optimizer=optimizer, amp_level=level, loss_scale_manager=None)
        model.train(1, NumpySlicesDataset(INDICES[None], ["indices"]), dataset_sink_mode=False)
    np.testing.assert_array_equal(table.features.asnumpy(), FEATURES - SLOPES / 8)


@in_both_modes
def test_recompute_under_mixed_precision(mode):
    with execution_mode(mode):
        check(WithGradient(amp.auto_mixed_precision(recomputed(), "O2")))


class Padded(nn.Cell):
    """64 slots for three points in one ball."""

    def __init__(self):
        super().__init__()
        self.group = ms_ops.QueryAndGroup(1.0, 64, use_xyz=False, uniform_sample=True)

    def construct(self, features, points):
        grouped = self.group(points, points[:, :1], features)
        return grouped * grouped


def uses_of_each_point(network):
    """How often the forward used each point, and how often its gradient says."""
    value, gradient = network(
        Tensor([[[1.0, 2, 3]]]), Tensor([[[0.0, 0, z] for z in (0, 0.1, 0.2)]])
    )
    forward = [np.count_nonzero(value.asnumpy() == square) for square in (1, 4, 9)]
    return forward, (gradient.asnumpy().ravel() / [2, 4, 6]).tolist()


@pytest.mark.parametrize(
    ("mode", "options"),
    [(ms.PYNATIVE_MODE, {}), (ms.PYNATIVE_MODE, {"use_reentrant": False}), (ms.GRAPH_MODE, {})],
    ids=["pynative", "not_reentrant", "graph"],
)
def test_recompute_replays_the_random_padding(mode, options):
    with execution_mode(mode):
        network = WithGradient(recomputed(Padded(), **options))
        steps = [uses_of_each_point(network) for _ in range(4)]
    assert all(forward == backward for forward, backward in steps)
    assert len({tuple(forward) for forward, _ in steps}) > 1


def test_set_seed_repeats_the_random_padding():
    def after(seed):
        ms.set_seed(seed)
        return [uses_of_each_point(WithGradient(Padded())) for _ in range(2)]

    assert after(1) == after(1) != after(2)


def test_seeding_both_generators_again_repeats_a_run_and_no_draw_within_it():
    def run(draws):
        ms.set_seed(12)
        ms.manual_seed(12)
        inputs = Tensor([[[1.0, 2, 3]]]), Tensor([[[0.0, 0, z] for z in (0, 0.1, 0.2)]])
        return [str(Padded()(*inputs).tolist()) for _ in range(draws)], ops.rand(1).item()

    first, second, third = run(2), run(5), run(5)
    assert second[0][:2] == first[0] and len(set(second[0])) == 5 and second == third


class Branching(nn.Cell):
    def construct(self, features, indices):
        if features.sum() > 0:
            return squares(features, indices)
        return squares(-features, indices)


@pytest.mark.parametrize("network", [Squares, Branching])
@pytest.mark.parametrize(
    "export",
    [
        lambda cell, *inputs, file: ms.export(cell, *inputs, file_name=file, file_format="ONNX"),
        lambda cell, *inputs, file: ms.onnx.export(cell, *inputs, file_name=file),
    ],
    ids=["export", "onnx_export"],
)
def test_onnx_is_refused_and_the_cell_stays_usable(export, network, tmp_path):
    cell, inputs = network(), (Tensor(FEATURES), Tensor(INDICES))
    with pytest.raises(RuntimeError, match='gather_points: ONNX cannot .* file_format="MINDIR"'):
        export(cell, *inputs, file=str(tmp_path / "network"))
    assert list(tmp_path.iterdir()) == []
    with execution_mode(ms.GRAPH_MODE):
        np.testing.assert_array_equal(cell(*inputs).asnumpy(), SQUARES)
