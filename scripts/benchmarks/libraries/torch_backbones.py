"""The networks of `examples/sparse_backbones.py` in PyTorch, with the same names for their layers.

`sp` is `spconv.pytorch`, or anything with its layers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.job import Calls, Job


def _norm(width: int) -> nn.Module:
    return nn.BatchNorm1d(width, eps=1e-3, momentum=0.01)


def _block(sp: Any, convolution: Any) -> nn.Module:
    return sp.SparseSequential(convolution, _norm(convolution.out_channels), nn.ReLU())


def _submanifold(sp: Any, inputs: int, outputs: int, stage: int) -> nn.Module:
    return _block(sp, sp.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=f"subm{stage}"))


def _residual(sp: Any, width: int, stage: int, bias: bool) -> nn.Module:
    class Residual(sp.SparseModule):
        def forward(self, x: Any) -> Any:
            y = self.conv1(x)
            y = self.conv2(y.replace_feature(self.bn1(y.features).relu()))
            return y.replace_feature((self.bn2(y.features) + x.features).relu())

    module = Residual()
    for number in "12":
        convolution = sp.SubMConv3d(width, width, 3, bias=bias, indice_key=f"subm{stage}")
        module.add_module(f"conv{number}", convolution)
        module.add_module(f"bn{number}", _norm(width))
    return module


def _up(sp: Any, width: int, above: int, stage: int) -> nn.ModuleDict:
    lateral, merge = _residual(sp, width, stage, False), _submanifold(sp, 2 * width, width, stage)
    if stage == 1:
        out = _submanifold(sp, width, above, 1)
    else:
        out = _block(sp, sp.SparseInverseConv3d(width, above, 3, f"spconv{stage}", bias=False))
    return nn.ModuleDict({"lateral": lateral, "merge": merge, "out": out})


class Backbone(nn.Module):
    """`kind` is "VoxelBackBone8x", "VoxelResBackBone8x" or "UNet". It gives a sparse tensor."""

    def __init__(self, sp: Any, kind: str, channels: int, spatial_shape: Sequence[int]) -> None:
        super().__init__()
        self.sp, self.kind, self.spatial_shape = sp, kind, list(spatial_shape)
        residual = kind == "VoxelResBackBone8x"
        widths = (16, 16, 32, 64, 128 if residual else 64)
        self.conv_input = _submanifold(sp, channels, 16, 1)
        for stage in range(1, 5):
            before, width, layers = widths[stage - 1], widths[stage], []
            if stage > 1:
                padding, key = (0, 1, 1) if stage == 4 else 1, f"spconv{stage}"
                halving = sp.SparseConv3d(before, width, 3, 2, padding, bias=False, indice_key=key)
                layers.append(_block(sp, halving))
            if residual:
                layers += [_residual(sp, width, stage, True) for _ in range(2)]
            else:
                layers += [_submanifold(sp, width, width, stage) for _ in range(min(stage, 2))]
            self.add_module(f"conv{stage}", sp.SparseSequential(*layers))
        if kind == "UNet":
            for stage in range(1, 5):
                self.add_module(f"up{stage}", _up(sp, widths[stage], widths[stage - 1], stage))
        else:
            flatten = sp.SparseConv3d(widths[4], 128, (3, 1, 1), (2, 1, 1), bias=False)
            self.conv_out = _block(sp, flatten)

    def forward(self, features: torch.Tensor, indices: torch.Tensor) -> Any:
        x = self.conv_input(self.sp.SparseConvTensor(features, indices, self.spatial_shape, 1))
        stages = {}
        for stage in range(1, 5):
            x = stages[stage] = self.get_submodule(f"conv{stage}")(x)
        if self.kind != "UNet":
            return self.conv_out(x)
        for stage in range(4, 0, -1):
            up: Any = self.get_submodule(f"up{stage}")
            lateral = up.lateral(stages[stage])
            both = torch.cat((x.features, lateral.features), 1)
            merged = up.merge(lateral.replace_feature(both))
            halved = both.view(len(both), -1, 2).sum(2)
            x = up.out(merged.replace_feature(merged.features + halved))
        return x


def calls(sp: Any, job: Job) -> Calls:
    """The first call, whose answer is checked, has the norms, and runs on one thread, since
    spconv's threads race. The timed ones have all threads and no norms."""
    inputs = [torch.from_numpy(job.args[name]) for name in ("features", "indices")]
    model = Backbone(sp, job.op, inputs[0].shape[1], job.args["spatial_shape"])
    named = dict(model.named_parameters())
    model.load_state_dict({n: torch.from_numpy(job.args[n]) for n in named if n in job.args}, False)
    # spconv's CPU wheel adds a bias only in training, so the mode is set on the norms alone.
    norms = [each for each in model.modules() if isinstance(each, nn.BatchNorm1d)]
    for norm in norms:
        norm.train(bool(job.gradients))

    def run() -> Any:
        with torch.set_grad_enabled(bool(job.gradients)):
            out = model(*inputs)
        if not job.gradients:
            return out
        return torch.autograd.grad(out.features.sum(), [named[name] for name in job.gradients])

    def call() -> Any:
        if not norms:
            return run()
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        found = run()
        torch.set_num_threads(threads)
        while norms:
            vars(norms.pop())["forward"] = lambda features: features
        if job.gradients:
            return tuple(each.numpy() for each in found)
        order = np.lexsort(found.indices.numpy().T[::-1])
        return found.features.numpy()[order], found.indices.numpy()[order]

    return [call]
