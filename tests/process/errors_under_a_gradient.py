"""A kernel raises within an eager gradient, often enough to lose any race with what follows."""

import mindspore as ms
import pytest
from mindspore import Tensor, ops

import ms_ops


def loss(value):
    outside = Tensor([[2, 2]]), Tensor([1])
    samples = ops.ones((1, 1, 1, 1, 1, 2)), ops.ones((1, 1, 1, 1, 1))
    return ms_ops.multi_scale_deformable_attn(value, *outside, *samples) * 2


for backend in ("cpu", "python", "hybrid"):
    with ms_ops.use_backend(backend):
        for _ in range(300):
            with pytest.raises(RuntimeError, match="level 0 is 2 x 2 and starts at 1") as raised:
                ms.grad(loss)(ops.ones((1, 4, 1, 1)))
            assert "loss" in [entry.name for entry in raised.traceback]
print("done")
