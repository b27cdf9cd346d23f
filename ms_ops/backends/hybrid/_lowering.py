"""Rewrites a hybrid function, for given shapes, into a form that MindSpore compiles correctly.

MindSpore's polyhedral scheduler reorders loops, and gets some wrong without a word: a read at a
falling index is one. It does leave alone whatever stands under a condition on a tensor's value, so
the whole body goes under `if enter[0] > 0`. There it accepts no new variable, so each one is first
assigned in a branch that is never taken. It crashes on several outputs and shrinks scratch tensors,
so both become parameters. Helpers are inlined, since the DSL has no calls, and integer arguments
become constants.
"""

from __future__ import annotations

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

NAME = "lowered"


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


class Lowered(NamedTuple):
    source: str
    """Of `lowered(*inputs, *outputs, enter)`. If `enter[0]` is 1, it works and returns `[1]`."""
    inputs: list[Layout]
    outputs: list[Layout]
    """The results, and then the scratch tensors. The caller fills them all with zeros."""
    results: int


def lower(function: Callable[..., Any], arguments: Sequence[Layout | int]) -> Lowered:
    function = inspect.unwrap(function)
    *body, last = _body(function)
    split = 1 + max(i for i, statement in enumerate(body) if _allocates(statement))
    given = dict(zip(inspect.signature(function).parameters, arguments))
    known = _run_head(function, body[:split], given)
    tensors = {
        name: Layout(value.shape, value.dtype.name)
        for name, value in known.items()
        if isinstance(value, np.ndarray)
    }
    assert isinstance(last, ast.Return) and last.value is not None
    results = [ast.unparse(result) for result in _items(last.value)]
    inputs = [name for name in tensors if name in given]
    outputs = results + [name for name in tensors if name not in (*inputs, *results)]

    program = _Program({f"t_{name}": layout for name, layout in tensors.items()})
    names = {
        name: ast.Name(f"t_{name}") if name in tensors else ast.Constant(value)
        for name, value in known.items()
    }
    work = _Scope(program, function, names, body[split:]).block(body[split:])
    source = program.source([f"t_{name}" for name in inputs + outputs], work)
    return Lowered(
        source,
        [tensors[name] for name in inputs],
        [tensors[name] for name in outputs],
        len(results),
    )


@cache
def _source(function: Callable[..., Any]) -> str:
    return inspect.getsource(function)


def _body(function: Callable[..., Any]) -> list[ast.stmt]:
    (definition,) = ast.parse(_source(function)).body
    assert isinstance(definition, ast.FunctionDef)
    return definition.body[1:] if ast.get_docstring(definition) else definition.body


