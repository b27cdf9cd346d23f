"""Reference answers in NumPy and shapely, which share no code with ms_ops.

An oracle has its operator's name and arguments, and is given floats as float64. One that needs the
precision under test (to rank distances as float32 does) also takes `real`, a NumPy type.
`<name>_grad(grad, **arguments)` returns the gradients in the order of the spec's `gradients`.
"""

import importlib
import pkgutil


def find(name):
    for module in pkgutil.iter_modules(__path__):
        found = getattr(importlib.import_module(f"{__name__}.{module.name}"), name, None)
        if callable(found):
            return found
    raise LookupError(f"no oracle for {name}")
