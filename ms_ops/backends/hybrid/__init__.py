"""The hybrid functions: each operator's readable definition, and the fallback.

A module here without a leading underscore serves the spec module of its name; `_dsl` says how it
is written.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mindspore import Tensor

from ms_ops._mindspore.callbacks import leave_dynamic_mode
from ms_ops._mindspore.custom import Bprop
from ms_ops._mindspore.eager import await_launches
from ms_ops.backends.base import Backend
from ms_ops.backends.hybrid import _compiler, _custom, _kernels
from ms_ops.backends.hybrid._dsl import is_interpreted
from ms_ops.inference import Call
from ms_ops.schema import OpSpec

__all__ = ["HybridBackend", "PythonBackend"]


class PythonBackend(Backend):
    """Always interprets, so that breakpoints and `print` work."""

    name = "python"

    def interprets(self, spec: OpSpec) -> bool:
        return True

    def bind(self, call: Call, bprop: Bprop) -> Callable[..., Any]:
        return _custom.bind(self.name, _kernels.interpret, call, bprop)

    def launch(self, call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
        leave_dynamic_mode()
        outputs = super().launch(call, tensors)
        # If the callback raises, an operator that is already queued behind it can crash.
        await_launches()
        return outputs

    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return _kernels.execute(call, arrays, _kernels.interpret)


class HybridBackend(PythonBackend):
    """Compiles for Tensors where MindSpore's compiler can run. Arrays are interpreted."""

    name = "hybrid"

    def why_interpreting(self) -> str | None:
        """Why MindSpore's compiler is not used on this machine, or None if it is."""
        return _compiler.why_not_compiling()

    def interprets(self, spec: OpSpec) -> bool:
        entries = [_kernels.find_entry(signature.kernel) for signature in spec.signatures]
        return self.why_interpreting() is not None or all(map(is_interpreted, entries))

    def bind(self, call: Call, bprop: Bprop) -> Callable[..., Any]:
        return _custom.bind(self.name, _compiler.run, call, bprop)
