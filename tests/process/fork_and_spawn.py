"""Children of a process that has used the operators and their threads can use them too."""

import multiprocessing
import os

import mindspore.dataset as ds
import numpy as np
from mindspore import Tensor

import ms_ops

IMAGE = np.arange(1500 * 1100, dtype=np.float32).reshape(1500, 1100)
BOXES = np.float32([[0, 0, 0, 4, 2, 1, 0], [0.2, 0, 0, 4, 2, 1, 0], [9, 0, 0, 4, 2, 1, 0]])


def use_operators(offset):
    np.testing.assert_array_equal(ms_ops.rotate(IMAGE + offset, 90), np.rot90(IMAGE + offset, -1))
    assert ms_ops.nms3d(BOXES, np.float32([0.5, 0.9, 0.1]), 0.5).tolist() == [1, 2]
    return np.array(os.getpid())


def starts_its_own_threads():
    ms_ops.set_num_threads(3)
    before = len(os.listdir("/proc/self/task"))
    use_operators(0)
    return len(os.listdir("/proc/self/task")) - before == 2


if __name__ == "__main__":
    ms_ops.set_num_threads(3)
    ms_ops.rotate(Tensor(IMAGE), 90).asnumpy()
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply(starts_its_own_threads)

    offsets = ds.NumpySlicesDataset(np.arange(6, dtype=np.float32), ["x"], shuffle=False)
    mapped = offsets.map(use_operators, "x", num_parallel_workers=2, python_multiprocessing=True)
    workers = [int(pid) for (pid,) in mapped.create_tuple_iterator(num_epochs=1, output_numpy=True)]
    assert len(workers) == 6 and os.getpid() not in workers
    print("done")
