"""Run the operators' samples, forward and backward, on one backend against another."""

from __future__ import annotations

import argparse
import json
import math
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

import ms_ops
from ms_ops import samples, selection
from ms_ops.backends.base import Backend
from ms_ops.backends.npu.backend import NpuBackend
from ms_ops.cli.table import print_table
from ms_ops.schema import FLOATS, OpSpec, Sample
from ms_ops.specs import SPECS

_OTHER_NAMES = {"grouping_operation": "group_points", "points_in_boxes_cpu": "points_in_boxes_all"}
_GROWTH = 3


@dataclass
class Row:
    operator: str
    dtype: str
    cases: int = 0
    worst_error: float | None = None
    verdict: str = "passed"
    """Or "failed", "unsupported" (no such type or kernel) or "unverified" (no other code)."""
    failure: str | None = None
    inputs: str | None = None
    replay: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("operators", nargs="*", metavar="OP", help="default: all")
    add(
        "--backend",
        metavar="NAME",
        help=f"{', '.join(selection.BACKENDS)}; default: the current one",
    )
    add("--soc", help=f"the emulator's chip: {', '.join(selection.SOCS)}")
    add("--dtype", choices=FLOATS, help="default: all")
    add("--mode", choices=("pynative", "graph"), default="pynative")
    add("--seed", type=int, default=0, metavar="N")
    add("--sample", metavar="NAME", help="run only this sample, as a replay does")
    add("--json", action="store_true", help="print only one JSON object")


def run(options: argparse.Namespace) -> int:
    specs = _choose_specs(options.operators)
    if options.seed < 0:
        raise ValueError(f"--seed must not be negative, got {options.seed}")
    backend = _choose_backend(options.backend, options.soc)
    if not options.operators:
        specs = [spec for spec in specs if not (spec.host_only and backend.lacks(spec))]
    has_cpu = backend.name != "cpu" and selection.backend_class("cpu").why_unavailable() is None
    reference = selection.named_backend("cpu" if has_cpu else "python")
    large = has_cpu and backend.soc is not None
    known = [(spec, [*spec.samples, *(spec.large_samples if large else ())]) for spec in specs]
    names = {sample.name: None for _, each in known for sample in each}
    if options.sample is not None and options.sample not in names:
        raise ValueError(f"unknown sample {options.sample!r}; choose from {', '.join(names)}")

    jobs = [
        (spec, chosen, dtype)
        for spec, each in known
        if (chosen := [sample for sample in each if options.sample in (None, sample.name)])
        for dtype in ([options.dtype] if options.dtype else FLOATS)
    ]
    rows: list[Row] = []
    for spec, chosen, dtype in jobs:
        if not options.json:
            _show_progress(f"[{len(rows) + 1}/{len(jobs)}] {spec.name} {dtype}")
        rows.append(_check(spec, chosen, dtype, backend, reference, options))
    verdicts = [row.verdict for row in rows]
    ok = "passed" in verdicts and "failed" not in verdicts
    if options.json:
        setting = {"backend": backend.name, "soc": backend.soc, "reference": reference.name}
        results = [asdict(row) for row in rows]
        print(
            json.dumps(
                {
                    **setting,
                    "mode": options.mode,
                    "seed": options.seed,
                    "ok": ok,
                    "results": results,
                }
            )
        )
    else:
        _show_progress("")
        _report(
            rows,
            f"{backend.name}{f' ({backend.soc})' if backend.soc else ''} against {reference.name}",
        )
    return 0 if ok else 1


def _choose_specs(names: list[str]) -> list[OpSpec]:
    for name in names:
        if name not in SPECS and name not in _OTHER_NAMES:
            raise ValueError(f"unknown operator {name!r}; choose from {', '.join(sorted(SPECS))}")
    chosen = [_OTHER_NAMES.get(name, name) for name in names or sorted(SPECS)]
    chosen += [spec.name for spec in SPECS.values() if spec.called_as in names]
    return [SPECS[name] for name in dict.fromkeys(chosen)]


def _choose_backend(name: str | None, soc: str | None) -> Backend:
    try:
        return selection.named_backend(name or ms_ops.get_backend(), soc)
    except RuntimeError as error:
        usable = [n for n in selection.BACKENDS if not selection.backend_class(n).why_unavailable()]
        raise RuntimeError(f"{error}. Available here: {', '.join(usable)}") from None


def _check(
    spec: OpSpec,
    chosen: list[Sample],
    dtype: str,
    backend: Backend,
    reference: Backend,
    options: argparse.Namespace,
) -> Row:
    row = Row(spec.name, dtype)
    chosen = [sample for sample in chosen if not _is_refused(spec, sample, backend)]
    if dtype in backend.missing_dtypes or backend.lacks(spec) or not chosen:
        row.verdict = "unsupported"
        return row
    if _run_the_same_code(spec, backend, reference):
        row.verdict = "unverified"
        return row
    for sample, size, args in _cases(spec, chosen, dtype, options.seed):
        worst, failure, grad = _compare(spec, args, backend, reference, options)
        row.cases += 1
        if math.isfinite(worst):
            row.worst_error = max(row.worst_error or 0.0, worst)
        if failure is not None and row.failure is None:
            row.verdict, row.failure = "failed", f"sample {sample.name}{size}: {failure}"
            row.inputs = _save(
                f"ms_ops_check_{spec.name}_{sample.name}_{dtype}.npz", {**args, "grad": grad}
            )
            row.replay = shlex.join(
                ["python", "-m", "ms_ops", "check", spec.name, "--backend", backend.name]
                + (["--soc", backend.soc] if backend.soc else [])
                + [
                    "--dtype",
                    dtype,
                    "--mode",
                    options.mode,
                    "--seed",
                    str(options.seed),
                    "--sample",
                    sample.name,
                ]
            )
    # `hybrid` turns to interpreting when a compilation fails, which these samples may have shown.
    if row.verdict == "passed" and _run_the_same_code(spec, backend, reference):
        row.verdict = "unverified"
    return row


