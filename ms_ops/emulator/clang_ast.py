"""Finds expressions of `__aicore__` functions in the syntax tree that clang prints.

The device compiler refuses some by their form alone, so even on a constant or in a dead branch,
neither of which reaches IR.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ms_ops.emulator.llvm_ir import Place

# A node's type is quoted, after its alias if it has one: `'uint32_t':'unsigned int'`.
_UNSIGNED = r"(?:'[^'\n]*':)?'(?:const )?(?:unsigned [a-z ]+|bool)'(?!:)"
_OPERAND = r"\n[^'\n]*"
# Each pattern starts with plain text, which makes the search of a large tree quick.
UNSIGNED_CAST = re.compile(
    rf"CastExpr (?:.*<IntegralToFloating> part_of_explicit_cast{_OPERAND}{_UNSIGNED}"
    rf"|[^'\n]*{_UNSIGNED} <FloatingToIntegral> part_of_explicit_cast"
    rf"|.*(?:half|bfloat16_t)'[^'\n]* <ConstructorConversion>.*\n.*{_OPERAND}{_UNSIGNED})"
)
DOUBLE_CAST = re.compile(r"CastExpr [^'\n]*(?:'[^'\n]*':)?'(?:long )?double'")
NEW = re.compile(r"CXX(?:New|Delete)Expr ")

_NODE = re.compile(r"^([ |`]*)-(.*)", re.MULTILINE)
_LOCATION = re.compile(r"(?:<|, |> )([^<>,:]+):(\d+):\d+")


def find(expression: re.Pattern[str], tree: str) -> Iterator[Place]:
    """Where an `__aicore__` function has such an expression written out."""
    for match in expression.finditer(tree):
        start = tree.rfind("\n", 0, match.start()) + 1
        node = tree[start : tree.index("\n", start)]
        written = "ImplicitCastExpr" not in node or "part_of_explicit_cast" in node
        if written and _is_in_marked_function(tree, start):
            yield _place(tree, start)


def _is_in_marked_function(tree: str, start: int) -> bool:
    """A function's attributes follow its body, as its last children."""
    shallowest = len(tree)
    for node in _NODE.finditer(tree, start):
        depth = len(node[1])
        if depth <= shallowest and node[2].startswith("SectionAttr"):
            return True
        shallowest = min(shallowest, depth)
        if shallowest == 1:
            break
    return False


def _place(tree: str, start: int) -> Place:
    """A location names its file, or else its line, only where that differs from the last one's."""
    first_location = re.compile(r"[^,>]*").match(tree, start)
    before = tree[: first_location.end() if first_location else start]
    file, line = "", 0
    for name, number in _LOCATION.findall(re.sub(r"'.*'|\".*\"", "", before)):
        file, line = file if name == "line" else name, int(number)
    return Place(os.path.normpath(file), line)
