"""Quarter turns of an image. The gradient is the turn back."""

from __future__ import annotations

from math import prod

from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, output_tensor


@kernel
def turn_clockwise(image: Array, turns: int) -> Array:
    """Turns axes 1 and 3. The others stand for all axes before, between and after those."""
    before, height, between, width, after = image.shape
    rows, columns = (width, height) if turns % 2 else (height, width)
    rotated = output_tensor((before, rows, between, columns, after), image.dtype)
    for row in range(rows):
        for column in range(columns):
            if turns == 0:
                y, x = row, column
            elif turns == 1:
                y, x = height - 1 - column, row
            elif turns == 2:
                y, x = height - 1 - row, width - 1 - column
            else:
                y, x = column, width - 1 - row
            for i in range(before):
                for j in range(between):
                    for k in range(after):
                        rotated[i, row, j, column, k] = image[i, y, j, x, k]
    return rotated


def rotate(run: Run, image: Array, turns: int, row_axis: int, column_axis: int) -> Array:
    shape = image.shape
    folded = image.reshape(
        prod(shape[:row_axis]),
        shape[row_axis],
        prod(shape[row_axis + 1 : column_axis]),
        shape[column_axis],
        prod(shape[column_axis + 1 :]),
    )
    if image.dtype.kind not in "if":  # The DSL has only signed integers and floats.
        folded = folded.view(f"i{image.itemsize}")
    return run(turn_clockwise, folded, turns).view(image.dtype)
