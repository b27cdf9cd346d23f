"""The C++ that the vendor's build would generate around a kernel."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ms_ops.chips import CHIPS
from ms_ops.emulator.host import HostOp, OpDef


class ElementType(NamedTuple):
    in_kernel: str
    enumerator: str
    """Of the host's `ge::DataType`."""
    value: int


TYPES = {
    "float32": ElementType("float", "DT_FLOAT", 0),
    "float16": ElementType("half", "DT_FLOAT16", 1),
    "int8": ElementType("int8_t", "DT_INT8", 2),
    "int32": ElementType("int32_t", "DT_INT32", 3),
    "uint8": ElementType("uint8_t", "DT_UINT8", 4),
    "int16": ElementType("int16_t", "DT_INT16", 6),
    "uint16": ElementType("uint16_t", "DT_UINT16", 7),
    "uint32": ElementType("uint32_t", "DT_UINT32", 8),
    "int64": ElementType("int64_t", "DT_INT64", 9),
    "uint64": ElementType("uint64_t", "DT_UINT64", 10),
    "float64": ElementType("double", "DT_DOUBLE", 11),
    "bool": ElementType("bool", "DT_BOOL", 12),
    "complex64": ElementType("complex64", "DT_COMPLEX64", 16),
    "bfloat16": ElementType("bfloat16_t", "DT_BF16", 27),
}


def snake_case(op_type: str) -> str:
    """The name of an operator's kernel file and entry."""
    return re.sub(r"(?<!^)([A-Z])", r"_\1", op_type).lower()


def uses_dtype_macros(definition: OpDef, kernel_text: str) -> bool:
    """Whether the kernel must be compiled once for each column of types."""
    names = "|".join(tensor.name.upper() for tensor in definition.inputs + definition.outputs)
    return re.search(rf"\b(ORIG_)?DTYPE_({names})\b", kernel_text) is not None


def kernel_source(host: HostOp, soc: str, column: int | None) -> str:
    """The kernel with its macros and tiling struct, as the device compiler gets it."""
    definition = host.describe(soc)
    tensors = definition.inputs + definition.outputs
    chip = CHIPS[soc]
    lines = [f"#define __CCE_AICORE__ {chip.cce_aicore}", f"#define __NPU_ARCH__ {chip.npu_arch}"]
    if column is not None:
        lines += [f"#define {name} {value}" for _, name, value in TYPES.values()]
        for tensor in tensors:
            kernel_type, enumerator, _ = TYPES[tensor.dtypes[definition.binaries[column]]]
            lines.append(f"#define DTYPE_{tensor.name.upper()} {kernel_type}")
            lines.append(f"#define ORIG_DTYPE_{tensor.name.upper()} {enumerator}")
    lines.append("#include <stdint.h>")
    if host.struct_name:
        lines.append(f"struct {host.struct_name} {{")
        for field in host.fields:
            extent = f"[{field.length}]" if field.length else ""
            lines.append(f"{TYPES[np.dtype(field.dtype).name].in_kernel} {field.name}{extent};")
        lines.append(f"}};\nusing MsOpsTilingData = {host.struct_name};")
    lines.append(f'#include "op_kernel/{snake_case(host.op_type)}.cpp"\n')
    return "\n".join(lines)


def kernel_unit(host: HostOp, soc: str, column: int | None) -> str:
    """The kernel behind an entry that takes an array."""
    definition = host.describe(soc)
    count = len(definition.inputs + definition.outputs) + 2
    arguments = ", ".join(f"arguments[{index}]" for index in range(count))
    return (
        # As in the vendor's CPU debugger, which kernels test to leave out their <<<...>>> launches.
        "#define __CCE_KT_TEST__ 1\n"
        f"{kernel_source(host, soc, column)}"
        f"void MsOpsEntry(uint8_t** arguments) {{ {snake_case(host.op_type)}({arguments}); }}\n"
    )


def launch_unit(op_type: str, soc: str, column: int | None, auto_sync: bool) -> str:
    """`ms_ops_launch` for one kernel on one chip."""
    settings = f'"{soc}", {-1 if column is None else column}, {str(auto_sync).lower()}'
    return f"""
#include "emulator/entry.h"
#include "../../launch.h"
extern "C" const ops::OpDef* ms_ops_op_{op_type}();
void MsOpsEntry(uint8_t** arguments);
static ms_ops::emu::Kernel Kernel() {{ return {{ms_ops_op_{op_type}(), {settings}, MsOpsEntry}}; }}
int ms_ops_launch(const MsOpsCall* call, char* message, size_t capacity) {{
  return ms_ops::emu::LaunchKernel(Kernel(), call, message, capacity);
}}
extern "C" __attribute__((visibility("default"))) int64_t ms_ops_dry_run(
    const uint8_t* tiling, size_t bytes, uint64_t key, char* message, size_t capacity) {{
  return ms_ops::emu::DryRunKernel(Kernel(), tiling, bytes, key, message, capacity);
}}
"""
