"""Memory stays flat over 100,000 calls with changing shapes, half of them on Tensors."""

import resource

import numpy as np
from mindspore import Tensor

import ms_ops

PIXELS = np.ones(400 * 400, np.uint8)


def resident_mb_after(steps):
    for step in steps:
        rows, columns = 1 + step % 251, 1 + step // 251
        image = PIXELS[: rows * columns].reshape(rows, columns)
        assert ms_ops.rotate(image, 90).shape == (columns, rows)
        assert ms_ops.rotate(Tensor.from_numpy(image), 90).asnumpy().shape == (columns, rows)
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize() / 2**20


warm = resident_mb_after(range(5_000))
growth = resident_mb_after(range(5_000, 50_000)) - warm
assert growth < 20, f"grew by {growth:.0f} MB"
print("done")
