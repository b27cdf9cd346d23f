"""A function that `jit` traces, or captures from bytecode, does not replay its first result.

MindSpore cannot trace under `python -m`, and a trace that fails spoils the process.
"""

import mindspore as ms
import numpy as np

import ms_ops


def pool_survivors(boxes, scores, points):
    return ms_ops.roiaware_pool3d(boxes[ms_ops.nms3d(boxes, scores, 0.2)], points, points, 2)


def captured(mode):
    @ms.jit(capture_mode=mode)
    def head(boxes, scores, points):
        return pool_survivors(boxes, scores, points)

    return head


rng = np.random.default_rng(0)
heads = [captured("trace"), captured("bytecode")]
counts = set()
for _ in range(5):
    arrays = [rng.uniform(1, 4, shape).astype(np.float32) for shape in [(9, 7), (9,), (50, 3)]]
    wanted = pool_survivors(*arrays)
    counts.add(len(wanted))
    for head in heads:
        np.testing.assert_array_equal(head(*map(ms.Tensor, arrays)).asnumpy(), wanted)
assert len(counts) > 1
print("done")
