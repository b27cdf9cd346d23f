"""Loads a MindIR file that another installation exported."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import mindspore as ms
from google.protobuf.message import DecodeError

from ms_ops._mindspore.names import private
from ms_ops.backends import aot


def load_mindir(file: str | os.PathLike[str]) -> Any:
    """Loads a MindIR file as `mindspore.load` does, wherever `ms_ops` now lies.

    MindSpore stores the path of the exporting installation's library in the file. This gives our
    operators the installed library instead, whatever path the file names. Other operators stay as
    they are, and so does the file.

    Args:
        file: A `.mindir` file exported on the `cpu` backend, by this release or an earlier one.
            If its parameters were saved apart, their folder must lie beside it.

    Returns:
        The graph, for `mindspore.nn.GraphCell`.

    Raises:
        ValueError: If the file is damaged or encrypted, or was exported on `ascend` or `emulator`.
    """
    path = Path(file).resolve()
    model = private("ModelProto")()
    try:
        model.ParseFromString(path.read_bytes())
    except DecodeError:
        model.Clear()
    if not model.graph.output:
        raise ValueError(f"load_mindir: {path} is truncated, encrypted, or not a MindIR file")
    nodes = [node for graph in (model.graph, *model.functions) for node in graph.node]
    for holder in (*model.primitives, *nodes):
        attributes = {each.name: each for each in holder.attribute}
        if "ms_ops_kernel" in attributes:
            _use_installed_library(attributes, path)

    with tempfile.TemporaryDirectory() as folder:
        _bring_parameters(model, path, Path(folder))
        copy = Path(folder, path.with_suffix(".mindir").name)
        copy.write_bytes(model.SerializeToString())
        return ms.load(str(copy))


def _bring_parameters(model: Any, path: Path, folder: Path) -> None:
    """Those of over 1 GB are in files of their own, which MindSpore will not follow a link to."""
    copies: dict[str, str] = {}
    for parameter in model.graph.parameter:
        location = parameter.external_data.location
        if location and location not in copies:
            source = (path.parent / location).resolve()
            if not (source.is_file() and source.is_relative_to(path.parent)):
                raise FileNotFoundError(f"load_mindir: {path} needs {location} beside it")
            copies[location] = f"data_{len(copies)}"
            shutil.copyfile(source, folder / copies[location])
        if location:
            parameter.external_data.location = copies[location]


def _use_installed_library(attributes: dict[str, Any], path: Path) -> None:
    stored = attributes["func_name"].s
    symbol = stored.rpartition(b":")[2]
    # Both kinds name further libraries, which only the exporting machine has built.
    if attributes["ms_ops_library"].s or not re.fullmatch(rb"MsOpsKernel\w+", symbol):
        raise ValueError(
            f"load_mindir: {path} was exported on 'ascend' or 'emulator', and only a file from "
            "'cpu' can move; export it again from its checkpoint, or use mindspore.load where it "
            "was made"
        )
    if not aot.BINDING.exists():
        raise RuntimeError(f"load_mindir: {aot.NOT_COMPILED}")
    for name in ("func_name", "uniq_name"):
        attributes[name].s = attributes[name].s.replace(stored, bytes(aot.BINDING) + b":" + symbol)
