"""Turns `aicore/` into the flat `op_host/` and `op_kernel/` folders that the vendor's build takes.

An operator's folder holds `host.cpp`, with the tiling of its kernels, and their entries in other
`.cpp` files. The build wants a file for each entry, named after it, and no subfolders. So files are
renamed, their includes rewritten, and one with several entries is copied once for each. The rest of
the host side is generated from the specs.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from ms_ops.backends.npu import hostgen, op_types
from ms_ops.chips import CHIPS
from ms_ops.schema import OpSpec
from ms_ops.specs import SPECS

_PACKAGE = Path(__file__).resolve().parents[2]
# An installed package holds the sources; in a checkout they lie beside it.
AICORE = _PACKAGE / "aicore" if (_PACKAGE / "aicore").is_dir() else _PACKAGE.parent / "aicore"

# An entry, up to the brace at the start of a line that ends it.
_ENTRY = re.compile(
    r'^extern "C" __global__\s+__aicore__\s+void\s+ms_ops_(\w+)\s*\(.*?^\}',
    re.MULTILINE | re.DOTALL,
)
_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


def op_type(kernel: str) -> str:
    """The vendor's name for a kernel. Those names are global, hence the prefix."""
    return "MsOps" + "".join(word.capitalize() for word in kernel.split("_"))


@cache
def kernel_files() -> dict[str, Path]:
    """The source of every kernel, by the name that its `Signature` has."""
    return entries(AICORE.glob("*/*.cpp"))


def entries(sources: Iterable[Path]) -> dict[str, Path]:
    """The kernels that these files hold."""
    return {
        kernel: path
        for path in sorted(sources)
        for kernel in _ENTRY.findall(path.read_text(encoding="utf-8"))
    }


def folders() -> list[Path]:
    """The operators' folders."""
    return sorted({path.parent for path in kernel_files().values()})


def flatten(
    operators: Iterable[Path],
    specs: Collection[OpSpec] = SPECS.values(),
    socs: Sequence[str] = tuple(CHIPS),
) -> dict[str, str]:
    """The text of each file that these folders become, by its path in the project."""
    files: dict[str, str] = {}
    for folder in operators:
        kernels = entries(folder.glob("*.cpp"))
        described = {op_type(kernel): op_types.describe(kernel, specs) for kernel in kernels}
        files.update(_host_files(folder, described, socs))
        for kernel, path in kernels.items():
            name = f"op_kernel/ms_ops_{kernel}.cpp"
            _add(files, name, path)
            files[name] = _with_one_entry(files[name], kernel)
    return files


def _host_files(
    folder: Path, described: Mapping[str, op_types.OpType], socs: Sequence[str]
) -> dict[str, str]:
    files: dict[str, str] = {}
    tilings = f"ms_ops_{folder.name}_host.h"
    _add(files, f"op_host/{tilings}", folder / "host.cpp")
    generated = hostgen.host_file(described, tilings, "\n".join(files.values()), socs)
    _add(files, "op_host/ms_ops_common_host.h", AICORE / "common" / "host.h")
    return {**files, f"op_host/ms_ops_{folder.name}.cpp": generated}


def _with_one_entry(text: str, kernel: str) -> str:
    """The others become empty lines, so that a compiler's messages keep the source's numbers."""
    return _ENTRY.sub(lambda e: e[0] if e[1] == kernel else "\n" * e[0].count("\n"), text)


def _add(files: dict[str, str], name: str, source: Path) -> None:
    """Adds a file and, beside it, all of ours that it includes."""
    if name in files:
        return
    files[name] = ""

    def include(match: re.Match[str]) -> str:
        header = (source.parent / match[1]).resolve()
        if not header.is_file():
            return match[0]
        flat = f"ms_ops_{header.parent.name}_{header.name}"
        _add(files, str(Path(name).with_name(flat)), header)
        return f'#include "{flat}"'

    text = _INCLUDE.sub(include, source.read_text(encoding="utf-8"))
    files[name] = f'#line 1 "aicore/{source.parent.name}/{source.name}"\n{text}'


def write(files: dict[str, str], project: Path) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
