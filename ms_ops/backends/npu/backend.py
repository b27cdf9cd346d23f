"""Binds a call to the launches of its plan, as one differentiable step."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from mindspore import Tensor, nn, ops

from ms_ops.backends.base import Backend
from ms_ops.backends.npu.plan import plan
from ms_ops.inference import Call
from ms_ops.schema import UNKNOWN
from ms_ops.tensors import MS_DTYPES


class NpuBackend(Backend):
    def __init__(self, soc: str | None = None) -> None:
        super().__init__(soc)
        self.missing_dtypes = ("float64", "bfloat16") if soc == "ascend310p" else ("float64",)

    @abstractmethod
    def bind_launch(self, launch: Call) -> Callable[..., Any]:
        """What runs one op type on Tensors, without a gradient."""

    def bind(self, call: Call, bprop: Callable[..., Any]) -> Callable[..., Any]:
        run = plan(call).chain(
            lambda launch: _nothing(launch) if is_empty(launch) else self.bind_launch(launch)
        )
        return _CELLS[len(call.shapes) - 1](run, bprop)


def is_empty(launch: Call) -> bool:
    """Whether its outputs are known to hold no element, so that no kernel has to run."""
    return all(0 in shape and UNKNOWN not in shape for shape in launch.out_shapes)


def _nothing(launch: Call) -> Callable[..., Any]:
    outputs = tuple(zip(launch.out_shapes, (MS_DTYPES[dtype] for dtype in launch.out_dtypes)))

    def empty(*tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple([ops.zeros(shape, dtype) for shape, dtype in outputs])

    return empty


class _Launches(nn.Cell):
    def __init__(self, run: Callable[..., Any], gradient: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self.run, self.gradient = run, gradient

    def launch(self, tensors: tuple[Tensor, ...]) -> Any:
        outputs = self.run(*tensors)
        return outputs[0] if len(outputs) == 1 else outputs


# A Cell with its own gradient may not take `*args`.
class _OfOne(_Launches):
    def construct(self, a: Tensor) -> Any:
        return self.launch((a,))

    def bprop(self, a: Tensor, out: Any, dout: Any) -> Any:
        return self.gradient(a, out, dout)


class _OfTwo(_Launches):
    def construct(self, a: Tensor, b: Tensor) -> Any:
        return self.launch((a, b))

    def bprop(self, a: Tensor, b: Tensor, out: Any, dout: Any) -> Any:
        return self.gradient(a, b, out, dout)


class _OfThree(_Launches):
    def construct(self, a: Tensor, b: Tensor, c: Tensor) -> Any:
        return self.launch((a, b, c))

    def bprop(self, a: Tensor, b: Tensor, c: Tensor, out: Any, dout: Any) -> Any:
        return self.gradient(a, b, c, out, dout)


class _OfFour(_Launches):
    def construct(self, a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Any:
        return self.launch((a, b, c, d))

    def bprop(self, a: Tensor, b: Tensor, c: Tensor, d: Tensor, out: Any, dout: Any) -> Any:
        return self.gradient(a, b, c, d, out, dout)


_CELLS = (_OfOne, _OfTwo, _OfThree, _OfFour)
