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

from ms_ops.derivatives._terms import Launch, Operator, Tensors, Term, or_zeros, plus, replaced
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
    inputs = operator.signature.inputs
    names = list(inputs)

    def positions(group: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(names.index(name) for name in group if inputs[name] != ABSENT)

    linear, added, piecewise = map(positions, (spec.linear, spec.added, spec.piecewise))
    terms = []
    for each in linear:
        # The first takes the added inputs' directions along, which saves them a launch.
        moved, still = ((each, *added), ()) if each == linear[0] else ((each,), added)
        others = tuple(other for other in linear + piecewise if other != each)
        terms.append((moved, _linear(operator, moved, still, others)))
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


def _linear(
    operator: Operator, moved: tuple[int, ...], still: tuple[int, ...], others: tuple[int, ...]
) -> Term:
    """The term of the input `moved[0]`, and of the added ones after it.

    The added inputs in `still` take no part in it. Only the gradients to `others` depend on it.
    """
    forward, gradient = operator.forward(), operator.gradient()
    count, alone = len(operator.slots), not others

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        along = inputs
        for i in moved:
            along = replaced(along, i, or_zeros(directions[i], inputs[i]))
        for i in still:
            along = replaced(along, i, or_zeros(None, inputs[i]))
        if alone or directions[moved[0]] is None:
            return forward(along), (None,) * count
        found = gradient(along, saved, grad)
        return forward(along), tuple([found[i] if i in others else None for i in range(count)])

    return term


def _find_rule(name: str) -> Callable[[Operator], Term]:
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, name):
            return getattr(module, name)
    raise LookupError(f"ms_ops/derivatives/ has no function {name!r}")
