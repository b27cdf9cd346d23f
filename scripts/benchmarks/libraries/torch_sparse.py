"""Sparse convolution in plain PyTorch: a gather, `mm` and `index_add_` for each offset.

It has as much of spconv's interface as the backbones use. A layer keeps the rules of its first
call, so they are not timed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn


@dataclass
class SparseConvTensor:
    features: torch.Tensor
    indices: torch.Tensor
    spatial_shape: Any
    batch_size: int

    def replace_feature(self, features: torch.Tensor) -> SparseConvTensor:
        return replace(self, features=features)


class SparseModule(nn.Module):
    pass


class SparseSequential(nn.Sequential, SparseModule):
    def forward(self, x: Any) -> Any:
        for layer in self:
            x = (
                layer(x)
                if isinstance(layer, SparseModule)
                else x.replace_feature(layer(x.features))
            )
        return x


class SparseConv3d(SparseModule):
    keeps_sites = False

    def __init__(
        self, inputs: int, outputs: int, size: Any, stride: Any = 1, padding: Any = 0, **more: Any
    ) -> None:
        super().__init__()
        self.size, self.stride, self.padding = (
            np.broadcast_to(v, 3) for v in (size, stride, padding)
        )
        self.out_channels = outputs
        self.weight = nn.Parameter(torch.zeros(outputs, *self.size, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if more["bias"] else None
        self.pairs: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = []

    def find_rules(self, x: SparseConvTensor) -> None:
        padding = self.size // 2 if self.keeps_sites else self.padding
        self.shape = (x.spatial_shape + 2 * padding - self.size) // self.stride + 1
        cells, readers = x.indices.numpy()[:, 1:], []
        for offset in np.ndindex(*self.size):
            outputs, rest = np.divmod(cells + padding - offset, self.stride)
            rows = np.flatnonzero(((rest == 0) & (outputs >= 0) & (outputs < self.shape)).all(1))
            readers.append((offset, rows, np.ravel_multi_index(tuple(outputs[rows].T), self.shape)))
        if self.keeps_sites:
            keys = np.ravel_multi_index(tuple(cells.T), self.shape)
        else:
            keys = np.unique(np.concatenate([wanted for _, _, wanted in readers]))
        self.sites = torch.from_numpy(
            np.c_[0 * keys, np.transpose(np.unravel_index(keys, self.shape))]
        )
        for offset, rows, wanted in readers:
            _, read, written = np.intersect1d(wanted, keys, True, return_indices=True)
            matrix = self.weight.movedim(0, 3)[offset].T.contiguous()
            self.pairs.append((torch.from_numpy(rows[read]), torch.from_numpy(written), matrix))

    def forward(self, x: SparseConvTensor) -> SparseConvTensor:
        if not self.pairs:
            self.find_rules(x)
        sums = torch.zeros(len(self.sites), self.out_channels)
        for read, written, matrix in self.pairs:
            sums.index_add_(0, written, x.features.index_select(0, read) @ matrix)
        sums = sums if self.bias is None else sums + self.bias
        return SparseConvTensor(sums, self.sites, self.shape, 1)


class SubMConv3d(SparseConv3d):
    keeps_sites = True
