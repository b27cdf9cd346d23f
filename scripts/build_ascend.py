"""Builds the kernels of aicore/ with CANN, and installs them for the `ascend` backend."""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import types
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENDOR = "ms_ops"

# This checkout's modules, without the package's `__init__`: that needs MindSpore, and they do not.
sys.modules["ms_ops"] = types.ModuleType("ms_ops")
sys.modules["ms_ops"].__path__ = [str(ROOT / "ms_ops")]
from ms_ops.backends.npu import assembly  # noqa: E402
from ms_ops.chips import CHIPS  # noqa: E402


class BuildError(Exception):
    """What stops the build, in one line."""


def assemble(project: Path, socs: Sequence[str]) -> None:
    for side in (project / "op_host", project / "op_kernel"):
        for stale in side.glob("ms_ops_*"):
            stale.unlink()
    # An older CANN refuses a definition that names a chip it does not know.
    named = [soc for soc, chip in CHIPS.items() if soc in socs or not chip.needs_cann_9]
    assembly.write(assembly.flatten(assembly.folders(), socs=named), project)


def find_cann(given: Path | None) -> Path:
    cann = given or Path(os.environ.get("ASCEND_HOME_PATH") or "/usr/local/Ascend/cann")
    if not (cann / "tools").is_dir():
        raise BuildError(
            f"CANN was not found in {cann}; source its set_env.sh, or pass --cann "
            "(--assemble-only DIR works without it)"
        )
    return cann.resolve()


def find_custom_compiler() -> Path:
    mindspore = importlib.util.find_spec("mindspore")
    if mindspore is None or mindspore.origin is None:
        raise BuildError("MindSpore is not installed, and its custom_compiler drives the build")
    return Path(mindspore.origin).parent / "lib" / "plugin" / "ascend" / "custom_compiler"


def build(socs: list[str], cann: Path, install: Path) -> None:
    if not re.fullmatch(r"[\w/.-]+", str(install), re.ASCII):
        raise BuildError(f"CANN takes only letters, digits and _/.- in a path, got {install}")
    compiler = find_custom_compiler()
    install.mkdir(parents=True, exist_ok=True)
    # custom_compiler builds inside its own folder, so it gets a copy. A failed build is kept.
    scratch = Path(tempfile.mkdtemp(prefix="build-", dir=install))
    shutil.copytree(compiler, scratch, dirs_exist_ok=True)
    assemble(scratch, socs)
    command = [
        *(sys.executable, "setup.py", "-o", str(scratch / "op_host")),
        *("-k", str(scratch / "op_kernel"), "--soc_version", ";".join(socs)),
        *("--ascend_cann_package_path", str(cann), "--vendor_name", VENDOR),
        *("--install_path", str(install)),
    ]
    print(f"Building for {', '.join(socs)}; the log is {scratch / 'build.log'}", file=sys.stderr)
    if subprocess.run(command, cwd=scratch, stdout=sys.stderr).returncode != 0:
        raise BuildError(f"the build failed; its sources and logs are in {scratch}")
    shutil.rmtree(scratch)

    vendor = install / "vendors" / VENDOR
    print("Before starting Python:", file=sys.stderr)
    for name, path in (("ASCEND_CUSTOM_OPP_PATH", ""), ("LD_LIBRARY_PATH", "op_api/lib")):
        print(f"export {name}={shlex.quote(str(vendor / path))}${{{name}:+:${name}}}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soc", nargs="+", choices=list(CHIPS), help="the chips to build for")
    parser.add_argument(
        "--assemble-only",
        type=Path,
        metavar="DIR",
        help="only write DIR/op_host and DIR/op_kernel, which needs no CANN",
    )
    parser.add_argument("--cann", type=Path, help="where CANN is (default: $ASCEND_HOME_PATH)")
    parser.add_argument(
        "--install",
        type=Path,
        default=ROOT / "build" / "ascend",
        metavar="DIR",
        help="where the built operators go (default: build/ascend)",
    )
    args = parser.parse_args()
    if not args.soc and not args.assemble_only:
        parser.error("give --soc, --assemble-only or both")
    try:
        if args.assemble_only:
            assemble(args.assemble_only, args.soc or list(CHIPS))
        else:
            build(args.soc, find_cann(args.cann), args.install.resolve())
    except (BuildError, OSError) as error:
        sys.exit(f"build_ascend: {error}")


if __name__ == "__main__":
    main()
