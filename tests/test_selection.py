"""Choosing a backend, an instruction set and a thread count."""

from concurrent.futures import ThreadPoolExecutor

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor

import ms_ops
from ms_ops import samples
from ms_ops.backends import aot
from tests.support import on, run_python

IMAGE = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def _default_backend(monkeypatch):
    monkeypatch.delenv("MS_OPS_BACKEND", raising=False)
    monkeypatch.delenv("MS_OPS_SOC", raising=False)
    yield
    ms_ops.set_backend(None)


def test_a_block_outranks_the_process_which_outranks_the_environment(monkeypatch):
    assert ms_ops.get_backend() == "cpu"
    monkeypatch.setenv("MS_OPS_BACKEND", "hybrid")
    assert ms_ops.get_backend() == "hybrid"
    ms_ops.set_backend("python")
    with ms_ops.use_backend("cpu"), ThreadPoolExecutor(1) as other_thread:
        assert ms_ops.get_backend() == "cpu"
        assert other_thread.submit(ms_ops.get_backend).result() == "python"
    assert ms_ops.get_backend() == "python"


def test_a_block_restores_the_backend_after_an_error():
    with pytest.raises(KeyError), ms_ops.use_backend("python"):
        raise KeyError
    assert ms_ops.get_backend() == "cpu"


def test_the_chip_comes_from_the_argument_or_the_environment(monkeypatch):
    image = samples.cast(IMAGE, "bfloat16")
    monkeypatch.setenv("MS_OPS_SOC", "ascend310p")
    with ms_ops.use_backend("emulator"), pytest.raises(TypeError, match="bfloat16.*ascend310p"):
        ms_ops.rotate(image, 90)
    with ms_ops.use_backend("emulator", soc="ascend910b"):
        assert ms_ops.rotate(image, 90).shape == (3, 2)


@pytest.mark.parametrize(
    ("name", "soc", "error", "message"),
    [
        ("cuda", None, ValueError, "one of ascend, cpu, hybrid, python, emulator, got 'cuda'"),
        ("emulator", "910", ValueError, "soc must be one of ascend910b, "),
        ("cpu", "ascend910b", ValueError, "backend 'cpu' has none"),
        ("ascend", None, RuntimeError, "backend 'ascend' is not available"),
    ],
)
def test_a_backend_that_cannot_run_is_an_error_not_a_fallback(name, soc, error, message):
    with pytest.raises(error, match=message):
        ms_ops.set_backend(name, soc)
    assert ms_ops.get_backend() == "cpu"


def launches_of(function):
    with ms_ops.record_launches() as launches:
        function(Tensor(IMAGE)).asnumpy()
    return len(launches)


def test_a_compiled_graph_keeps_its_backend():
    @ms.jit
    def on_cpu(image):
        return ms_ops.rotate(image, 90)

    assert launches_of(on_cpu) == 0

    @ms.jit
    def emulated(image):
        return ms_ops.rotate(image, 90)

    with on("emulator-ascend910b"):
        assert launches_of(on_cpu) == 0
        assert launches_of(emulated) == 1
    assert launches_of(emulated) == 1


class Branching(ms.nn.Cell):
    def construct(self, image):
        image = ms_ops.rotate(image, 180) if image.sum() > 0 else ms_ops.rotate(-image, 180)
        while image.sum() < 1e6:
            image = ms_ops.rotate(image, 180) * 1e6
        return image


@pytest.mark.parametrize("compiled", ["jit", "cell"])
def test_the_branches_of_a_graph_use_the_backend_of_the_thread_that_asked(compiled):
    network = Branching()

    @ms.jit
    def function(image):
        return network(image)

    with on("emulator-ascend910b"):
        assert launches_of(function if compiled == "jit" else network.compile_and_run) == 2


def test_a_gradient_uses_its_forwards_backend():
    def turned_on(backend):
        def turn(image):
            with ms_ops.use_backend(backend):
                return ms_ops.rotate(image, 90)

        return ms.grad(turn)

    assert launches_of(turned_on("emulator")) == 2
    ms_ops.set_backend("emulator")
    assert launches_of(turned_on("cpu")) == 0


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (10**6, ValueError), (2.0, TypeError)])
def test_a_bad_thread_count_is_refused(n, error):
    with pytest.raises(error, match="set_num_threads: n must be"):
        ms_ops.set_num_threads(n)


def test_an_unknown_instruction_set_lists_the_choices(tmp_path):
    done = run_python("-m", "ms_ops", "demo", cwd=tmp_path, MS_OPS_CPU_ISA="mmx")
    assert done.returncode != 0
    assert "MS_OPS_CPU_ISA must be one of" in done.stderr and "got 'mmx'" in done.stderr


def test_the_cpu_backend_stays_on_the_host_when_the_device_is_ascend(monkeypatch):
    real = ms.get_context
    call, _ = samples.kernel_calls(ms_ops.rotate, {"image": IMAGE, "angle": 90})[0]
    with monkeypatch.context() as patch:
        patch.setattr(aot, "_primitives", {})
        for module in (ms, ms.context):
            patch.setattr(
                module, "get_context", lambda key: "Ascend" if key == "device_target" else real(key)
            )
        primitive = aot.primitive(call, None)
    assert primitive.attrs["primitive_target"] == "CPU"
    np.testing.assert_array_equal(primitive(Tensor(IMAGE)).asnumpy(), np.rot90(IMAGE, -1))
