"""Builds the kernels of aicore/ with CANN, and installs them for the `ascend` backend."""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOCS = ("ascend910b", "ascend910_93", "ascend310p", "ascend950")
VENDOR = "ms_ops"


class BuildError(Exception):
    """What stops the build, in one line."""


def assemble(project: Path, socs: Sequence[str] = SOCS) -> None:
    # Run by its path: importing the package would need MindSpore, which assembling does not.
    assembly = runpy.run_path(str(ROOT / "ms_ops" / "backends" / "npu" / "assembly.py"))
    for side in (project / "op_host", project / "op_kernel"):
        for stale in side.glob("ms_ops_*"):
            stale.unlink()
    files = assembly["flatten"](assembly["folders"]())
    if "ascend950" not in socs:
        header = "op_host/ms_ops_common_host.h"
        files[header] = f"#define MS_OPS_WITHOUT_950\n{files[header]}"
    assembly["write"](files, project)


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
    parser.add_argument("--soc", nargs="+", choices=SOCS, help="the chips to build for")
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
            assemble(args.assemble_only, args.soc or SOCS)
        else:
            build(args.soc, find_cann(args.cann), args.install.resolve())
    except (BuildError, OSError) as error:
        sys.exit(f"build_ascend: {error}")


if __name__ == "__main__":
    main()
