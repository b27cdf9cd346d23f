"""What only compiled graphs do: dynamic shapes, data-dependent inputs, gradients and export."""

import gc
import shutil

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn

import ms_ops
from ms_ops import samples
from ms_ops.backends import aot
from ms_ops.sizes import parse_shape
from ms_ops.specs import SPECS
from ms_ops.tensors import execution_mode
from tests.support import assert_close, expected, on, run_python


def scene(boxes, points, seed=0):
    rng = np.random.default_rng(seed)
    proposals = np.column_stack(
        [
            rng.uniform(-4, 4, (boxes, 2)),
            np.full(boxes, -1),
            rng.uniform(2, 4, (boxes, 3)),
            rng.normal(size=boxes),
        ]
    )
    arrays = proposals, rng.random(boxes), rng.uniform(-5, 5, (points, 3)), rng.random((points, 2))
    return [array.astype(np.float32) for array in arrays]


def pool_survivors(boxes, scores, points, features):
    return ms_ops.roiaware_pool3d(boxes[ms_ops.nms3d(boxes, scores, 0.2)], points, features, 2)


class Head(nn.Cell):
    def construct(self, boxes, scores, points, features):
        return pool_survivors(boxes, scores, points, features)


class HeadWithGradient(nn.Cell):
    def construct(self, boxes, scores, points, features):
        return ms.value_and_grad(pool_survivors, 3)(boxes, scores, points, features)


def head_oracle(boxes, scores, points, features):
    (keep,) = expected("nms3d", {"boxes": boxes, "scores": scores, "iou_threshold": 0.2})
    args = {"rois": boxes[keep], "pts": points, "pts_feature": features, "out_size": 2}
    (pooled,) = expected("roiaware_pool3d", args)
    return [pooled, *expected("roiaware_pool3d", args, np.ones_like(pooled))]


def unknown_sizes():
    return [Tensor(shape=s, dtype=ms.float32) for s in ([None, 7], [None], [None, 3], [None, 2])]


@pytest.mark.parametrize(
    "way", ["pynative", "jit", "grad_of_jit", "graph", "dynamic", "dynamic_pynative"]
)
@pytest.mark.parametrize("target", ["cpu", "emulator-ascend910b"])
def test_survivors_of_nms_feed_pooling_and_its_gradient(target, way):
    network = {
        "jit": jitted_gradient,
        "grad_of_jit": lambda: ms.value_and_grad(jitted_head(), 3),
    }.get(way, HeadWithGradient)()
    with (
        on(target),
        execution_mode(ms.GRAPH_MODE if way in ("graph", "dynamic") else ms.PYNATIVE_MODE),
    ):
        if way.startswith("dynamic"):
            network.set_inputs(*unknown_sizes())
        for boxes, points in [(9, 200), (5, 333)]:
            arrays = scene(boxes, points)
            found = network(*map(Tensor, arrays))
            assert_close([t.asnumpy() for t in found], head_oracle(*arrays), 1e-6)


def jitted_gradient():
    @ms.jit
    def head(boxes, scores, points, features):
        return ms.value_and_grad(pool_survivors, 3)(boxes, scores, points, features)

    return head


def jitted_head():
    @ms.jit
    def head(boxes, scores, points, features):
        return pool_survivors(boxes, scores, points, features)

    return head


@pytest.mark.usefixtures("no_stale_cells")
def test_a_dynamic_graph_compiles_once_and_takes_empty_frames():
    gc.collect()  # A dead Cell, when it is collected, makes MindSpore forget its arguments' key.
    with execution_mode(ms.GRAPH_MODE):
        network = HeadWithGradient()
        network.set_inputs(*unknown_sizes())
        for boxes, points in [(9, 200), (0, 50), (4, 0), (6, 70)]:
            arrays = scene(boxes, points)
            found = network(*map(Tensor, arrays))
            assert_close([t.asnumpy() for t in found], head_oracle(*arrays), 1e-6)
    assert len(network.compile_cache) == 1


def disagreements():
    """For each operator, its first sample with one axis cut short that the rule pins."""
    for name, spec in SPECS.items():
        args = samples.draw(spec.samples[0], "float32")
        signature = samples.kernel_calls(samples.function_of(name), args)[0][0].signature
        seen, pinned = set(), []
        for key in (key for key in signature.inputs if key in args):
            for axis, size in enumerate(parse_shape(signature.shape_of(signature.inputs[key]))):
                if not size.is_bare or size.names[0] in seen:
                    pinned.append((bool(size.names), key, axis))
                seen.update(size.names)
        if pinned:
            _, key, axis = max(pinned)
            yield pytest.param(name, {**args, key: np.delete(args[key], 0, axis)}, id=name)


@pytest.mark.parametrize(("name", "args"), list(disagreements()))
def test_sizes_that_disagree_raise_even_where_python_cannot_see_them(name, args):
    for mode, error in [
        ("arrays", ValueError),
        ("pynative", ValueError),
        ("dynamic", RuntimeError),
    ]:
        with pytest.raises(error, match=rf"{SPECS[name].public_name}: \w+ must have shape"):
            samples.run(samples.function_of(name), args, mode)


def test_what_is_meant_for_set_inputs_is_refused_eagerly():
    with pytest.raises(ValueError, match="nms3d: a Tensor with unknown sizes holds no values"):
        ms_ops.nms3d(*unknown_sizes()[:2], 0.5)


