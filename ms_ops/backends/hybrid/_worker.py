"""The process in which MindSpore compiles hybrid functions. It imports nothing of ms_ops.

Each line of its input is a request in JSON, and each line of its output the path of the library
that was built. An empty line or the end of input stops it, and it takes its directory with it.
"""

from __future__ import annotations

import json
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

# Without FMA instructions, since a fused product rounds otherwise than on every other backend.
_COMPILE_ATTRS = {"target_option": "-mcpu=x86-64 -mattr=+sse2"}


def _build(number: int, source: str, name: str, tensors: list[Any]) -> Path:
    import mindspore as ms
    import numpy as np
    from mindspore import ops

    for earlier in Path().glob("akg_kernel_meta/*.*"):  # The caller has loaded it by now.
        earlier.unlink()
    # MindSpore reads a function's source from its file, and builds the same source only once.
    script = Path(f"function_{number}.py").resolve()
    script.write_text(source.replace(name, f"{name}_{number}", 1))
    function = runpy.run_path(str(script))[f"{name}_{number}"]
    function = ops.kernel(function, compile_attrs=dict(_COMPILE_ATTRS))
    primitive = ops.Custom(function, (1,), ms.int32, func_type="hybrid")
    # The first launch compiles. With `enter` at zero it does no work.
    zeros = [np.zeros(shape, dtype) for shape, dtype in (*tensors, ((1,), "int32"))]
    primitive(*map(ms.Tensor.from_numpy, zeros)).asnumpy()
    (library,) = Path().glob("akg_kernel_meta/*.so")
    script.unlink()
    return library.resolve()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The compiler prints.
    with tempfile.TemporaryDirectory(prefix="ms_ops-hybrid-") as folder:
        os.chdir(folder)
        import mindspore as ms

        ms.set_device("CPU")
        for number, line in enumerate(sys.stdin):
            if not line.strip():
                break
            print(_build(number, **json.loads(line)), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
