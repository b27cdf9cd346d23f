"""Prints a proxy for each Ascend kernel's code size: its bytes of AArch64 code and tables.

The device compiler inlines every `inline` function, and a core's instruction cache holds 16 KB.
That compiler is not public, so clang builds the kernel in the same way for another machine with
4-byte instructions, against the emulator's headers. The sizes rank kernels, and are not a device's.
"""

from __future__ import annotations

import argparse
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ms_ops.backends import emulator
from ms_ops.backends.npu.assembly import kernel_files, op_type
from ms_ops.chips import CHIPS
from ms_ops.emulator import Project, dialect, glue, runtime

_FLAGS = (
    "--target=aarch64-linux-gnu",
    "-std=c++17",
    "-O2",
    "-w",
    "-fno-exceptions",
    "-fno-unwind-tables",
    "-fno-asynchronous-unwind-tables",
)
# All that kernels need of the standard library, so that no cross toolchain has to be installed.
_HEADERS = {
    "cstdint": "#include <stdint.h>\n",
    "type_traits": "namespace std { template <class A, class B> using common_type_t = "
    "decltype(true ? A() : B()); }\n",
}
_ALWAYS_INLINE = "#define inline __inline__ __attribute__((always_inline))\n"


def code_bytes(project: Project, name: str, soc: str, column: int | None = None) -> int:
    """Of the op type `name`. A kernel that uses the `DTYPE_` macros needs a `column` of types."""
    unit = glue.kernel_unit(project._host(name), soc, column)
    with tempfile.TemporaryDirectory() as folder:
        for header, text in _HEADERS.items():
            Path(folder, header).write_text(text)
        includes = ["-ffreestanding", "-nostdlibinc", f"-I{folder}", f"-I{runtime.INCLUDE}"]
        built = subprocess.run(
            [
                dialect.find_clang(),
                *_FLAGS,
                *includes,
                "-xc++",
                "-",
                "-c",
                "-o",
                f"{folder}/kernel.o",
            ],
            input=_ALWAYS_INLINE + unit[: unit.index("void MsOpsEntry")],
            cwd=project._directory,
            capture_output=True,
            text=True,
        )
        if built.returncode != 0:
            raise RuntimeError(f"{name} does not compile:\n{built.stderr[:4000]}")
        return _loaded_bytes(Path(folder, "kernel.o").read_bytes())


def _loaded_bytes(elf: bytes) -> int:
    """The instructions and tables of a 64-bit ELF file. Its strings are only the emulator's."""
    loaded, strings = 0x2, 0x20
    table, entry_bytes, entries = struct.unpack_from("<Q10xHH", elf, 0x28)
    sections = [
        struct.unpack_from("<8xQ16xQ", elf, table + i * entry_bytes) for i in range(entries)
    ]
    return sum(size for flags, size in sections if flags & (loaded | strings) == loaded)


def kernel_bytes(kernel: str, soc: str = "ascend910b") -> int:
    """Of a kernel in `aicore/`."""
    return code_bytes(emulator.project(kernel), op_type(kernel), soc)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the kernels whose names hold one; default: all")
    add("--soc", choices=CHIPS, default="ascend910b")
    options = parser.parse_args(argv)
    for wanted in options.names:
        if not any(wanted in kernel for kernel in kernel_files()):
            parser.error(
                f"no kernel's name holds {wanted!r}; there are {', '.join(kernel_files())}"
            )

    print(f"| Kernel | KB, {options.soc} |\n|---|--:|")
    try:
        for kernel in sorted(kernel_files()):
            named = any(part in kernel for part in options.names or [""])
            if named and CHIPS[options.soc].has(kernel):
                print(f"| {kernel} | {kernel_bytes(kernel, options.soc) / 1000:.0f} |", flush=True)
    except RuntimeError as error:
        sys.exit(f"code_size: {error}")


if __name__ == "__main__":
    main()
