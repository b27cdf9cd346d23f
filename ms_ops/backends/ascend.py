"""The kernels of `aicore/` on an NPU, once `scripts/build_ascend.py` has built them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ms_ops import inference
from ms_ops._mindspore import aclnn
from ms_ops._mindspore.aclnn import device_soc
from ms_ops.backends import aot
from ms_ops.backends.npu.assembly import kernel_files, op_type
from ms_ops.backends.npu.backend import NpuBackend
from ms_ops.inference import Call
from ms_ops.schema import Signature


class AscendBackend(NpuBackend):
    name = "ascend"
    arrays_go_to = "cpu"

    def __init__(self, soc: str | None = None) -> None:
        super().__init__(soc or device_soc())

    @classmethod
    def why_unavailable(cls) -> str | None:
        if not os.environ.get("ASCEND_OPP_PATH"):
            return "it needs CANN, which was not found; install it or choose 'cpu'"
        if ms.get_context("device_target") != "Ascend":
            return "MindSpore's device is not Ascend; call mindspore.set_device('Ascend') first"
        if not aot.BINDING.exists():
            return aot.NOT_COMPILED
        vendors = filter(None, os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":"))
        built = {path.name for v in vendors for path in Path(v, "op_api/include").glob("*.h")}
        for kernel in kernel_files():
            if f"aclnn_ms_ops_{kernel}.h" not in built:
                return (
                    f"{op_type(kernel)} is not on ASCEND_CUSTOM_OPP_PATH; "
                    "run scripts/build_ascend.py and export what it prints"
                )
        return None

    def bind_launch(self, launch: Call) -> Callable[..., Any]:
        return _launcher(replace(launch, shapes=(), out_shapes=()), self.missing_dtypes)

    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        raise TypeError(f"{call.op}: an NPU takes Tensors; NumPy arrays run on 'cpu'")


@lru_cache(1024)
def _launcher(launch: Call, missing_dtypes: tuple[str, ...]) -> Callable[..., Any]:
    """One for all sizes, so that a scan whose length changes is not compiled for again."""
    attrs = tuple(launch.signature.attrs.values())
    tensors = len(launch.dtypes) + len(launch.out_dtypes)
    return aclnn.with_attributes(primitive(launch, missing_dtypes), attrs, tensors)


def primitive(launch: Call, missing_dtypes: tuple[str, ...]) -> ops.Custom:
    """Takes the launch's Tensors, and then its attributes."""
    signature = launch.signature
    name, several = f"aclnn{op_type(signature.kernel)}", len(signature.outputs) > 1
    with aclnn.inferring_through(aot.BINDING, aot.symbol(signature), name, several) as function:
        return aot.inferring(function, launch, None, registration(signature, missing_dtypes))


def registration(signature: Signature, missing_dtypes: tuple[str, ...]) -> dict[str, Any]:
    """The operator as its OpDef has it, with a row for each combination of the inputs' types."""
    info = ops.CustomRegOp(f"aclnn{op_type(signature.kernel)}")
    for index, name in enumerate(signature.inputs):
        info.input(index, name, "required")
    for name, value in signature.attrs.items():
        info.attr(name, "required", "float" if isinstance(value, float) else "int")
    for index, name in enumerate(signature.outputs):
        info.output(index, name, "required")
    for dtypes in itertools.product(*(tensor.dtypes for tensor in signature.inputs.values())):
        if not set(dtypes) & set(missing_dtypes):
            outputs = inference.infer_dtypes(signature.kernel, signature, dtypes)
            info.dtype_format(*((dtype, "DefaultFormat") for dtype in (*dtypes, *outputs)))
    return info.target("Ascend").get_op_info()
