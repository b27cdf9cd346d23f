"""The launches that a call takes, and how tensors pass between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ms_ops.backends.npu import sequences
from ms_ops.inference import Call, infer
from ms_ops.schema import Signature


@dataclass(frozen=True)
class Plan:
    """Tensors are numbered as they appear: the call's inputs, then each launch's outputs."""

    launches: tuple[Call, ...]
    arguments: tuple[tuple[int, ...], ...]
    results: tuple[int, ...]

    def chain(self, bind: Callable[[Call], Callable[..., Any]]) -> Callable[..., tuple[Any, ...]]:
        """A function from the call's inputs to its outputs, given one for each launch."""
        kernels = tuple(map(bind, self.launches))
        arguments, results = self.arguments, self.results

        # A new function each time: MindSpore has discarded the graph of a forward call's function
        # by the time that it compiles the gradient's.
        def run(*tensors: Any) -> tuple[Any, ...]:
            for step in range(len(kernels)):
                outputs = kernels[step](*[tensors[number] for number in arguments[step]])
                tensors = tensors + (outputs if isinstance(outputs, tuple) else (outputs,))
            return tuple([tensors[number] for number in results])

        return run


def plan(call: Call) -> Plan:
    return _wired(call, sequences.steps(call.signature))


def every_plan(call: Call) -> list[Plan]:
    """Also those that only an exported graph may hold."""
    return [_wired(call, steps) for steps in sequences.every_sequence(call.signature)]


def _wired(call: Call, steps: Sequence[Signature]) -> Plan:
    names, shapes, dtypes = list(call.signature.inputs), list(call.shapes), list(call.dtypes)

    def numbers(wanted: Sequence[str]) -> tuple[int, ...]:
        latest = {name: number for number, name in enumerate(names)}
        return tuple(latest[name] for name in wanted)

    launches, arguments = [], []
    for step in steps:
        taken = numbers(list(step.inputs))
        launch = infer(call.op, step, [shapes[i] for i in taken], [dtypes[i] for i in taken])
        launches.append(launch)
        arguments.append(taken)
        names += step.outputs
        shapes += launch.out_shapes
        dtypes += launch.out_dtypes
    return Plan(tuple(launches), tuple(arguments), numbers(list(call.signature.outputs)))
