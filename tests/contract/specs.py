"""The probes' specs and functions."""

from ms_ops.dispatch import call
from ms_ops.schema import MEASURE, Counts, Floats, OpSpec, Output, Signature


def _describe_select(ranks, threshold):
    return Signature(
        "probe_select",
        {"values": Floats("N C")},
        {
            "count": Output("1", "int32", saved=True),
            "rows": Output("N C", "values", counted_by="count"),
            "sources": Output("N", "int32", counted_by="count", saved=True),
        },
        {"threshold": float(threshold)},
    )


def probe_select(values, threshold):
    """The rows whose first value is above the threshold: counted rows, and a saved map."""
    return call("probe_select", (values,), (threshold,))[1]


def _describe_measure(ranks):
    return Signature(
        "probe_measure",
        {"values": Floats("N Width"), "bias": Floats("N"), "scale": Floats("Width")},
        {
            "scaled": Output("N Width", "values"),
            "length": Output("N", MEASURE, saved=True),
            "width": Output("1", "float32", constant=True),
        },
        {"use_scale": int(ranks[2] is not None)},
    )


def probe_measure(values, bias, scale=None):
    """`values * scale`, each row's length with its bias, and the width.

    It has an optional input, two differentiable outputs, one of them a saved `MEASURE`, and results
    that are not zero where `Width` is empty.
    """
    return call("probe_measure", (values, bias, scale), ())


_MANY = tuple(f"x{i}" for i in range(9))


def _describe_many(ranks, factors):
    return Signature(
        "probe_many",
        dict.fromkeys(_MANY, Floats("N")),
        {f"y{j}": Output("N", "x0") for j in range(5)},
        {"factors": tuple(map(float, factors))},
    )


def probe_many(x0, x1, x2, x3, x4, x5, x6, x7, x8, factors):
    """`y[j] = factors[j] * x[j] * x[j + 4]`: nine tensors in, five out, and a list of floats."""
    return call("probe_many", (x0, x1, x2, x3, x4, x5, x6, x7, x8), (factors,))


def _describe_ragged(ranks, starts):
    return Signature(
        "probe_ragged",
        {"base": Floats("H*C"), "values": Floats("N H C"), "counts": Counts("B", sums_to="N")},
        {"sums": Output("B H*C", "values")},
        {"starts": starts},
    )


def probe_ragged(base, values, counts, starts):
    """Each scan's sum, plus `base` and `starts[b % len(starts)]`: counts, products, integers."""
    return call("probe_ragged", (base, values, counts), (starts,))


PROBES = {
    spec.name: spec
    for spec in [
        OpSpec(
            "probe_select", ("values",), _describe_select, forms=[((2,), 0)], gradients=("values",)
        ),
        OpSpec(
            "probe_measure",
            ("values", "bias", "scale"),
            _describe_measure,
            forms=[((2, 1, 1),), ((2, 1, None),)],
            gradients=("values", "bias", "scale"),
            optional=("scale",),
        ),
        OpSpec("probe_many", _MANY, _describe_many, forms=[((1,) * 9, [1] * 5)], gradients=_MANY),
        OpSpec(
            "probe_ragged",
            ("base", "values", "counts"),
            _describe_ragged,
            forms=[((1, 3, 1), (0,))],
            gradients=("values",),
        ),
    ]
}