def test_a_static_graph_checks_its_arguments_while_it_compiles():
    args = {"boxes": np.ones((3, 7)), "scores": np.ones(2), "iou_threshold": 0.5}
    with pytest.raises(ValueError, match=r"nms3d: scores must have shape \(N,\) with N = 3"):
        samples.run(ms_ops.nms3d, args, "graph")


def test_a_graph_keeps_all_64_bits_of_a_threshold():
    boxes = np.array([[0, 0, 0, 1, 1, 1, 0], [0, 0, 0, 0.3, 1, 1, 0]])
    for threshold, kept in [(0.3 - 1e-12, [0]), (0.3 + 1e-12, [0, 1])]:
        args = {"boxes": boxes, "scores": np.array([2.0, 1.0]), "iou_threshold": threshold}
        assert samples.run(ms_ops.nms3d, args, "graph")[0].tolist() == kept


def test_picking_from_zero_points_raises_in_a_dynamic_graph():
    args = {"points_xyz": np.ones((1, 0, 3), np.float32), "num_points": 2}
    with pytest.raises(RuntimeError, match="cannot pick from zero points"):
        samples.run(ms_ops.furthest_point_sample, args, "dynamic")


def test_a_setting_that_is_not_constant_is_refused():
    class Limited(nn.Cell):
        def construct(self, boxes, scores):
            return ms_ops.nms3d(boxes, scores, 0.5, max_output=boxes.shape[0] // 2)

    with (
        execution_mode(ms.GRAPH_MODE),
        pytest.raises(TypeError, match="nms3d: .* must be constants"),
    ):
        network = Limited()
        network.set_inputs(*unknown_sizes()[:2])
        network(*map(Tensor, scene(4, 1)[:2]))


class WithSetting(nn.Cell):
    def __init__(self, held=None):
        super().__init__()
        self.held = held

    def construct(self, image, given):
        return ms_ops.rotate(image, given if self.held is None else self.held)


class WithAxis(nn.Cell):
    def construct(self, image, given):
        return ms_ops.rotate(image, 90, axes=(given, 1))


@pytest.mark.parametrize(
    ("build", "given"),
    [
        (WithSetting, Tensor(90)),
        (WithSetting, ms.mutable(90)),
        (lambda: WithSetting(Parameter(Tensor(90.0))), 0),
        (WithAxis, Tensor(2)),
        (WithAxis, ms.mutable(2)),
    ],
    ids=["input", "mutable", "parameter", "input_in_a_tuple", "mutable_in_a_tuple"],
)
def test_a_setting_that_varies_is_refused_rather_than_read_as_zero(build, given):
    with execution_mode(ms.GRAPH_MODE), pytest.raises(TypeError, match="must be constants"):
        build()(Tensor(np.ones((2, 3, 4), np.float32)), given)


@pytest.mark.parametrize("angle", [Tensor(90), np.float32(90), np.array(90)], ids=repr)
def test_a_constant_tensor_or_numpy_number_is_a_setting(angle):
    with execution_mode(ms.GRAPH_MODE):
        assert WithSetting(angle)(Tensor([[1, 2], [3, 4]]), 0).tolist() == [[3, 1], [4, 2]]


def test_a_trace_refuses_a_tensor_as_a_setting(monkeypatch):
    # After any error in a real trace, MindSpore aborts at exit.
    monkeypatch.setattr(ms_ops.arguments, "tracing", lambda: True)
    with pytest.raises(TypeError, match="rotate: in a trace, .* cannot be Tensors"):
        ms_ops.rotate(Tensor([[1, 2]]), Tensor(90))


def test_a_setting_is_not_taken_for_an_equal_one_of_another_type():
    image = np.ones((2, 3))
    ms_ops.rotate(image, 90, axes=(0, 1))
    with pytest.raises(TypeError, match="axes must be an integer, got 0.0"):
        ms_ops.rotate(image, 90, axes=(0.0, 1.0))


def test_settings_that_shape_the_output_are_not_confused():
    tensors = [Tensor(array) for array in scene(3, 20)]
    for out_size in (2, 3, (2, 3, 4), [4, 3, 2]):
        pooled = ms_ops.roiaware_pool3d(tensors[0], *tensors[2:], out_size)
        assert pooled.shape == (3, *np.broadcast_to(out_size, 3), 2)


LOAD_AND_RUN = """
import sys, mindspore as ms, numpy as np
ms.set_context(mode=ms.GRAPH_MODE)
network = ms.nn.GraphCell(ms.load("head.mindir"))
np.save("pooled.npy", network(*map(ms.Tensor, np.load("inputs.npz").values())).asnumpy())
assert "ms_ops" not in sys.modules
"""


def test_mindir_runs_in_a_new_process_and_follows_a_link_after_a_move(tmp_path, monkeypatch):
    old, new = tmp_path / "old", tmp_path / "new"
    shutil.copytree(aot.BINDING.parent, old)
    monkeypatch.setattr(aot, "BINDING", old / aot.BINDING.name)
    monkeypatch.setattr(aot, "_primitives", {})
    with execution_mode(ms.GRAPH_MODE):
        ms.export(Head(), *unknown_sizes(), file_name=str(tmp_path / "head"), file_format="MINDIR")
    old.rename(new)
    old.symlink_to(new)
    arrays = scene(7, 150)
    np.savez(tmp_path / "inputs.npz", *arrays)
    done = run_python("-c", LOAD_AND_RUN, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_close([np.load(tmp_path / "pooled.npy")], head_oracle(*arrays)[:1], 0)
