"""Compiles C++ into a cache that is keyed by content and shared by threads and processes.

A power cut can leave any file in it empty or cut short, so each is checked before it is used.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ms_ops.emulator.errors import EmulatorError

_QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_COMMON_FLAGS = ("-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-pipe")


def digest(*parts: str) -> str:
    """A short name for some content."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def cache_root() -> Path:
    """Where everything that the emulator compiles is kept."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return Path(os.environ.get("MS_OPS_CACHE_DIR") or user_cache / "ms_ops").absolute() / "emulator"


def compiler_command() -> list[str]:
    """The compiler that CXX names, or else the system's."""
    command = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if shutil.which(command[0]) is None:
        raise EmulatorError(
            f"the emulator needs a C++17 compiler, and {command[0]!r} was not found; "
            "install g++ or set CXX"
        )
    return command


def compiler_identity() -> str:
    """Changes when the compiler does."""
    command = compiler_command()
    program = Path(shutil.which(command[0]) or "").resolve()
    return digest(*command, str(program), str(program.stat().st_size), platform.machine())


def read_sources(files: Iterable[Path]) -> str:
    """The text of `files` and of all that they include from beside them."""
    texts: dict[Path, str] = {}
    pending = list(files)
    while pending:
        path = pending.pop().resolve()
        if path not in texts and path.is_file():
            texts[path] = path.read_text(encoding="utf-8", errors="replace")
            pending += [path.parent / name for name in _QUOTED_INCLUDE.findall(texts[path])]
    return "\0".join(texts.values())


def build(
    target: Path, source: str, flags: Sequence[str], *, cwd: Path, link: Sequence[Path] = ()
) -> Path:
    """Compiles the text `source` to `target`, unless it is there. Its name must fix its content.

    A target ending in `.so` is a shared library, which finds those in `link` beside itself.
    """
    if _is_whole(target):
        return target
    with _locked(target):
        if _is_whole(target):
            return target
        partial = target.with_suffix(".partial")
        with _writing():
            partial.touch()  # Or else a read-only folder would look like an error in the source.
        command = [*compiler_command(), *_COMMON_FLAGS, *flags, "-o", str(partial), "-xc++", "-"]
        if target.suffix == ".so":
            command += ["-xnone", *map(str, link), "-shared", "-Wl,-z,defs", "-Wl,-rpath,$ORIGIN"]
            command += [f"-Wl,-soname,{target.name}"]
        else:
            command += ["-c"]
        result = subprocess.run(
            command, input=source, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace"
        )
        if result.returncode != 0:
            raise EmulatorError(
                f"{target.name.split('-')[0]} does not compile:\n{result.stderr[:8000]}"
            )
        with _writing():
            partial.replace(target)
            _checksum_file(target).write_bytes(_checksum(target.read_bytes()))
    return target


def store_sources(files: Mapping[str, str]) -> Path:
    """A folder in the cache that holds these texts, each under its relative path."""
    folder = cache_root() / "projects" / digest(repr(files))
    for name, text in files.items():
        path, content = folder / name, text.encode()
        if _read(path) != content:
            with _locked(folder), _writing():
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = folder.with_suffix(".partial")
                partial.write_bytes(content)
                partial.replace(path)
    return folder


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _checksum_file(target: Path) -> Path:
    return target.with_name(f"{target.name}.sha256")


def _is_whole(target: Path) -> bool:
    """Loading is no test of this: a library that is cut short can load and then crash."""
    content = _read(target)
    return content is not None and _read(_checksum_file(target)) == _checksum(content)


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    """Keeps other threads and processes from writing `target` meanwhile."""
    with _writing():
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = target.with_suffix(".lock").open("w")
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EmulatorError(
            f"the emulator cannot write to its cache ({error}); "
            "set MS_OPS_CACHE_DIR to a folder that it can write to"
        ) from error
