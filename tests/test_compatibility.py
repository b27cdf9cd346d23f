"""What releases have promised, held in released.json.

Programs rely on the public names and signatures. MindIR files store a primitive's symbol and
attributes, which name a kernel and its own attributes. Entries may be added, with
`python -m tests.test_compatibility`, but never changed or removed.
"""

import ctypes
import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import ms_ops
import ms_ops.emulator
from ms_ops import samples
from ms_ops.backends import aot
from ms_ops.cli import build_parser
from ms_ops.specs import SPECS

RELEASED_FILE = Path(__file__).with_name("released.json")


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


def public_surface():
    found = {}
    for module in (ms_ops, ms_ops.nn, ms_ops.emulator):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.ismodule(value) or isinstance(value, type) and issubclass(value, Exception):
                found[path] = ""
                continue
            found[path] = parameters(value.__init__ if isinstance(value, type) else value)
            if hasattr(value, "construct"):
                found[f"{path}.construct"] = parameters(value.construct)
    commands = build_parser()._subparsers._group_actions[0].choices
    for name, command in commands.items():
        found.update({f"{name} {flag}": "" for flag in command._option_string_actions})
    return found


def stored_forms():
    """What a MindIR file holds for each kernel call of each operator's first sample of it."""
    found = {}
    for name, spec in SPECS.items():
        for sample in spec.samples:
            args = samples.draw(sample, "float32")
            for call, arrays in samples.kernel_calls(samples.function_of(name), args):
                calls = [call]
                if call.signature.gradients and samples.has_gradient(spec, args):
                    grad = np.zeros(call.out_shapes[0], call.out_dtypes[0])
                    calls.append(samples.gradient_call(call, arrays, grad)[0])
                for each in calls:
                    found.setdefault(f"{name} {each.signature.kernel}", stored_form(each))
    return found


def stored_form(call):
    attrs = aot.primitive(call, None).attrs
    ours = {key: value for key, value in attrs.items() if key.startswith("ms_ops")}
    return {"symbol": attrs["func_name"].rpartition("/")[2], **ours}


CURRENT = {"public": public_surface, "stored": stored_forms}


@pytest.mark.parametrize("promise", CURRENT)
def test_what_was_released_is_unchanged_and_all_is_recorded(promise):
    assert CURRENT[promise]() == json.loads(RELEASED_FILE.read_text())[promise]


def test_the_library_exports_every_released_symbol():
    for form in json.loads(RELEASED_FILE.read_text())["stored"].values():
        library, symbol = form["symbol"].split(":")
        exports = ctypes.CDLL(str(aot.BINDING.with_name(library)))
        assert all(hasattr(exports, symbol + end) for end in ("", "InferShape", "InferType"))


if __name__ == "__main__":
    released = json.loads(RELEASED_FILE.read_text())
    merged = {promise: {**now(), **released[promise]} for promise, now in CURRENT.items()}
    RELEASED_FILE.write_text(json.dumps(merged, indent=1, sort_keys=True) + "\n")
