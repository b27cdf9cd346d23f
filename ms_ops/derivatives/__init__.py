"""The gradient of a gradient kernel, composed of an operator's own two kernels.

A gradient kernel maps the inputs and `grad` to one result for each input with a gradient. What
arrives at such a result is a direction for that input. Each direction adds a term to two things:

- the gradient to `grad`, which is the *tangent*: how the operator's output moves along it;
- the gradients to the inputs, the *changes*: how the gradient kernel's results move along it.

Where the output is linear in an input, these are the two kernels with the direction in that input's
place. An input that a spec calls `piecewise` gets its term from a function of the spec's name, in a
module here. Every step is differentiable in turn, so higher derivatives follow.

MindSpore compiles the functions that are returned here, so they keep to the Python it can parse.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from mindspore import Tensor

from ms_ops import routes
from ms_ops.derivatives._terms import Launch, Operator, Tensors, Term, plus, replaced, zeros_like
from ms_ops.routes import Route
from ms_ops.schema import ABSENT
from ms_ops.specs import SPECS

__all__ = ["Launch", "Tensors", "of_gradient"]


def of_gradient(route: Route, launch: Launch) -> Callable[[Tensors, Tensors], Tensors]:
    """From a gradient kernel's tensors and what arrives at its results, to those tensors'
    gradients. None stands for zeros on both sides."""
    operator, spec = Operator(route, launch), SPECS[route[0]]
    refusal = f"{spec.public_name}: second derivatives are not supported"
    if not spec.has_second_derivatives:
        raise RuntimeError(refusal)
    inputs = routes.signature(operator.route).inputs
    names = list(inputs)

    def positions(group: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(names.index(name) for name in group if inputs[name] != ABSENT)

    linear, added, piecewise = map(positions, (spec.linear, spec.added, spec.piecewise))
    terms = [((each,), _linear(operator, each, linear + piecewise, added)) for each in linear]
    terms += [((each,), _added(operator, each, linear[0], added)) for each in added]
    if piecewise:
        try:
            terms.append((piecewise, _find_rule(spec.name)(operator)))
        except NotImplementedError as error:
            raise RuntimeError(f"{refusal} {error}") from None
    sources, functions = zip(*terms)
    return _summed(sources, functions, operator.slots)


def _summed(
    sources: tuple[tuple[int, ...], ...], terms: tuple[Term, ...], slots: tuple[int, ...]
) -> Callable[[Tensors, Tensors], Tensors]:
    count = len(slots)

    def gradients(tensors: Tensors, arriving: Tensors) -> Tensors:
        inputs, saved, grad = tensors[:count], tensors[count:-1], tensors[-1]
        directions = tuple([arriving[slot] if slot >= 0 else None for slot in slots])
        tangent, changes = None, (None,) * count
        for t in range(len(terms)):
            if len([i for i in sources[t] if directions[i] is not None]) > 0:
                moved, changed = terms[t](inputs, saved, grad, directions)
                tangent = plus(tangent, moved, grad)
                changes = tuple([plus(changes[i], changed[i], inputs[i]) for i in range(count)])
        return changes + (None,) * len(saved) + (tangent,)

    return gradients


def _linear(operator: Operator, at: int, factors: tuple[int, ...], added: tuple[int, ...]) -> Term:
    """An input's own gradient does not depend on it, and neither does that of one that is added."""
    forward, gradient = operator.forward(), operator.gradient()
    count = len(operator.slots)
    changed = tuple(position in factors and position != at for position in range(count))
    alone = not any(changed)

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        along = replaced(inputs, at, directions[at])
        tangent = forward(_zeroed(along, added))
        if alone:
            return tangent, (None,) * count
        found = gradient(along, saved, grad)
        return tangent, tuple([found[i] if changed[i] else None for i in range(count)])

    return term


def _added(operator: Operator, at: int, factor: int, added: tuple[int, ...]) -> Term:
    forward = operator.forward()
    zeroed = (factor, *added)

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        return forward(replaced(_zeroed(inputs, zeroed), at, directions[at])), (None,) * len(inputs)

    return term


def _zeroed(inputs: Tensors, positions: tuple[int, ...]) -> Tensors:
    for position in positions:
        inputs = replaced(inputs, position, zeros_like(inputs[position]))
    return inputs


def _find_rule(name: str) -> Callable[[Operator], Term]:
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, name):
            return getattr(module, name)
    raise LookupError(f"ms_ops/derivatives/ has no function {name!r}")
