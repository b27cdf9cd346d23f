"""Eight threads make a process's first calls at once, each on a backend of its own choice."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from mindspore import Tensor

import ms_ops

BACKENDS = ["cpu", "python", "cpu", "emulator", "cpu", "hybrid", "cpu", "emulator"]
start = threading.Barrier(len(BACKENDS))


def work(number):
    rng = np.random.default_rng(number)
    start.wait()
    with ms_ops.use_backend(BACKENDS[number]):
        for step in range(40 if BACKENDS[number] == "cpu" else 2):
            side = 300 if BACKENDS[number] == "cpu" else 5
            image = rng.random((side + step % 7, 2 * side + number), np.float32)
            turned = ms_ops.rotate(Tensor(image), 90 * (1 + step % 3)).asnumpy()
            np.testing.assert_array_equal(turned, np.rot90(image, -(1 + step % 3)))
            np.testing.assert_array_equal(ms_ops.rotate(image, 90), np.rot90(image, -1))
            indices = rng.integers(0, image.shape[1], (1, 3, 4))
            grouped = ms_ops.group_points(Tensor(image[None]), Tensor(indices)).asnumpy()
            np.testing.assert_array_equal(grouped[0], image[:, indices[0]])
            assert ms_ops.get_backend() == BACKENDS[number]


with ThreadPoolExecutor(len(BACKENDS)) as pool:
    list(pool.map(work, range(len(BACKENDS))))
print("done")
