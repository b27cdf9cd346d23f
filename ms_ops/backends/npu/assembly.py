"""Turns `aicore/` into the flat `op_host/` and `op_kernel/` folders that the vendor's build takes.

An operator's folder holds `host.cpp`, and one more `.cpp` file per op type. The build wants that
file named after its entry, and no subfolders, so files are renamed and their includes rewritten.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
# An installed package holds the sources; in a checkout they lie beside it.
AICORE = _PACKAGE / "aicore" if (_PACKAGE / "aicore").is_dir() else _PACKAGE.parent / "aicore"

_ENTRY = re.compile(r"__global__\s+__aicore__\s+void\s+ms_ops_(\w+)\s*\(")
_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


def op_type(kernel: str) -> str:
    """The vendor's name for a kernel. Those names are global, hence the prefix."""
    return "MsOps" + "".join(word.capitalize() for word in kernel.split("_"))


@cache
def kernel_files() -> dict[str, Path]:
    """The source of every kernel, by the name that its `Signature` has."""
    return _entries(AICORE.glob("*/*.cpp"))


def _entries(sources: Iterable[Path]) -> dict[str, Path]:
    return {
        kernel: path
        for path in sorted(sources)
        for kernel in _ENTRY.findall(path.read_text(encoding="utf-8"))
    }


def folders() -> list[Path]:
    """The operators' folders."""
    return sorted({path.parent for path in kernel_files().values()})


def flatten(operators: Iterable[Path]) -> dict[str, str]:
    """The text of each file that these folders become, by its path in the project."""
    files: dict[str, str] = {}
    for folder in operators:
        _add(files, "op_host", f"ms_ops_{folder.name}.cpp", folder / "host.cpp")
        for kernel, path in _entries(folder.glob("*.cpp")).items():
            _add(files, "op_kernel", f"ms_ops_{kernel}.cpp", path)
    return files


def _add(files: dict[str, str], side: str, name: str, source: Path) -> None:
    """Adds a file and, from `aicore/`, all that it includes."""
    if f"{side}/{name}" in files:
        return
    files[f"{side}/{name}"] = ""

    def include(match: re.Match[str]) -> str:
        header = (source.parent / match[1]).resolve()
        if not header.is_file():
            return match[0]
        flat = f"ms_ops_{header.parent.name}_{header.name}"
        _add(files, side, flat, header)
        return f'#include "{flat}"'

    text = _INCLUDE.sub(include, source.read_text(encoding="utf-8"))
    files[f"{side}/{name}"] = f'#line 1 "aicore/{source.parent.name}/{source.name}"\n{text}'


def write(files: dict[str, str], project: Path) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