def _is_refused(spec: OpSpec, sample: Sample, backend: Backend) -> bool:
    """A chip that runs only some forms of an operator is checked on those."""
    if not isinstance(backend, NpuBackend) or not any(map(backend.refuses, spec.signatures)):
        return False
    calls = samples.kernel_calls(samples.function_of(spec.name), samples.draw(sample, "float32"))
    return any(backend.refuses(call.signature) for call, _ in calls)


def _cases(
    spec: OpSpec, chosen: list[Sample], dtype: str, seed: int
) -> Iterator[tuple[Sample, str, dict[str, Any]]]:
    """Each sample, with a remark on its size and its arguments.

    A device's runtime keeps state from a kernel's first launch. So the first sample of each form
    that holds any data, and each large one, is followed by a larger call, and then by one of its
    own size with other values.
    """
    forms = set()
    for sample in chosen:
        args = samples.draw(sample, dtype, seed)
        yield sample, "", args
        call, _ = samples.kernel_calls(samples.function_of(spec.name), args)[0]
        form = (call.signature.kernel, *call.signature.inputs.values())
        first = form not in forms or sample in spec.large_samples
        if first and all(map(math.prod, call.shapes + call.out_shapes)):
            forms.add(form)
            yield sample, ", enlarged", samples.enlarged(args, call, _GROWTH)
            yield sample, ", small again", samples.draw(sample, dtype, seed + 1)


def _run_the_same_code(spec: OpSpec, backend: Backend, reference: Backend) -> bool:
    return backend.interprets(spec) and reference.interprets(spec)


def _compare(
    spec: OpSpec,
    args: dict[str, Any],
    backend: Backend,
    reference: Backend,
    options: argparse.Namespace,
) -> tuple[float, str | None, np.ndarray | None]:
    """The worst error, the first failure, and the upstream gradient that was used."""
    function = samples.function_of(spec.name)
    with selection.using(reference):
        wanted = samples.run(function, args, "arrays")
        labels = [f"output {position}" for position in range(len(wanted))]
        grad = (
            samples.draw_grad(wanted[0], options.seed) if samples.has_gradient(spec, args) else None
        )
        if grad is not None:
            wanted += samples.run(function, args, "arrays", grad, spec.gradients)
            labels += [f"gradient to {name}" for name in spec.gradients]
    try:
        with selection.using(backend):
            got = samples.run(function, args, options.mode)
            if grad is not None:
                got += samples.run(function, args, options.mode, grad, spec.gradients)
    except Exception as error:  # Whatever a backend raises is a verdict on it, not on the check.
        return math.inf, f"raised {type(error).__name__}: {str(error).strip()}", grad
    worst, failures = 0.0, []
    for label, actual, expected in zip(labels, got, wanted):
        difference = samples.compare(actual, expected, spec.tolerance)
        worst = max(worst, difference.worst)
        if actual.dtype.name != expected.dtype.name:
            failures.append(f"{label}: type is {actual.dtype.name}, expected {expected.dtype.name}")
        elif difference.failure is not None:
            failures.append(f"{label}: {difference.failure}")
    return worst, next(iter(failures), None), grad


def _save(path: str, args: dict[str, Any]) -> str:
    """NumPy cannot store bfloat16, so that is saved as float32, which holds it exactly."""
    arrays = {name: np.asarray(value) for name, value in args.items() if value is not None}
    try:
        np.savez(
            path,
            **{
                name: a.astype(np.float32) if a.dtype.name == "bfloat16" else a
                for name, a in arrays.items()
            },
        )
    except OSError as error:
        return f"not saved: {error}"
    return path


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr)


def _report(rows: list[Row], title: str) -> None:
    print_table(
        ["operator", "type", "cases", "worst error", "verdict"],
        [
            [
                r.operator,
                r.dtype,
                r.cases,
                "-" if r.worst_error is None else f"{r.worst_error:.1e}",
                r.verdict,
            ]
            for r in rows
        ],
    )
    for row in rows:
        if row.failure is not None:
            print(
                f"\n{row.operator} {row.dtype}, {row.failure}\n"
                f"  inputs: {row.inputs}\n  replay: {row.replay}"
            )
    verdicts = [row.verdict for row in rows]
    tally = ", ".join(
        f"{verdicts.count(v)} {v}" for v in ("passed", "failed", "unsupported", "unverified")
    )
    print(f"\n{title}: {tally}")
