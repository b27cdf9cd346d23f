"""The launches that sort rows by their integer coordinates, and find and number the runs.

`aicore/common/cell_layout.h` describes the tensors that they leave for later launches.
"""

from __future__ import annotations

from ms_ops.backends.npu.sequences._wiring import as_inputs
from ms_ops.schema import Input, Ints, Output, Signature

_TENSORS = {
    "used": Output("64 64", "int32"),
    "keys": Output("9 N", "int32"),
    "digits": Output("1", "int32"),
    "order": Output("N", "int32"),
    "marks": Output("N", "float32"),
    "numbers": Output("N", "int32"),
    "starts": Output("N+1", "int32"),
    "firsts": Output("N", "int32"),
    "count": Output("1", "int32"),
}


def _made(*names: str) -> dict[str, Output]:
    return {name: _TENSORS[name] for name in names}


def found(*names: str) -> dict[str, Input]:
    """Some outputs of `find_runs`, as a later launch takes them."""
    return as_inputs(_made(*names))


def find_runs(name: str, shape: str = "N D") -> list[Signature]:
    """For the named tensor of coordinates, of shape "N D" with D from 1 to 4, or "N"."""
    coors = {name: Ints(shape)}
    bounds = {"D": (1, 4)} if "D" in shape else {}
    return [
        Signature("cell_bits", coors, _made("used"), bounds=bounds),
        Signature("cell_keys", {**coors, **found("used")}, _made("keys", "digits"), bounds=bounds),
        Signature("cell_sort", found("keys", "digits"), _made("order", "marks")),
        Signature(
            "cell_runs", found("order", "marks"), _made("numbers", "starts", "firsts", "count")
        ),
    ]


RUN_OF_EACH_ROW = Signature(
    "cell_inverse", found("order", "numbers"), {"inverse": Output("N", "int32")}
)
CELL_OF_EACH_RUN = Signature(
    "cell_coors",
    {"coors": Ints("N D"), **found("firsts", "count")},
    {"voxel_coors": Output("N D", "coors")},
    bounds={"D": (1, 4)},
)
