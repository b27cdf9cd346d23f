"""`nms3d` sorts the boxes, tests their pairs into packed bits, and walks those."""

from __future__ import annotations

from ms_ops.schema import Attr, Input, Output, Signature


def _sort_test_walk(signature: Signature) -> list[Signature]:
    def attrs(*names: str) -> dict[str, Attr]:
        return {name: signature.attrs[name] for name in names}

    each = signature.inputs["scores"].shape
    # A sorted box is one block of 8 words. Its row of bits is whole blocks of 256, as 32-bit words.
    records, bits = f"{each} 8", f"{each} N^256/32"
    sorted_input = {"sorted": Input(records, ("float32",))}
    return [
        Signature(
            "nms3d_sort",
            signature.inputs,
            {"sorted": Output(records, "float32")},
            attrs("use_labels", "use_yaw"),
        ),
        Signature(
            "nms3d_pairs",
            sorted_input,
            {"bits": Output(bits, "int32")},
            attrs("iou_threshold", "use_labels"),
        ),
        Signature(
            "nms3d_walk_padded" if signature.attrs["padded"] else "nms3d_walk",
            {**sorted_input, "bits": Input(bits, ("int32",))},
            signature.outputs,
            attrs("max_output"),
        ),
    ]


SEQUENCES = {"nms3d": _sort_test_walk}
