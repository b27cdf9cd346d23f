"""The probes' fallbacks."""

import numpy as np

from ms_ops.backends.hybrid._dsl import interpreted


@interpreted
def probe_select(values, threshold):
    sources = np.flatnonzero(values[:, 0] > threshold)
    return np.array([len(sources)]), values[sources], sources


@interpreted
def probe_select_grad(values, counts, sources, grad, threshold):
    (count,) = counts
    grad_values = np.zeros_like(values)
    grad_values[sources[:count]] = grad[:count]
    return grad_values


@interpreted
def probe_measure(values, bias, scale, use_scale):
    length = np.sqrt(bias * bias + (values * values).sum(1))
    return values if scale is None else values * scale, length, np.array([values.shape[1]])


@interpreted
def probe_measure_grad(values, bias, scale, length, grad_scaled, grad_length, use_scale):
    slope = grad_length / length
    grad_values = grad_scaled * (1 if scale is None else scale) + values * slope[:, None]
    return grad_values, bias * slope, None if scale is None else (grad_scaled * values).sum(0)


@interpreted
def probe_many(*arguments):
    *x, factors = arguments
    return [factors[j] * x[j] * x[j + 4] for j in range(5)]


@interpreted
def probe_many_grad(*arguments):
    x, grads, factors = arguments[:9], arguments[9:14], arguments[14]
    found = np.zeros((9, len(x[0])))
    for j in range(5):
        found[j] += factors[j] * grads[j] * x[j + 4]
        found[j + 4] += factors[j] * grads[j] * x[j]
    return found


@interpreted
def probe_ragged(base, values, counts, starts):
    sums = np.resize(starts, len(counts))[:, None] + base
    np.add.at(
        sums, np.repeat(np.arange(len(counts)), counts), values.reshape(len(values), len(base))
    )
    return sums


@interpreted
def probe_ragged_grad(base, values, counts, grad, starts):
    return np.repeat(grad, counts, axis=0)
