"""Reads the functions of a module of LLVM IR, as clang prints it with line tables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_SYMBOL = r'@"?([\w.$]+)"?'
_DEFINITION = re.compile(
    rf"^(define [^@\n]*{_SYMBOL}\([^\n]*)\n(.*?)^\}}", re.MULTILINE | re.DOTALL
)
_DECLARATION = re.compile(rf"^declare [^@\n]*{_SYMBOL}\(", re.MULTILINE)
_ALIAS = re.compile(rf"^{_SYMBOL} = [^@\n]*\balias [^@\n]*{_SYMBOL}", re.MULTILINE)
_METADATA = re.compile(r"^!(\d+) = (?:distinct )?!DI(.*)", re.MULTILINE)


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Function:
    symbol: str
    name: str
    """As in the source, without its namespace or class."""
    place: Place
    implicit: bool
    """Whether the compiler wrote it, as it does a copy constructor."""
    header: str
    """The line of IR with its parameters and attributes."""
    body: str


class Module:
    def __init__(self, text: str) -> None:
        self._metadata = dict(_METADATA.findall(text))
        self._aliases = dict(_ALIAS.findall(text))
        self._declared = set(_DECLARATION.findall(text))
        self.functions: dict[str, Function] = {}
        for header, symbol, body in _DEFINITION.findall(text):
            node = self._node(header, "!dbg")
            self.functions[symbol] = Function(
                symbol,
                _string(node, "name") or symbol,
                self.place_of(header) or Place("", 0),
                not node or "DIFlagArtificial" in node,
                header,
                body,
            )

    def place_of(self, instruction: str) -> Place | None:
        """The source line that a line of IR came from, where clang recorded one."""
        node = self._node(instruction, "!dbg")
        line = re.search(r"\bline: ([1-9]\d*)", node)
        if not line:
            return None
        scope = self._node(node, "scope:") if node.startswith("Location") else node
        file = _string(self._node(scope, "file:"), "filename")
        return Place(os.path.normpath(file), int(line[1]))

    def callees(self, instruction: str) -> Iterator[str]:
        """The symbols of the functions that an instruction calls, or takes the address of."""
        for name in re.findall(_SYMBOL, instruction):
            symbol = self._aliases.get(name, name)
            if symbol in self.functions or symbol in self._declared:
                yield symbol

    def _node(self, text: str, key: str) -> str:
        reference = re.search(rf"{key} !(\d+)", text)
        return self._metadata.get(reference[1], "") if reference else ""


def _string(node: str, key: str) -> str:
    """A field's text. IR writes a byte outside ASCII as a backslash and two hexadecimal digits."""
    field = re.search(rf'\b{key}: "([^"]*)"', node)
    escaped = field[1].encode() if field else b""
    return os.fsdecode(re.sub(rb"\\([0-9A-F]{2})", lambda x: bytes([int(x[1], 16)]), escaped))
