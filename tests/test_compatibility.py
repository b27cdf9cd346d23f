"""What releases have promised, held in released.json.

Programs rely on the public names and signatures. MindIR files store a primitive's symbol and
attributes, which name a kernel and its own attributes. Nothing may be changed or removed. Entries,
optional attributes and keywords with defaults may be added, and are then recorded with
`python -m tests.test_compatibility`.
"""

import ast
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
    for module in (ms_ops, ms_ops.nn, ms_ops.sparse, ms_ops.emulator):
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


def arguments_of(text):
    """Those that can be given by position, in order, and the keywords; each with its default."""
    parsed = ast.parse(f"def function{text or '()'}: pass").body[0].args
    names = [argument.arg for argument in parsed.posonlyargs + parsed.args]
    defaults = [None] * (len(names) - len(parsed.defaults)) + list(
        map(ast.unparse, parsed.defaults)
    )
    keywords = zip(parsed.kwonlyargs, parsed.kw_defaults)
    return list(zip(names, defaults)), {
        k.arg: value and ast.unparse(value) for k, value in keywords
    }


def keeps_calls_working(released, current):
    (old_order, old_keywords), (order, keywords) = arguments_of(released), arguments_of(current)
    rest = {**dict(order[len(old_order) :]), **keywords}
    added = [default for name, default in rest.items() if name not in old_keywords]
    kept = order[: len(old_order)] == old_order and old_keywords.items() <= rest.items()
    return kept and None not in added


def keeps_files_opening(released, current):
    """That a kernel runs without what was added is for tests/formats to show."""
    attrs = released["ms_ops_attrs"].split()
    earlier = {**current, "ms_ops_attrs": " ".join(current["ms_ops_attrs"].split()[: len(attrs)])}
    return released.items() <= earlier.items()


PROMISES = {
    "public": (public_surface, keeps_calls_working),
    "stored": (stored_forms, keeps_files_opening),
}


def broken(promise, released, current):
    keeps = PROMISES[promise][1]
    return [key for key in released if key not in current or not keeps(released[key], current[key])]


@pytest.mark.parametrize("promise", PROMISES)
def test_what_was_released_still_holds_and_all_is_recorded(promise):
    released, current = json.loads(RELEASED_FILE.read_text())[promise], PROMISES[promise][0]()
    assert broken(promise, released, current) == []
    assert current == released, "record the additions with `python -m tests.test_compatibility`"


@pytest.mark.parametrize(
    ("current", "kept"),
    [
        ("(a, b=1, *, c=2, d=3)", True),
        ("(a, b=1, d=3, *, c=2)", True),
        ("(a, b=1, c=2)", True),
        ("(a, b=1, *, c=2, d)", False),
        ("(a, d=3, b=1, *, c=2)", False),
        ("(a, b=0, *, c=2)", False),
        ("(x, b=1, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, b=1)", False),
    ],
)
def test_only_an_argument_with_a_default_may_be_added(current, kept):
    assert keeps_calls_working("(a, b=1, *, c=2)", current) == kept


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"ms_ops_new": "x"}, True),
        ({"ms_ops_attrs": "k=7 new=0"}, True),
        ({"ms_ops_attrs": "count=7"}, False),
        ({"symbol": "Other"}, False),
    ],
)
def test_only_an_attribute_may_be_added_to_a_stored_form(change, kept):
    released = {"symbol": "Kernel", "ms_ops_attrs": "k=7"}
    assert keeps_files_opening(released, {**released, **change}) == kept


def test_the_library_exports_every_released_symbol():
    for form in json.loads(RELEASED_FILE.read_text())["stored"].values():
        library, symbol = form["symbol"].split(":")
        exports = ctypes.CDLL(str(aot.BINDING.with_name(library)))
        assert all(hasattr(exports, symbol + end) for end in ("", "InferShape", "InferType"))


if __name__ == "__main__":
    released = json.loads(RELEASED_FILE.read_text())
    now = {promise: find() for promise, (find, _) in PROMISES.items()}
    if faults := [key for each in PROMISES for key in broken(each, released[each], now[each])]:
        raise SystemExit(f"these break what was released: {', '.join(faults)}")
    RELEASED_FILE.write_text(json.dumps(now, indent=1, sort_keys=True) + "\n")
