"""Whether MindSpore is going to store the graph that it is compiling, and in what form."""

from __future__ import annotations

import os
import sys
import traceback

import mindspore as ms

from ms_ops._mindspore.names import private


def export_format() -> str | None:
    """The file format, in lower case, if the graph is being compiled for `export`.

    Only the `phase` of the call that started the compilation tells. That call may be on another
    thread, since MindSpore infers the branches of an `if` on threads of its own.
    """
    code = private("compile").__code__
    for innermost in sys._current_frames().values():
        for frame, _ in traceback.walk_stack(innermost):
            if frame.f_code is code and frame.f_locals["phase"].startswith("export."):
                return frame.f_locals["phase"].split(".")[1]
    return None


def goes_to_compile_cache() -> bool:
    """Whether a later process may be given this graph, without any of our Python being asked.

    A graph that is compiled for export goes there too.
    """
    enabled = ms.get_context("enable_compile_cache")
    if enabled is None:
        enabled = os.environ.get("MS_COMPILER_CACHE_ENABLE") == "1"
    return bool(enabled)
