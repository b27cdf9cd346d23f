"""Runs a MindIR file on each of some .npz files, as a program that never imports ms_ops would.

Beside each it leaves the outputs as <name>.out.npz, or the error as <name>.error.
"""

import sys
from pathlib import Path

import mindspore as ms
import numpy as np

ms.set_context(mode=ms.GRAPH_MODE)
for inputs in map(Path, sys.argv[2:]):
    # A graph that has failed once cannot run again.
    network = ms.nn.GraphCell(ms.load(sys.argv[1]))
    try:
        outputs = [each.asnumpy() for each in network(*map(ms.Tensor, np.load(inputs).values()))]
    except (RuntimeError, TypeError, ValueError) as error:
        inputs.with_suffix(".error").write_text(str(error))
    else:
        np.savez(inputs.with_suffix(".out.npz"), *outputs)
assert "ms_ops" not in sys.modules
