"""`python -m ms_ops`: the demo, the operator check and the report on this installation."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from ms_ops.cli import check, demo, info


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m ms_ops", description="3D-perception operators.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in {"demo": demo, "check": check, "info": info}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    try:
        return options.run(options)
    except (OSError, ValueError, RuntimeError) as error:
        print(f"ms_ops {options.command}: {error}", file=sys.stderr)
        return 2
