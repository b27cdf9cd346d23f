"""The sparse backbones of SECOND, CenterPoint and Part-A2, with OpenPCDet's names for their layers.

Each takes the voxels' features and indices, and runs eagerly and in a graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mindspore import Tensor, nn, ops

import ms_ops.sparse as spconv

EPS, MOMENTUM = 1e-3, 0.99


def block(convolution: nn.Cell) -> spconv.SparseSequential:
    norm = nn.BatchNorm1d(convolution.out_channels, EPS, MOMENTUM)
    return spconv.SparseSequential(convolution, norm, nn.ReLU())


def submanifold(inputs: int, outputs: int, key: str) -> spconv.SparseSequential:
    return block(spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=key))


def halving(inputs: int, outputs: int, stage: int) -> spconv.SparseSequential:
    padding = (0, 1, 1) if stage == 4 else 1
    key = f"spconv{stage}"
    return block(spconv.SparseConv3d(inputs, outputs, 3, 2, padding, bias=False, indice_key=key))


class Residual(spconv.SparseModule):
    def __init__(self, width: int, key: str, bias: bool) -> None:
        super().__init__()
        self.conv1 = spconv.SubMConv3d(width, width, 3, bias=bias, indice_key=key)
        self.bn1 = spconv.SparseBatchNorm(width, EPS, MOMENTUM, relu=True)
        self.conv2 = spconv.SubMConv3d(width, width, 3, bias=bias, indice_key=key)
        self.bn2 = spconv.SparseBatchNorm(width, EPS, MOMENTUM, relu=True)

    def construct(self, x: Any) -> Any:
        out = self.conv1(x)
        out = self.conv2(spconv.replace_feature(out, self.bn1(out["features"])))
        return spconv.replace_feature(out, self.bn2(out["features"], x["features"]))


class Encoder(nn.Cell):
    """Four stages, each but the first on a grid of half the size."""

    def __init__(
        self, channels: int, spatial_shape: Sequence[int], batch_size: int, widths: Sequence[int]
    ) -> None:
        super().__init__()
        self.spatial_shape, self.batch_size = tuple(spatial_shape), batch_size
        self.conv_input = submanifold(channels, widths[0], "subm1")
        self.conv1 = spconv.SparseSequential(*self.stage(widths[0], 1))
        self.conv2, self.conv3, self.conv4 = (
            spconv.SparseSequential(halving(before, width, stage), *self.stage(width, stage))
            for stage, before, width in zip((2, 3, 4), widths, widths[1:])
        )

    def stage(self, width: int, stage: int) -> list[nn.Cell]:
        return [submanifold(width, width, f"subm{stage}") for _ in range(min(stage, 2))]

    def encode(self, features: Tensor, indices: Tensor) -> tuple[Any, Any, Any, Any]:
        x = spconv.SparseConvTensor(features, indices, self.spatial_shape, self.batch_size)
        x1 = self.conv1(self.conv_input(x))
        x2 = self.conv2(x1)
        x3 = self.conv3(x2)
        return x1, x2, x3, self.conv4(x3)


class VoxelBackBone8x(Encoder):
    """Gives the features and the indices of a grid that is 8 times coarser, and 16 along z."""

    widths: tuple[int, ...] = (16, 32, 64, 64)

    def __init__(self, channels: int, spatial_shape: Sequence[int], batch_size: int = 1) -> None:
        super().__init__(channels, spatial_shape, batch_size, self.widths)
        self.conv_out = block(
            spconv.SparseConv3d(self.widths[3], 128, (3, 1, 1), (2, 1, 1), bias=False)
        )

    def construct(self, features: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        out = self.conv_out(self.encode(features, indices)[3])
        return out["features"], out["indices"]


class VoxelResBackBone8x(VoxelBackBone8x):
    widths = (16, 32, 64, 128)

    def stage(self, width: int, stage: int) -> list[nn.Cell]:
        return [Residual(width, f"subm{stage}", bias=True) for _ in range(2)]


class Up(nn.Cell):
    """Merges a stage of the encoder with what comes from below, and goes to the stage above."""

    def __init__(self, width: int, above: int, stage: int) -> None:
        super().__init__()
        self.lateral = Residual(width, f"subm{stage}", bias=False)
        self.merge = submanifold(2 * width, width, f"subm{stage}")
        if stage == 1:
            self.out = submanifold(width, above, "subm1")
        else:
            self.out = block(spconv.SparseInverseConv3d(width, above, 3, f"spconv{stage}", False))

    def construct(self, lateral: Any, below: Any) -> Any:
        x = self.lateral(lateral)
        both = ops.cat((below["features"], x["features"]), 1)
        merged = self.merge(spconv.replace_feature(x, both))
        return self.out(merged + spconv.replace_feature(x, both[:, ::2] + both[:, 1::2]))


class UNet(Encoder):
    """Gives features at the input's sites, in their order, and those sites' indices."""

    def __init__(
        self,
        channels: int,
        spatial_shape: Sequence[int],
        batch_size: int = 1,
        widths: Sequence[int] = (16, 32, 64, 64),
    ) -> None:
        super().__init__(channels, spatial_shape, batch_size, widths)
        self.up1, self.up2, self.up3, self.up4 = (
            Up(width, above, stage)
            for stage, width, above in zip((1, 2, 3, 4), widths, (widths[0], *widths))
        )

    def construct(self, features: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        x1, x2, x3, x4 = self.encode(features, indices)
        out = self.up1(x1, self.up2(x2, self.up3(x3, self.up4(x4, x4))))
        return out["features"], out["indices"]
