"""Every operator's spec. A module here is found by itself, and may hold several."""

from __future__ import annotations

import importlib
import pkgutil

from ms_ops.schema import OpSpec

SPECS: dict[str, OpSpec] = {
    spec.name: spec
    for module in pkgutil.iter_modules(__path__)
    for spec in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(spec, OpSpec)
}
