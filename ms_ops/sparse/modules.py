"""The Cells that take sparse tensors, and a sequence of them."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping

from mindspore import Tensor, nn, ops

from ms_ops._mindspore.objects import EagerOn, PythonProperty, children
from ms_ops._mindspore.precision import never_rewritten, without_amp
from ms_ops.sparse.norm import SparseBatchNorm, normalised, rectified_sum
from ms_ops.sparse.tensor import Sparse, SparseConvTensor, check_sparse, replace_feature

# How a sequence runs a child.
_SPARSE, _ON_FEATURES, _NORM, _NORM_AND_RELU, _RELU = range(5)


@never_rewritten
class SparseModule(EagerOn):
    """A Cell that a `SparseSequential` gives the whole sparse tensor, and not just its features.

    Called from Python on a `SparseConvTensor`, it runs eagerly in either mode, and is not
    recomputed. Amp level O1 leaves it as it is.
    """

    eager_type = SparseConvTensor


class SparseSequential(SparseModule):
    """Runs its Cells in turn. They are named `0`, `1`, ..., by keyword, or by an ordered dict.

    A Cell that is no `SparseModule` gets the features, and is skipped when there are known to be no
    rows. `nn.BatchNorm1d` and `nn.ReLU` are not called: our kernel does their work in one pass,
    with the norm's parameters, mode and running statistics.

    >>> from mindspore import Tensor, nn
    >>> import ms_ops.sparse as spconv
    >>> block = spconv.SparseSequential(spconv.SubMConv2d(1, 8, 3), nn.BatchNorm1d(8), nn.ReLU())
    >>> [parameter.name for parameter in block.trainable_params()]
    ['0.weight', '0.bias', '1.gamma', '1.beta']
    >>> block(spconv.SparseConvTensor(Tensor([[1.0]]), Tensor([[0, 2, 3]]), (4, 4), 1))
    SparseConvTensor(features=(1, 8), spatial_shape=[4, 4], batch_size=1)
    """

    def __init__(self, *cells: nn.Cell | Mapping[str, nn.Cell], **named: nn.Cell) -> None:
        super().__init__()
        if len(cells) == 1 and isinstance(cells[0], Mapping):
            given = list(cells[0].items())
        else:
            given = [(str(position), cell) for position, cell in enumerate(cells)]
        for name, cell in (*given, *named.items()):
            self.add(cell, name)

    def add(self, module: nn.Cell, name: str | None = None) -> None:
        """Appends a Cell, which is named by its position unless it is given a name."""
        name = str(len(self)) if name is None else name
        if not isinstance(module, nn.Cell):
            raise TypeError(f"SparseSequential: {name} must be a Cell, got {type(module).__name__}")
        if name in children(self):
            raise ValueError(f"SparseSequential: it has a Cell named {name} already")
        self.insert_child_to_cell(name, module)
        module.update_parameters_name(f"{name}.")

    def __len__(self) -> int:
        return len(children(self))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[nn.Cell]:
        return iter(children(self).values())

    def __getitem__(self, position: int) -> nn.Cell:
        return list(children(self).values())[operator.index(position)]

    @PythonProperty
    def steps(self) -> tuple[tuple[int, nn.Cell], ...]:
        """Found at each call, since amp and users replace a Cell's children."""
        found: list[tuple[int, nn.Cell]] = []
        for child in children(self).values():
            cell = without_amp(child)
            if type(cell) in (nn.BatchNorm1d, SparseBatchNorm):
                found.append((_NORM_AND_RELU if getattr(cell, "relu", False) else _NORM, cell))
            elif type(cell) is nn.ReLU and found and found[-1][0] == _NORM:
                found[-1] = (_NORM_AND_RELU, found[-1][1])
            elif type(cell) is nn.ReLU:
                found.append((_RELU, cell))
            else:
                found.append((_SPARSE if isinstance(cell, SparseModule) else _ON_FEATURES, child))
        return tuple(found)

    def construct(self, x: Sparse | Tensor) -> Sparse | Tensor:
        for way, cell in self.steps:
            x = _step(way, cell, x)
        return x


def _step(way: int, cell: nn.Cell, x: Sparse | Tensor) -> Sparse | Tensor:
    """A `SparseModule` may give a dense Tensor, which the Cells after it then get as it is."""
    if way == _SPARSE:
        return cell(x)
    if isinstance(x, Tensor):
        y = cell(x)
        return ops.relu(y) if way == _NORM_AND_RELU else y
    check_sparse("SparseSequential", x)
    features = x["features"]
    if way == _RELU:
        return replace_feature(x, rectified_sum(features, None, True))
    if way != _ON_FEATURES:
        return replace_feature(x, normalised(cell, features, None, way == _NORM_AND_RELU))
    if ops.isconstant(features.shape[0]) and features.shape[0] == 0:
        return x
    return replace_feature(x, cell(features))
