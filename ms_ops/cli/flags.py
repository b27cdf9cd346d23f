"""The flags that the demo shares with the examples."""

from __future__ import annotations

import argparse
import importlib.util
from pathlib import Path

from ms_ops.cli.files import BOX_SUFFIXES, SCAN_SUFFIXES


def add_scan(parser: argparse.ArgumentParser, purpose: str, required: bool = False) -> None:
    about = f"{purpose} ({' '.join(SCAN_SUFFIXES)})"
    parser.add_argument("--points", type=Path, metavar="FILE", required=required, help=about)
    parser.add_argument("--columns", type=int, metavar="N", help="values per point in a .bin file")


def add_boxes(parser: argparse.ArgumentParser, purpose: str) -> None:
    about = f"{purpose}: x, y, z_bottom, dx, dy, dz, yaw, ... ({' '.join(BOX_SUFFIXES)})"
    parser.add_argument("--boxes", type=Path, metavar="FILE", help=about)


def check_plot(path: Path | None) -> None:
    """Refuses, before any work, a picture that could not be drawn after it."""
    if path and importlib.util.find_spec("matplotlib") is None:
        raise ValueError('--plot needs matplotlib: pip install ".[plot]" in the checkout')
