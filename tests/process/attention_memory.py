"""Prints the MiB that a training step of BEVFormer-base's self-attention takes beyond its inputs
and outputs, on two threads: `python attention_memory.py DTYPE`."""

import re
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn

import ms_ops

FRAMES, HEADS, CHANNELS, POINTS = 2, 8, 32, 4


class Attention(nn.Cell):
    def __init__(self, side):
        super().__init__()
        self.shapes, self.starts = Tensor(np.int32([[side, side]])), Tensor(np.int32([0]))

    def construct(self, value, locations, weights):
        return ms_ops.multi_scale_deformable_attn(
            value, self.shapes, self.starts, locations, weights
        )


def status_mib(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def step(side, dtype):
    each = (FRAMES, side * side, HEADS)
    locations = np.random.default_rng(0).random((*each, 1, POINTS, 2), np.float32).astype(dtype)
    arrays = np.ones((*each, CHANNELS), dtype), locations, np.ones(locations.shape[:-1], dtype)
    inputs = [Tensor.from_numpy(array) for array in arrays]
    grad = Tensor.from_numpy(np.ones((*each[:2], HEADS * CHANNELS), dtype))
    backward = ms.ops.GradOperation(get_all=True, sens_param=True)(Attention(side))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mib("VmRSS")
    gradients = [tensor.asnumpy() for tensor in backward(*inputs, grad)]
    growth = status_mib("VmHWM") - before
    outputs_mib = (grad.nbytes + sum(array.nbytes for array in gradients)) / 2**20
    assert growth >= outputs_mib / 2 or side < 100, "the outputs were not seen"
    return growth - outputs_mib


ms_ops.set_num_threads(2)
step(4, sys.argv[1])  # Starts the runtime.
print(round(step(200, sys.argv[1])))