def _allocates(statement: ast.stmt) -> bool:
    return not {"output_tensor", "allocate"}.isdisjoint(_names(statement))


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _run_head(
    function: Callable[..., Any], head: list[ast.stmt], given: Mapping[str, Layout | int]
) -> dict[str, Any]:
    """The sizes and tensors that the function starts with. The tensors take no memory."""

    def hollow(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return np.broadcast_to(np.zeros((), dtype), shape)

    known = {
        name: hollow(*value) if isinstance(value, Layout) else value
        for name, value in given.items()
    }
    code = compile(ast.Module(head, []), f"<{function.__name__}>", "exec")
    exec(code, {**function.__globals__, "output_tensor": hollow, "allocate": hollow}, known)
    return known


class _Program:
    """What all the inlined functions share."""

    def __init__(self, tensors: Mapping[str, Layout]) -> None:
        self.tensors = tensors
        self.scopes = 0
        self.loop_variables: set[str] = set()
        self.first_values: dict[str, ast.expr] = {}

    def assign(self, target: ast.expr, value: ast.expr) -> str:
        """A store converts to the tensor's type, as NumPy's does."""
        if isinstance(target, ast.Subscript):
            value = _call(self.dtype(target), value)
        else:
            self.first_values.setdefault(ast.unparse(target), value)
        return f"{ast.unparse(target)} = {ast.unparse(value)}"

    def dtype(self, element: ast.Subscript) -> str:
        return self.tensors[ast.unparse(element.value)].dtype

    def source(self, parameters: list[str], work: list[str]) -> str:
        # The compiler would drop a tensor that one mode does not use, and shift the arguments.
        never = [
            f"done[0] = int32({name}[{', '.join('0' * len(self.tensors[name].shape))}])"
            for name in parameters
        ]
        outside_loops = _Substitute(dict.fromkeys(self.loop_variables, ast.Constant(0)))
        never += [
            f"{name} = {ast.unparse(outside_loops.visit(_parse(ast.unparse(value))))}"
            for name, value in self.first_values.items()
        ]
        body = [
            'done = output_tensor((1,), "int32")',
            *_under("if enter[0] > 0", [*_under("if enter[0] > 1", never), *work, "done[0] = 1"]),
            "return done",
        ]
        source = "\n".join(_under(f"def {NAME}({', '.join(parameters)}, enter)", body))
        return ast.unparse(_WidenFloats().visit(ast.parse(source)))


class _Scope:
    """One call of a function: turns its statements into lines of the program."""

    def __init__(
        self,
        program: _Program,
        function: Callable[..., Any],
        arguments: Mapping[str, ast.expr],
        body: list[ast.stmt],
    ) -> None:
        program.scopes += 1
        self.program, self.globals = program, function.__globals__
        self.variables: dict[str, ast.expr] = {
            node.id: ast.Name(f"{node.id}_{program.scopes}")
            for statement in body
            for node in ast.walk(statement)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        constants: dict[str, ast.expr] = {
            name: ast.Constant(value)
            for name, value in self.globals.items()
            if isinstance(value, (int, float))
        }
        self.names = ChainMap(self.variables, dict(arguments), constants)

    def block(self, statements: list[ast.stmt]) -> list[str]:
        return [line for statement in statements for line in self.statement(statement)]

    def statement(self, node: ast.stmt) -> list[str]:
        if isinstance(node, ast.For):
            return self.loop(node)
        if isinstance(node, ast.If):
            test = self.expression(node.test)
            if isinstance(test, ast.Constant):
                return self.block(node.body if test.value else node.orelse)
            body, otherwise = self.block(node.body), self.block(node.orelse)
            if otherwise and not body:  # The DSL has no `pass`.
                body = ["done[0] = 0"]
            return _under(f"if {ast.unparse(test)}", body) + _under("else", otherwise)
        if isinstance(node, ast.Assign):
            return self.assignment(_items(self.expression(node.targets[0])), node.value)
        if isinstance(node, ast.AugAssign):
            target, value = self.expression(node.target), self.expression(node.value)
            old = target
            if isinstance(target, ast.Subscript) and "float" in self.program.dtype(target):
                old, value = _call("float64", target), _call("float64", value)
            return [self.program.assign(target, ast.BinOp(old, node.op, value))]
        if isinstance(node, ast.Expr) and self.helper(node.value):
            return self.assignment([], node.value)
        raise SyntaxError(f"the Hybrid DSL cannot say {ast.unparse(node)!r}; use backend 'python'")

    def loop(self, node: ast.For) -> list[str]:
        """The compiler fails on a loop that never runs, as one inside a single step may be."""
        name, steps = ast.unparse(node.target), self.expression(node.iter)
        values = eval(ast.unparse(steps)) if _names(steps) == {"range"} else None
        if values is not None and len(values) <= 1:
            self.names = self.names.new_child({name: ast.Constant(values.start)})
            lines = self.block(node.body) if values else []
            self.names = self.names.parents
            return lines
        variable = ast.unparse(self.variables[name])
        self.program.loop_variables.add(variable)
        return _under(f"for {variable} in {ast.unparse(steps)}", self.block(node.body))

    def assignment(self, targets: list[ast.expr], node: ast.expr) -> list[str]:
        lines, value = self.inline(node) if self.helper(node) else ([], self.expression(node))
        values = _items(value)
        for position, target in enumerate(targets):
            if any(ast.unparse(target) in _names(later) for later in values[position + 1 :]):
                raise SyntaxError(f"the Hybrid DSL assigns one by one: {ast.unparse(node)!r}")
            lines.append(self.program.assign(target, values[position]))
        return lines

    def helper(self, node: ast.AST) -> Any:
        """The Python function that `node` calls, if it calls one."""
        found = self.globals.get(ast.unparse(node.func)) if isinstance(node, ast.Call) else None
        return found if inspect.isfunction(found) else None

    def inline(self, call: Any) -> tuple[list[str], ast.expr]:
        """A helper's statements and its result. An argument may be a row of a tensor."""
        function = self.helper(call)
        body = _body(function)
        arguments = dict(
            zip(inspect.signature(function).parameters, map(self.expression, call.args))
        )
        scope = _Scope(self.program, function, arguments, body)
        lines = [
            self.program.assign(variable, arguments[name])
            for name, variable in scope.variables.items()
            if name in arguments
        ]
        if isinstance(body[-1], ast.Return) and body[-1].value is not None:
            return lines + scope.block(body[:-1]), scope.expression(body[-1].value)
        return lines + scope.block(body), ast.Constant(None)

    def expression(self, node: ast.expr) -> ast.expr:
        return _Resolve(self).visit(_parse(ast.unparse(node)))


class _Substitute(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, ast.expr]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.names.get(node.id, node)


class _Resolve(_Substitute):
    """Renames an expression's variables, inlines its helpers, and works out what is constant."""

    def __init__(self, scope: _Scope) -> None:
        super().__init__(scope.names)
        self.scope = scope

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not self.scope.helper(node):
            return _call(ast.unparse(node.func), *map(self.visit, node.args))
        lines, value = self.scope.inline(node)
        if lines:
            raise SyntaxError(f"assign {ast.unparse(node)} to a variable before using it")
        return value

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.value, ast.Subscript):
            index = ast.Tuple(_items(node.value.slice) + _items(node.slice))
            return ast.Subscript(node.value.value, index)
        if isinstance(node.value, ast.Attribute):  # A tensor has no other than `shape`.
            shape = self.scope.program.tensors[ast.unparse(node.value.value)].shape
            return ast.Constant(shape[ast.literal_eval(node.slice)])
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        decisive = isinstance(node.op, ast.Or)
        if any(isinstance(v, ast.Constant) and v.value == decisive for v in node.values):
            return ast.Constant(decisive)
        rest = [value for value in node.values if not isinstance(value, ast.Constant)]
        return ast.BoolOp(node.op, rest) if rest else ast.Constant(not decisive)

    def fold(self, node: ast.expr) -> ast.AST:
        self.generic_visit(node)
        return node if _names(node) else ast.Constant(eval(ast.unparse(node)))

    visit_BinOp = visit_UnaryOp = visit_Compare = fold


class _WidenFloats(ast.NodeTransformer):
    """The DSL's float literals are float32, and Python's float64."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, float):
            return node
        if float(np.float32(node.value)) != node.value:
            raise SyntaxError(f"the Hybrid DSL would round {node.value}; pass it in a tensor")
        return _call("float64", node)


def _parse(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])


def _under(head: str, lines: list[str]) -> list[str]:
    return [f"{head}:", *(f"    {line}" for line in lines)] if lines else []
