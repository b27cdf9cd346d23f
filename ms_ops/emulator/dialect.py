"""Finds the C++ that a system's compiler accepts and the device's refuses.

Clang compiles the kernel to unoptimised LLVM IR, with `__aicore__` as a section and `__gm__` as an
address space. In IR, templates are instantiated, implicit conversions and calls are spelled out,
and constant expressions are gone. So the rules see just what would run on the device, and leave
alone what is legal at compile time, such as a type trait or a recursive `constexpr` function.
`virtual`, `new` and written casts are also looked for earlier, in the source and its syntax tree.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ms_ops.emulator import clang_ast, compiler, runtime
from ms_ops.emulator.errors import EmulatorError
from ms_ops.emulator.llvm_ir import Function, Module, Place

_FLAGS = (
    "-std=c++17",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-math-errno",
    "-fno-threadsafe-statics",
    "-fno-builtin",  # Or else a call of the C library could become an instruction.
    "-fno-caret-diagnostics",
    "-Wno-narrowing",
    "-w",
)
_PREPROCESS = ("-E", "-DMS_OPS_CHECK_DIALECT", "-DNDEBUG", f"-isystem{runtime.INCLUDE}", "-xc++")
_EMIT_IR = (
    *("-S", "-emit-llvm", "-O0", "-Xclang", "-disable-llvm-passes"),
    "-femit-all-decls",  # Inline functions too, even where nothing calls them.
    *("-gline-tables-only", "-fdebug-compilation-dir=.", "-xc++-cpp-output"),
)
_DUMP_TREE = ("-fsyntax-only", "-Xclang", "-ast-dump", "-xc++-cpp-output")
_MOST_FAULTS = 20

# In preprocessed source.
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"([ \d]*)$')
_LITERAL = re.compile(r'"(?:\\.|[^"\\])*"' r"|'(?:\\.|[^'\\])'")
_HOST_LAUNCH = re.compile(r"\b[\w:]+\s*(<[^<>;]*>)?\s*<<<[^;]*>>>[^;]*")

# In clang's messages.
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?(error|note): (.*)", re.MULTILINE)
_GM_ATTRIBUTE = "__attribute__((address_space(1)))"

# In IR. The implicit conversion of a bool, which is `i1`, is allowed.
_UNSIGNED_CAST = re.compile(r"= (uitofp (?!(nneg )?i1 )|fptoui )")
_DOUBLE = re.compile(r"(?<![\w.%@])(double|x86_fp80|fp128)\b")
_DOUBLE_LITERAL = re.compile(r"\bdouble (noundef )?-?\d")
_PLAIN_POINTER = re.compile(r"(\bptr\b|(?<!addrspace\(1\))\*)(?! addrspace\(1\))")

# In mangled names.
_HEAP = re.compile(r"_Z(nw|na|dl|da)|(malloc|calloc|realloc|free)$")
_STD = re.compile(r"_ZN?K?S[tabsiod]")
_STD_CONSTANT = re.compile(r"_ZNK?St(3__1)?(14numeric_limits|17integral_constant)")
_INTRINSIC = re.compile(r"llvm\.|_ZN6ms_ops3emu")
_ASCEND_C = re.compile(r"_ZNK?7AscendC")
_LAMBDA = re.compile(r"(\$_\d+|Ul.*E\d*_)(cl|cv|8__invoke)")
_SMALL_FLOAT = re.compile(r"_ZN(4half|10bfloat16_t)C")

_NO_GM = "a pointer to GM lacks __gm__"
_NO_CAST = "the device has no cast between float and unsigned or bool; go through int32_t"
_NO_DOUBLE = "the device has no double; use float, and write a literal as 0.5f"
_NO_HEAP = "the device has no heap: no new, delete, malloc or free"
_WRITTEN = {
    clang_ast.UNSIGNED_CAST: _NO_CAST,
    clang_ast.DOUBLE_CAST: _NO_DOUBLE,
    clang_ast.NEW: _NO_HEAP,
}

Fault = tuple[Place, str]

# The preprocessed sources that passed. Chips that a kernel does not tell apart give the same one.
_passed: set[str] = set()


def find_clang() -> str:
    """The path of clang, under its plain name or else that of its newest version."""
    versions = (f"clang-{version}" for version in range(30, 13, -1))
    for name in ("clang++", "clang", *versions):
        if path := shutil.which(name):
            return path
    raise EmulatorError(
        "check_dialect needs clang, which is not on PATH; install clang 14 or later"
    )


def faults(clang: str, source: str, entry: str, directory: Path) -> list[str]:
    """Each fault of a kernel, as `file:line: cause`. Includes are found from `directory`."""
    result = _run(clang, _PREPROCESS, source, directory)
    if result.returncode != 0:
        return _compile_errors(result.stderr)
    text = _without_host_launches(result.stdout)
    key = compiler.digest(clang, entry, text)
    if key in _passed:
        return []
    result = _run(clang, _EMIT_IR, text, directory)
    if result.returncode != 0:
        return _compile_errors(result.stderr)
    lines = dict(_own_lines(text))
    module = Module(result.stdout)
    if entry not in module.functions:
        return [f'op_kernel/{entry}.cpp:1: there is no extern "C" entry named {entry}']
    found = {*_virtuals(lines), *_DeviceCode(module, lines, module.functions[entry]).faults()}
    tree = _run(clang, _DUMP_TREE, text, directory)
    if tree.returncode != 0:
        return _compile_errors(tree.stderr)
    for expression, cause in _WRITTEN.items():
        found |= {(place, cause) for place in clang_ast.find(expression, tree.stdout)}
    if not found:
        _passed.add(key)
    return [f"{place}: {cause}" for place, cause in sorted(found)[:_MOST_FAULTS]]


def _run(
    clang: str, flags: tuple[str, ...], source: str, directory: Path
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [clang, *_FLAGS, *flags, "-o", "-", "-"],
        input=source,
        cwd=directory,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def _without_host_launches(text: str) -> str:
    """`kernel<<<...>>>(...)` is host code, and not C++. The lines keep their numbers."""
    if "<<<" not in text:
        return text
    return _HOST_LAUNCH.sub(lambda launch: "void()" + "\n" * launch[0].count("\n"), text)


def _is_api(file: str) -> bool:
    return file.startswith(str(runtime.INCLUDE))


def _compile_errors(messages: str) -> list[str]:
    """Clang's errors. Its notes tell which are about address spaces, and where the API was used."""
    errors: list[list[Fault]] = []
    for file, line, kind, message in _DIAGNOSTIC.findall(messages):
        if kind == "error":
            errors.append([])
        if errors:
            errors[-1].append((Place(os.path.normpath(file), int(line)), message))
    if not errors:
        raise EmulatorError(f"check_dialect: clang failed:\n{messages[:8000]}")
    lines = []
    for notes in errors[:_MOST_FAULTS]:
        place = next((place for place, _ in notes if not _is_api(place.file)), notes[0][0])
        cause = notes[0][1]
        if any(_mixes_address_spaces(message) for _, message in notes):
            cause = f"{_NO_GM}: {cause}"
        lines.append(f"{place}: {cause.replace(_GM_ATTRIBUTE, '__gm__')}")
    return list(dict.fromkeys(lines))


