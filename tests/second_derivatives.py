"""Takes an operator's second derivatives, and finds the same from its oracle.

Both differentiate one number: the sum of the operator's gradients, each times a direction.
"""

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from ms_ops import samples
from ms_ops.tensors import execution_mode
from tests.oracles.result_types import result_types
from tests.support import expected


def _wide(tensor):
    return tensor.astype(ms.float32) if tensor.dtype == ms.bfloat16 else tensor


class _Arriving(nn.Cell):
    """Makes `grad` the gradient of `output`. A product would, but where sizes are unknown
    MindSpore has no second derivative of one."""

    def construct(self, output, grad):
        return output

    def bprop(self, output, grad, out, dout):
        return grad, ops.ZerosLike()(dout)


class _Output(nn.Cell):
    """It takes the operator's tensors, and then `grad`."""

    def __init__(self, function, names, rest, eager):
        super().__init__()
        self.function, self.names, self.rest = function, names, rest
        self.eager, self.arriving = eager, _Arriving()

    def construct(self, *tensors):
        named = {self.names[i]: tensors[i] for i in range(len(self.names))}
        result = self.function(**named, **self.rest)
        first = result[0] if isinstance(result, tuple) else result
        if self.eager:
            return _wide(first) * _wide(tensors[-1])
        return self.arriving(first, tensors[-1])


class _Gradients(nn.Cell):
    def __init__(self, network, positions):
        super().__init__()
        self.gradients, self.positions = ops.GradOperation(get_all=True)(network), positions

    def construct(self, *tensors):
        gradients = self.gradients(*tensors)
        return tuple([gradients[position] for position in self.positions])


class _Along(nn.Cell):
    """It takes the tensors of `gradients`, and then a direction for each of its results."""

    def __init__(self, gradients):
        super().__init__()
        self.gradients, self.count = gradients, len(gradients.positions)

    def construct(self, *tensors):
        found, directions = self.gradients(*tensors[: -self.count]), tensors[-self.count :]
        return tuple([_wide(found[i]) * _wide(directions[i]) for i in range(self.count)])


def draw(spec, args):
    """A `grad` for the call, and a direction for each tensor that has a gradient."""
    output = samples.cast(expected(spec.name, args)[0], result_types(spec.name, args)[0])
    names = samples.given(spec.gradients, args)
    directions = {name: samples.draw_grad(args[name], seed) for seed, name in enumerate(names, 1)}
    return samples.draw_grad(output), directions


def computed(spec, args, grad, directions, mode="pynative"):
    """The derivatives by each tensor that has a gradient, and last by `grad`."""
    arrays = {name: value for name, value in args.items() if isinstance(value, np.ndarray)}
    names, rest = list(arrays), {name: value for name, value in args.items() if name not in arrays}
    output = _Output(samples.function_of(spec.name), names, rest, mode == "pynative")
    along = _Along(_Gradients(output, tuple(map(names.index, directions))))
    positions = map(names.index, samples.given(spec.gradients, args))
    network = _Gradients(along, (*positions, len(names)))
    tensors = [samples.to_tensor(each) for each in (*arrays.values(), grad, *directions.values())]
    with execution_mode(ms.PYNATIVE_MODE if mode == "pynative" else ms.GRAPH_MODE):
        if mode == "dynamic":
            network.set_inputs(*(Tensor(shape=[None] * t.ndim, dtype=t.dtype) for t in tensors))
        return [tensor.asnumpy() for tensor in network(*tensors)]


def finite_differences(spec, args, grad, directions, step=1e-7):
    """Derivatives commute, so these are how the gradients and the output move along the
    directions."""

    def moved(by):
        there = dict(args)
        for name, direction in directions.items():
            there[name] = samples.widen(args[name]) + by * samples.widen(direction)
        return [*expected(spec.name, there, grad), expected(spec.name, there)[0]]

    return [(above - below) / (2 * step) for above, below in zip(moved(step), moved(-step))]


def along(spec, args, grad, directions):
    """The number itself, from the oracle."""
    pairs = zip(expected(spec.name, args, grad), directions.values(), strict=True)
    return sum(np.sum(gradient * samples.widen(direction)) for gradient, direction in pairs)
