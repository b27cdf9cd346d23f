"""For sizes at which the oracles are slow. The `cpu` backend shares no code with `aicore/`."""

import ms_ops
from ms_ops.specs import SPECS
from tests.support import assert_close, on, outputs_and_gradients


def launches_like_cpu(soc, name, args):
    """The launches of a call and of its gradient, whose results must match those on `cpu`."""
    with on("cpu"):
        wanted = outputs_and_gradients(name, args)
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        found = outputs_and_gradients(name, args)
    assert_close(found, wanted, SPECS[name].tolerance)
    return launches