def _mixes_address_spaces(message: str) -> bool:
    """Whether a message names both a pointer with `__gm__` and one without."""
    pointers = re.findall(r"'([^']*\*)'", re.sub(r"'[^']*' \(aka ", "", message))
    kinds = {_GM_ATTRIBUTE in pointer for pointer in pointers}
    return len(kinds) == 2 or "address space" in message


def _own_lines(text: str) -> Iterator[tuple[Place, str]]:
    """The lines of preprocessed source that are from neither the API nor the system's headers."""
    file, number, own = "", 0, False
    for line in text.split("\n"):
        if marker := _LINE_MARKER.match(line):
            # The name is a C string, and the flag 3 marks a system header.
            name = marker[2].encode().decode("unicode_escape").encode("latin-1")
            file, number = os.path.normpath(os.fsdecode(name)), int(marker[1])
            own = "3" not in marker[3]
            continue
        if own and line:
            yield Place(file, number), line
        number += 1


def _virtuals(lines: dict[Place, str]) -> Iterator[Fault]:
    """Read from the source, since in IR a virtual call is just a call through a pointer."""
    for place, line in lines.items():
        if "virtual" in line and re.search(r"\bvirtual\b", _LITERAL.sub("", line)):
            yield place, "the device has no virtual functions or virtual bases"


