"""Building an `ops.Custom` that works eagerly, in dynamic-shape graphs, and out of MindIR."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import mindspore as ms
from mindspore import ops

from ms_ops._mindspore.names import private

Bprop = Callable[..., Any] | None


def native(
    function: str,
    out_shape: Callable[..., Any],
    out_dtypes: Sequence[Any],
    bprop: Bprop,
    registration: dict[str, Any],
    attributes: Mapping[str, str],
) -> ops.Custom:
    """A primitive for "library:symbol", which also exports the two inference functions.

    MindSpore caches eager inference by attributes, so all that shapes an output must be among them.
    """
    on_host = registration["target"] == "CPU" and ms.get_context("device_target") == "Ascend"
    out_dtype = out_dtypes[0] if len(out_dtypes) == 1 else tuple(out_dtypes)
    built = (_HostCustom if on_host else ops.Custom)(
        function, out_shape, out_dtype, "aot", bprop, registration
    )
    # A dynamic-shape graph, and one loaded from a file, can infer only in C++.
    built.add_prim_attr("cpp_infer_shape", True)
    built.add_prim_attr("cpp_infer_type", True)
    if registration["target"] == "CPU":
        # These are remembered by symbol, which may serve another number of inputs too.
        built.add_prim_attr("input_names", [each["name"] for each in registration["inputs"]])
    for name, value in attributes.items():
        built.add_prim_attr(name, value)
    return built


class _HostCustom(ops.Custom):
    """On an Ascend device, `ops.Custom` takes every "aot" function for an Ascend C operator."""

    is_ascend_c = property(lambda self: False, lambda self, value: None)


def host_registration(inputs: int, outputs: int) -> dict[str, Any]:
    """Dynamic-shape graphs need a registration, but only for the number of tensors."""
    info = ops.CustomRegOp(f"MsOps{inputs}To{outputs}")
    for index in range(inputs):
        info.input(index, f"x{index}")
    for index in range(outputs):
        info.output(index, f"y{index}")
    any_types = [ops.DataType.None_None] * (inputs + outputs)
    return info.dtype_format(*any_types).target("CPU").get_op_info()


def type_id(dtype: Any) -> int:
    return private("type_to_type_id")(dtype)
