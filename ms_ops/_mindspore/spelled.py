"""The text that `graphs.py` writes out for each number of arguments. It is never imported.

`ARGUMENTS` becomes as many names as there are arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mindspore import nn


def function(inner: Callable[..., Any]) -> Callable[..., Any]:
    def spelled(ARGUMENTS: Any) -> Any:
        return inner((ARGUMENTS,))

    return spelled


class Step(nn.Cell):
    def __init__(self, launch: Callable[..., Any], gradient: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self.launch, self.gradient = launch, gradient

    def construct(self, ARGUMENTS: Any) -> Any:
        return self.launch((ARGUMENTS,))

    def bprop(self, ARGUMENTS: Any, out: Any, dout: Any) -> Any:
        return self.gradient(ARGUMENTS, out, dout)
