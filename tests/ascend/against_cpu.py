"""For sizes at which the oracles are slow. The `cpu` backend shares no code with `aicore/`."""

import ms_ops
from ms_ops import samples
from ms_ops.specs import SPECS
from tests.support import assert_close, on


def _results(name, args):
    spec, function = SPECS[name], samples.function_of(name)
    found = samples.run(function, args, "arrays")
    if samples.has_gradient(spec, args):
        found += samples.run(function, args, "arrays", samples.draw_grad(found[0]), spec.gradients)
    return found


def launches_like_cpu(soc, name, args):
    """The launches of a call and of its gradient, whose results must match those on `cpu`."""
    with on("cpu"):
        wanted = _results(name, args)
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        found = _results(name, args)
    assert_close(found, wanted, SPECS[name].tolerance)
    return launches
