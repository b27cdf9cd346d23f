"""The launches that a call takes, and how tensors pass between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ms_ops._mindspore.chains import chain_of
from ms_ops.backends.npu import assembly, matmul, sequences, settings
from ms_ops.backends.npu.sequences._wiring import wires
from ms_ops.inference import Call, infer
from ms_ops.schema import Signature


@dataclass(frozen=True)
class Plan:
    """Tensors are numbered as they appear: the call's inputs, then each launch's outputs."""

    inputs: int
    launches: tuple[Call, ...]
    arguments: tuple[tuple[int, ...], ...]
    results: tuple[int, ...]
    settings: tuple[tuple[float, ...], ...]
    """For each launch, the floats that follow its arguments as one more tensor, if any do."""

    def chain(
        self,
        bind: Callable[[Call], Callable[..., Any]],
        constant: Callable[[np.ndarray], Any] = np.asarray,
    ) -> Callable[..., tuple[Any, ...]]:
        """A function from the call's inputs to its outputs, given one for each launch.

        `constant` makes the kind of tensor that those take.
        """
        kernels = tuple(
            _ending_in(constant(settings.as_array(floats)), kernel) if floats else kernel
            for kernel, floats in zip(map(bind, self.launches), self.settings)
        )
        calls = tuple(zip(self.arguments, (len(launch.out_shapes) for launch in self.launches)))
        # A new function each time: MindSpore has discarded the graph of a forward call's function
        # by the time that it compiles the gradient's.
        return chain_of(self.inputs, calls, self.results)(*kernels)


def _ending_in(last: Any, kernel: Callable[..., Any]) -> Callable[..., Any]:
    def completed(*tensors: Any) -> Any:
        return kernel(*tensors, last)

    return completed


def built_variants(step: Signature) -> list[Signature]:
    """Those of `settings.variants` that have a kernel."""
    if step.kernel == matmul.KERNEL:
        return [step]
    return [each for each in settings.variants(step) if each.kernel in assembly.kernel_files()]


def plan(call: Call, *, eager: bool = False) -> Plan:
    """Where a step has both variants, an `eager` call takes the one with a tensor of settings."""
    return _wired(call, sequences.steps_at_size(call), eager)


def every_plan(call: Call) -> list[Plan]:
    """A graph's at any size, those that only an exported graph may hold, and an eager call's."""
    plans = [_wired(call, steps, False) for steps in sequences.every_sequence(call.signature)]
    return list(dict.fromkeys([*plans, plan(call, eager=True)]))


def _wired(call: Call, steps: Sequence[Signature], eager: bool) -> Plan:
    latest = {name: number for number, name in enumerate(sequences.input_names(call.signature))}
    shapes, dtypes = list(call.shapes), list(call.dtypes)

    def numbers(wanted: Sequence[str]) -> tuple[int, ...]:
        return tuple(latest[name] for name in wanted)

    launches, arguments, all_floats = [], [], []
    for step in steps:
        taken = numbers(wires(step, step.inputs))
        inputs = [(shapes[i], dtypes[i]) for i in taken]
        chosen = built_variants(step)[-1 if eager else 0]
        floats = () if chosen is step else settings.values(step)
        if floats:
            inputs.append(((len(floats),), "float32"))
        launch = infer(call.op, chosen, *zip(*inputs))
        launches.append(launch)
        arguments.append(taken)
        all_floats.append(floats)
        latest.update(zip(wires(step, step.outputs), itertools.count(len(shapes))))
        shapes += launch.out_shapes
        dtypes += launch.out_dtypes
    results = numbers(list(call.signature.outputs))
    return Plan(len(call.shapes), tuple(launches), tuple(arguments), results, tuple(all_floats))
