"""Show the versions, the backends and what each operator supports."""

from __future__ import annotations

import argparse
import platform

import mindspore as ms
import numpy as np

import ms_ops
from ms_ops import selection
from ms_ops.backends import cpu
from ms_ops.backends.emulator import EmulatorBackend
from ms_ops.backends.hybrid import HybridBackend
from ms_ops.cli.table import print_table
from ms_ops.schema import ITEM_BYTES, OpSpec
from ms_ops.specs import SPECS

_AVAILABLE_BECAUSE = {
    "ascend": "MindSpore's device is Ascend and the kernels are installed",
    "cpu": "the native kernels are compiled",
    "hybrid": "it needs only MindSpore",
    "python": "it needs only MindSpore",
    "emulator": "a C++ compiler is here to build the kernels of aicore/",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(options: argparse.Namespace) -> int:
    print(
        f"ms_ops {ms_ops.__version__}, MindSpore {ms.__version__}, NumPy {np.__version__}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}\n"
    )
    reasons = {name: selection.backend_class(name).why_unavailable() for name in selection.BACKENDS}
    print_table(
        ["backend", "available", "why"],
        [
            [name, "no" if reason else "yes", reason or _AVAILABLE_BECAUSE[name]]
            for name, reason in reasons.items()
        ],
    )
    print(f"\nselected backend: {ms_ops.get_backend()}")
    if reasons["cpu"] is None:
        print(f"instruction set: {cpu.instruction_set()} (of {', '.join(cpu.instruction_sets())})")
    else:
        print("instruction set: none")
    print(f"threads: {ms_ops.get_num_threads()}\n")
    _print_operators()
    return 0


def _print_operators() -> None:
    hybrid, emulator = HybridBackend(), selection.backend_class("emulator")
    lacking = {soc: emulator(soc).missing_dtypes for soc in selection.SOCS}
    on_no_chip = [dtype for dtype in ITEM_BYTES if all(dtype in each for each in lacking.values())]
    print_table(
        ["operator", "types on cpu, hybrid, python", "types on ascend, emulator", "hybrid"],
        [
            [
                name,
                _types(spec, []),
                _types_on_chips(spec, on_no_chip),
                "interprets" if hybrid.interprets(spec) else "compiles",
            ]
            for name, spec in sorted(SPECS.items())
        ],
    )
    if reason := hybrid.why_interpreting():
        print(f"\nhybrid interprets because {reason}")
    for soc, dtypes in lacking.items():
        if further := [dtype for dtype in dtypes if dtype not in on_no_chip]:
            print(f"\n{soc} also lacks {', '.join(further)}")
        if unsupported := _unsupported(soc):
            print(f"\nunsupported on {soc}: {', '.join(unsupported)}")


def _types_on_chips(spec: OpSpec, missing: list[str]) -> str:
    if spec.host_only:
        return "not needed"
    return "none" if EmulatorBackend(None).lacks(spec) else _types(spec, missing)


def _unsupported(soc: str) -> list[str]:
    """The operators that have Ascend C kernels, but not for this chip."""
    chip, any_chip, found = EmulatorBackend(soc), EmulatorBackend(None), []
    for name, spec in sorted(SPECS.items()):
        served = sorted({each.kernel for each in spec.signatures if not chip.refuses(each)})
        if not any_chip.lacks(spec) and any(map(chip.refuses, spec.signatures)):
            found.append(f"{name} (except as {' and '.join(served)})" if served else name)
    return found


def _types(spec: OpSpec, missing: list[str]) -> str:
    """The types of the operator's first tensor."""
    dtypes = spec.signatures[0].inputs[spec.tensors[0]].dtypes
    if set(dtypes) == set(ITEM_BYTES):
        return "any of 1 to 8 bytes" + (f" but {', '.join(missing)}" if missing else "")
    return " ".join(dtype for dtype in dtypes if dtype not in missing)
