"""Large eager outputs reuse memory, but never any that something still refers to."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, ops

import ms_ops
from ms_ops.backends import buffers
from tests.support import on

SIDE = 600


@pytest.fixture(autouse=True)
def _no_idle_blocks(monkeypatch):
    monkeypatch.setattr(buffers, "_idle", {})
    with on("cpu"):
        yield


@ms.jit
def through_a_graph(x):
    return x


def filled(value, rows=SIDE):
    return ms_ops.rotate(Tensor.from_numpy(np.full((rows, SIDE), value, np.float32)), 180)


def test_a_dropped_output_is_reused_by_one_of_about_its_size():
    first = filled(1)
    address = first.asnumpy().ctypes.data
    assert not buffers._idle
    del first
    assert len(buffers._idle) == 1
    assert filled(2, SIDE + 9).asnumpy().ctypes.data == address


@pytest.mark.parametrize(
    "keep",
    [
        lambda x: x,
        lambda x: x.asnumpy()[1:],
        lambda x: x[1:],
        lambda x: x.reshape(-1),
        lambda x: x.transpose(1, 0),
        ops.stop_gradient,
        Parameter,
        lambda x: x * 1,
        through_a_graph,
    ],
    ids=[
        "tensor",
        "array",
        "slice",
        "reshape",
        "transpose",
        "detached",
        "parameter",
        "queued",
        "through_a_graph",
    ],
)
def test_what_is_made_from_an_output_outlives_it(keep):
    kept = [keep(filled(value)) for value in range(8)]
    for value, each in enumerate(kept):
        assert (np.asarray(each if isinstance(each, np.ndarray) else each.asnumpy()) == value).all()


def test_what_a_gradient_needs_outlives_the_forward():
    def loss(image):
        product = ms_ops.rotate(image, 180) * filled(3)
        filled(9)
        return product

    assert (ms.grad(loss)(ops.ones((SIDE, SIDE))).asnumpy() == 3).all()


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(buffers, "memory_bytes", lambda: 2**26)
    held = [filled(0) for _ in range(20)]
    held.clear()
    assert 2**22 < sum(map(len, buffers._idle.values())) <= 2**23
