"""What the example networks share: a training step, a loop with a progress bar, and options."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mindspore as ms
from mindspore import Tensor, communication, nn, ops


def parser(description: str | None, steps: int | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--steps", type=int, default=steps)
    options.add_argument("--pynative", action="store_true", help="run eagerly, not as a graph")
    return options


def start(options: argparse.Namespace) -> None:
    ms.set_context(mode=ms.PYNATIVE_MODE if options.pynative else ms.GRAPH_MODE)
    ms.set_seed(0)


def join_workers() -> tuple[int, int]:
    """This process's rank and the number of workers, which is 1 unless `msrun` started it."""
    if "MS_ROLE" not in os.environ:
        return 0, 1
    communication.init("mccl")
    return communication.get_rank(), communication.get_group_size()


def averaging(network: nn.Cell, workers: int) -> Callable[[Any], Any] | None:
    """What `TrainStep` needs to average the workers' gradients."""
    if workers == 1:
        return None
    return nn.DistributedGradReducer(network.trainable_params(), mean=True, degree=workers)


def mlp(*widths: int) -> nn.SequentialCell:
    """Dense layers over the last axis, each followed by a ReLU."""
    layers = [nn.Dense(a, b, "he_uniform", "zeros") for a, b in zip(widths, widths[1:])]
    return nn.SequentialCell([cell for layer in layers for cell in (layer, nn.ReLU())])


class TrainStep(nn.Cell):
    """One step of Adam on a Cell that returns its loss. `reduce` joins the workers' gradients."""

    def __init__(
        self, loss: nn.Cell, steps: int, rate: float, reduce: Callable[[Any], Any] | None = None
    ) -> None:
        super().__init__(auto_prefix=False)
        self.loss, self.reduce = loss, reduce
        rates = nn.cosine_decay_lr(rate / 20, rate, steps, 1, steps)
        self.optimizer = nn.Adam(loss.trainable_params(), rates)
        self.loss_and_gradients = ms.value_and_grad(loss, None, self.optimizer.parameters)

    def construct(self, *batch: Tensor) -> Tensor:
        loss, gradients = self.loss_and_gradients(*batch)
        if self.reduce is not None:
            gradients = self.reduce(gradients)
        return ops.depend(loss, self.optimizer(gradients))


def fit(step: TrainStep, batches: Iterable[Sequence[Any]], steps: int) -> list[float]:
    """Trains on `steps` batches of arrays, and returns the losses."""
    losses = []
    for done, batch in zip(range(1, steps + 1), batches):
        losses.append(float(step(*map(Tensor, batch)).asnumpy()))
        if done * 50 // steps != (done - 1) * 50 // steps:
            recent = losses[-20:]
            bar = "#" * (30 * done // steps)
            print(
                f"\r[{bar:30}] {done}/{steps} loss {sum(recent) / len(recent):.4f}",
                end="",
                file=sys.stderr,
            )
    print(file=sys.stderr)
    return losses
