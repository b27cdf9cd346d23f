"""An eager call passes radii and thresholds as a tensor, so a new value compiles nothing."""

from collections import Counter

import numpy as np
import pytest

import ms_ops
from ms_ops import samples, selection
from ms_ops._mindspore.graphs import CompileTime, compiling
from ms_ops.backends import aot, ascend, base, emulator
from ms_ops.backends.npu import assembly, settings
from ms_ops.backends.npu.plan import plan
from ms_ops.schema import Floats, Output, Signature
from ms_ops.specs import SPECS
from tests.ascend.support import sample_calls
from tests.support import on

SETTINGS = {
    "ball_query": "max_radius",
    "circle_nms": "thresh",
    "nms3d": "iou_threshold",
    "nms3d_normal": "iou_threshold",
    "nms3d_padded": "iou_threshold",
    "nms3d_mask": "iou_threshold",
    "nms_rotated": "iou_threshold",
    "voxel_query": "radius",
}


def assert_follows_the_setting(name, values, mode="pynative"):
    """At each value the current backend agrees with the CPU, and the values make a difference."""
    function, answers = samples.function_of(name), set()
    for value in values:
        args = {**samples.draw(SPECS[name].samples[0], "float32"), SETTINGS[name]: value}
        with on("cpu"):
            wanted = samples.run(function, args, "arrays")
        np.testing.assert_equal(samples.run(function, args, mode), wanted)
        answers.add(wanted[0].tobytes())
    assert len(answers) > 1


def test_no_eager_launch_has_a_float_attribute():
    for call in sample_calls():
        for launch in plan(call, eager=True).launches:
            assert settings.values(launch.signature) == (), launch.signature.kernel


def test_floats_and_tuples_of_them_lie_in_the_tensor_in_their_order():
    attrs = {"size": (0.5, 0.25), "most": 3, "grid": (4, 5), "reach": 1e300}
    step = Signature("k", {"x": Floats("N")}, {"y": Output("most", "x")}, attrs)
    _, twin = settings.variants(step)
    assert (twin.kernel, twin.attrs) == ("k_with_settings", {"most": 3, "grid": (4, 5)})
    assert [tensor.shape for tensor in twin.inputs.values()] == ["N", "3"]
    assert settings.as_array(settings.values(step)).tolist() == [0.5, 0.25, np.inf]


@pytest.mark.parametrize("name", SETTINGS)
def test_the_emulator_takes_the_same_route_and_constructs_nothing_new(name):
    with on("emulator-ascend910b"), ms_ops.record_launches() as launches:
        assert_follows_the_setting(name, [0.1, 0.7])
        before = set(aot._primitives)
        assert_follows_the_setting(name, np.linspace(0.11, 0.71, 7).tolist())
    assert set(aot._primitives) == before
    assert sum(launch.kernel.endswith("WithSettings") for launch in launches) == 9


@pytest.fixture
def costs(monkeypatch):
    """The `ascend` backend over emulated primitives, and a count of what it builds."""
    counts = Counter()

    @CompileTime
    def note_graph():
        counts["graphs"] += 1
        return True

    def emulated(launch, missing_dtypes):
        counts["primitives"] += 1
        run = emulator.EmulatorBackend("ascend910b").bind_launch(launch)
        tensors, has_attrs = len(launch.dtypes), bool(launch.signature.attrs)

        def custom(*arguments):
            """Like an aclnn primitive, it takes attributes only in a graph."""
            if compiling():
                return run(*arguments[:tensors]) if note_graph() else None
            return None if has_attrs else run(*arguments)

        return custom

    monkeypatch.setattr(ascend, "primitive", emulated)
    monkeypatch.setattr(ascend.AscendBackend, "why_unavailable", classmethod(lambda cls: None))
    with ms_ops.use_backend("ascend", "ascend910b"):
        yield counts
    for cached in (selection._construct, ascend._launcher, base._bound):
        cached.cache_clear()


@pytest.mark.parametrize(("name", "graphs"), [("ball_query", 1), ("nms3d", 3), ("nms3d_mask", 0)])
def test_on_ascend_a_new_value_compiles_and_constructs_nothing(costs, name, graphs):
    assert_follows_the_setting(name, [0.1, 0.7])
    first = dict(costs)
    assert_follows_the_setting(name, np.linspace(0.11, 0.71, 12).tolist())
    assert costs == first
    assert costs["graphs"] == graphs  # One for each launch that has integer attributes.


@pytest.mark.parametrize("mode", ["arrays", "graph"])
def test_a_kernel_needs_only_the_op_type_with_settings(monkeypatch, mode):
    kernels = {k: path for k, path in assembly.kernel_files().items() if k != "nms3d_mask"}
    monkeypatch.setattr(assembly, "kernel_files", lambda: kernels)
    with on("emulator-ascend910b"), ms_ops.record_launches() as launches:
        assert_follows_the_setting("nms3d_mask", [0.1, 0.7], mode)
    assert {launch.kernel for launch in launches} == {"MsOpsNms3dMaskWithSettings"}