class _DeviceCode:
    """Walks the calls from the entry and from every other `__aicore__` function."""

    def __init__(self, module: Module, lines: dict[Place, str], entry: Function) -> None:
        self._module = module
        self._lines = lines
        self._entry = entry
        self._own_files = {place.file for place in lines}
        self._visited: set[str] = set()
        self._api_casts: dict[str, bool] = {}

    def faults(self) -> Iterator[Fault]:
        parameters = self._entry.header.partition("(")[2]
        if _PLAIN_POINTER.search(parameters):
            yield self._entry.place, f"{_NO_GM}: the entry's tensors must be GM_ADDR"
        own = [each for each in self._module.functions.values() if self._is_own(each)]
        for function in [self._entry, *filter(self._is_device_code, own)]:
            yield from self._visit([function], function.place)

    def _is_own(self, function: Function) -> bool:
        return function.place.file in self._own_files

    def _is_api_function(self, symbol: str) -> bool:
        function = self._module.functions.get(symbol)
        return function is not None and _is_api(function.place.file)

    def _is_device_code(self, function: Function) -> bool:
        """Whether it has `__aicore__`, or makes a call that only such a function may make."""
        if _is_marked(function):
            return True
        callees = map(self._module.functions.get, self._module.callees(function.body))
        return self._needs_mark(function) and any(
            callee and (_is_marked(callee) or _ASCEND_C.match(callee.symbol)) for callee in callees
        )

    def _needs_mark(self, function: Function) -> bool:
        defaulted = re.search(r"=\s*default\b", self._lines.get(function.place, ""))
        return not (function.implicit or defaulted or _LAMBDA.search(function.symbol))

    def _visit(self, stack: list[Function], called_at: Place) -> Iterator[Fault]:
        """The faults of the last function of a chain of calls, and of all that it calls."""
        function = stack[-1]
        if function.symbol in self._visited:
            return
        self._visited.add(function.symbol)
        start = function.place if self._is_own(function) else called_at
        if not _is_marked(function) and self._needs_mark(function):
            yield start, f"{function.name} is device code, but lacks __aicore__"
        doubles = set()
        for instruction in function.body.split("\n"):
            callees = list(self._module.callees(instruction)) if "@" in instruction else []
            causes = list(self._causes(instruction, callees))
            if not causes and not callees:
                continue
            place = self._module.place_of(instruction)
            if _NO_DOUBLE in causes:
                causes.remove(_NO_DOUBLE)
                doubles.add(place)
            place = place or start
            yield from ((place, cause) for cause in causes)
            for symbol in callees:
                yield from self._follow(stack, symbol, place)
        # A variable's storage has no line, so it is reported only where its uses are not.
        if doubles:
            yield from ((place, _NO_DOUBLE) for place in [*filter(None, doubles)] or [start])

    def _causes(self, instruction: str, callees: list[str]) -> Iterator[str]:
        """What is wrong with one instruction."""
        if "addrspacecast" in instruction:
            yield f"{_NO_GM}: this cast changes the address space"
        # On the device `half` is a built-in type, so `half(0.5)` and `half one = 1u` are constants.
        converts_constant = any(map(_SMALL_FLOAT.match, callees)) and re.search(
            r" -?\d[\w.+-]*\)( #\d+)?, !dbg", instruction
        )
        if converts_constant:
            return
        if _UNSIGNED_CAST.search(instruction) or any(map(self._api_casts_unsigned, callees)):
            yield _NO_CAST
        # The API takes a literal, as in `SetValue(0, 1.0)`.
        if any(map(self._is_api_function, callees)):
            instruction = _DOUBLE_LITERAL.sub("", instruction)
        if _DOUBLE.search(instruction):
            yield _NO_DOUBLE

    def _api_casts_unsigned(self, symbol: str) -> bool:
        """Whether this is one of the API's templates, such as SetValue, made to do such a cast."""
        if symbol not in self._api_casts:
            self._api_casts[symbol] = False
            if self._is_api_function(symbol):
                body = self._module.functions[symbol].body
                self._api_casts[symbol] = bool(_UNSIGNED_CAST.search(body)) or any(
                    map(self._api_casts_unsigned, self._module.callees(body))
                )
        return self._api_casts[symbol]

    def _follow(self, stack: list[Function], symbol: str, place: Place) -> Iterator[Fault]:
        """The faults of a call that the last function of `stack` makes."""
        callee = self._module.functions.get(symbol)
        if _INTRINSIC.match(symbol) or _STD_CONSTANT.match(symbol) or self._is_api_function(symbol):
            return
        name = callee.name if callee else symbol
        if _HEAP.match(symbol):
            yield place, _NO_HEAP
        elif _STD.match(symbol):
            yield place, "the device has no STL, and this calls into std::"
        elif not callee or not (callee.implicit or self._is_own(callee)):
            yield place, f"{name} is a library's function, not an __aicore__ one of the kernel's"
        elif callee in stack:
            chain = " -> ".join(each.name for each in [*stack[stack.index(callee) :], callee])
            yield place, f"the device has no recursion: {chain}"
        else:
            yield from self._visit([*stack, callee], place)


def _is_marked(function: Function) -> bool:
    return 'section "aicore"' in function.header
