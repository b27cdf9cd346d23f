"""The private names, and where MindSpore keeps them."""

from __future__ import annotations

import pkgutil
from functools import cache
from typing import Any

import mindspore as ms

PRIVATE = {
    # Python code as one step of an eager gradient. A Cell's `bprop` costs several times as much,
    # and cannot choose what it keeps alive.
    "Function": "mindspore.common:_Function",
    # Holds the stack of `to_float` types and the dynamic-shape switch, and waits for launches on
    # the CPU, which `mindspore.runtime.synchronize` refuses.
    "executor": "mindspore.graph.api:_pynative_executor",
    "MixedPrecisionType": "mindspore._c_expression:MixedPrecisionType",
    # Nothing public tells whether `jit` is tracing, or which chip the device is.
    "jit_context": "mindspore.graph.jit_context:jit_context",
    "MSContext": "mindspore._c_expression:MSContext",
    # Their frames tell which thread asked for a graph, and whether it is for export.
    "compile": "mindspore.graph.api:_CellGraphExecutor.compile",
    "jit_compile": "mindspore.graph.api:_JitExecutor.compile",
    # Its frame tells that a Cell is running under an eager `recompute`, and on which arguments.
    "recompute_forward": "mindspore.common.recompute:_RecomputeCell.construct",
    # A MindIR file's contents.
    "ModelProto": "mindspore.train.mind_ir_pb2:ModelProto",
    # The one source of randomness that `recompute` rewinds.
    "advance_generator": "mindspore.common.generator:default_generator._step",
    # C++ inference answers with these numbers.
    "type_to_type_id": "mindspore._c_expression:typing.type_to_type_id",
    # What the graph compiler calls in place of an object that the source names.
    "graph_replacements": "mindspore.graph._parse.resources:convert_object_map",
    # What it does for `+` on two dicts.
    "dict_sum": "mindspore.ops.composite.multitype_ops.add_impl:_dict_update",
    # The functions and the classes of Cell whose source amp level O1 leaves alone, and the wrapper
    # that O2 adds.
    "unrewritten_functions": (
        "mindspore.rewrite.parsers.assign_parser:AssignParser._function_parse_black_list"
    ),
    "unrewritten_cells": "mindspore.rewrite.common.namespace:_subtree_black_list",
    "amp_wrapper": "mindspore.train.amp:_OutputTo16",
    # Which primitives amp level "auto" casts: in a function of a graph, and in an eager block.
    "AmpLevel": "mindspore.train.amp:AmpLevel",
    "create_amp_strategy": "mindspore.train.amp:create_amp_strategy",
    "AmpDecorator": "mindspore.train.amp:AmpDecorator",
    # NumPy has no bfloat16 of its own.
    "bfloat16": "mindspore.common.np_dtype:bfloat16",
}


@cache
def private(name: str) -> Any:
    try:
        return pkgutil.resolve_name(PRIVATE[name])
    except (ImportError, AttributeError) as error:
        raise RuntimeError(
            f"ms_ops needs {PRIVATE[name]}, which MindSpore {ms.__version__} lacks; "
            "install MindSpore 2.9 or 2.10"
        ) from error
