"""A pytest plugin that sends the CPU backend's work on arrays to the program in MS_OPS_SERVER."""

import os
import shlex
import subprocess

import numpy as np
import pytest

from ms_ops.backends import cpu
from ms_ops.backends.base import empty_outputs


@pytest.fixture(autouse=True, scope="session")
def _remote_cpu_kernels():
    command = shlex.split(os.environ["MS_OPS_SERVER"])
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    served = []

    def run(self, call, arrays):
        outputs, attrs = empty_outputs(call), call.signature.attrs
        words = [call.signature.kernel, cpu.get_num_threads(), len(arrays), len(outputs)]
        for array in (*arrays, *outputs):
            words += [array.dtype.name, array.nbytes, array.ndim, *array.shape]
        items = [(name, item) for name in attrs for item in np.atleast_1d(attrs[name]).tolist()]
        words += [len(items), *(word for pair in items for word in pair)]
        server.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        server.stdin.writelines(array.tobytes() for array in arrays)
        server.stdin.flush()
        message = server.stdout.readline().decode()
        assert message, "the kernel's process died"
        if message.strip():
            raise RuntimeError(f"{call.op}: {message.strip()}")
        for output in outputs:
            server.stdout.readinto(output.reshape(-1).view(np.uint8))
        served.append(call.op)
        return outputs

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu.CpuBackend, "run", run)
        yield
    server.communicate()
    assert served and server.returncode == 0
