"""Binds a call to the launches of its plan, as one differentiable step."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from mindspore import Tensor, ops

from ms_ops._mindspore.custom import Bprop
from ms_ops._mindspore.graphs import with_bprop
from ms_ops.backends.base import Backend
from ms_ops.backends.npu import sequences
from ms_ops.backends.npu.plan import built_variants, plan
from ms_ops.chips import CHIPS, MISSING_EVERYWHERE
from ms_ops.inference import Call
from ms_ops.schema import OpSpec, Signature
from ms_ops.sizes import UNKNOWN
from ms_ops.tensors import MS_DTYPES


class NpuBackend(Backend):
    checks_values = False

    def __init__(self, soc: str | None = None) -> None:
        super().__init__(soc)
        self.missing_dtypes = CHIPS[soc].missing_dtypes if soc in CHIPS else MISSING_EVERYWHERE

    def lacks(self, spec: OpSpec) -> bool:
        written = all(_has_kernels(each, None) for each in spec.signatures)
        return not written or all(map(self.refuses, spec.signatures))

    def refuses(self, signature: Signature) -> bool:
        """Whether it lacks this kind of call. A chip may run only some of an operator's."""
        return not _has_kernels(signature, self.soc)

    def accept(self, call: Call) -> Call:
        if not _has_kernels(call.signature, None):
            raise RuntimeError(
                f"{call.op}: backend {self.name!r} has no Ascend C kernel for it; choose 'cpu'"
            )
        if self.refuses(call.signature):
            raise RuntimeError(
                f"{call.op}: backend {self.name!r} cannot run this call on {self.soc}, which lacks "
                "instructions that its Ascend C kernels need; choose 'cpu'"
            )
        return super().accept(call)

    @abstractmethod
    def bind_launch(self, launch: Call) -> Callable[..., Any]:
        """What runs one op type on Tensors, without a gradient."""

    def bind(self, call: Call, bprop: Bprop) -> Callable[..., Any]:
        # Only an eager launch comes without a `bprop`.
        run = plan(call, eager=bprop is None).chain(
            lambda launch: _nothing(launch) if is_empty(launch) else self.bind_launch(launch),
            Tensor,
        )

        def launch(tensors: tuple[Tensor, ...]) -> Any:
            outputs = run(*tensors)
            return outputs[0] if len(outputs) == 1 else outputs

        return with_bprop(launch, bprop, len(call.shapes))


@lru_cache(1024)
def _has_kernels(signature: Signature, soc: str | None) -> bool:
    """On that chip or, if it is none that we know, on any."""
    steps = [built_variants(step) for step in sequences.steps(signature)]
    if soc in CHIPS and not all(CHIPS[soc].has(each.kernel) for step in steps for each in step):
        return False
    return all(steps)


def is_empty(launch: Call) -> bool:
    """Whether its outputs are known to hold no element, so that no kernel has to run."""
    return all(0 in shape and UNKNOWN not in shape for shape in launch.out_shapes)


def _nothing(launch: Call) -> Callable[..., Any]:
    outputs = tuple(zip(launch.out_shapes, (MS_DTYPES[dtype] for dtype in launch.out_dtypes)))

    def empty(*tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple([ops.zeros(shape, dtype) for shape, dtype in outputs])

    return empty
