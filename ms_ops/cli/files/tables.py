"""Tables of text: works out how one is laid out, and has NumPy read it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ms_ops.cli.files import columns

Line = tuple[int, str]
"""Its number in the file, and its text."""

_COMMENT = re.compile(r"//|%|#(?!N/A|[A-Z/0]+[!?])")
"""But a spreadsheet's #DIV/0! starts a row."""
_COUNT_OR_UNITS = re.compile(r"\d+|(\W|\b(m|rad|s)\b)+")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan?|inf|infinity)", re.I | re.A)


def read(path: Path, layout: columns.Layout) -> np.ndarray:
    """The layout's columns: by the header's names, or else the first ones. Others may be text."""
    from charset_normalizer import from_path

    text = from_path(path).best()
    if text is None:
        raise ValueError("is not a table of text")
    numbered = enumerate(str(text).splitlines(), 1)
    lines = [(number, line.strip(" \ufeff")) for number, line in numbered if line.strip(' \t,;"')]
    start = next((i for i, (_, line) in enumerate(lines) if _holds_data(line)), len(lines))
    rows = [line for line in lines[start:] if not _COMMENT.match(line[1])]
    heading = [line for _, line in lines[:start] if not _COUNT_OR_UNITS.fullmatch(line)]
    above = heading[-1] if heading else ""
    if not rows:
        with suppress(ValueError):
            return np.zeros((0, len(columns.find(re.findall(r"[^\s,;]+", above), layout))))
        raise ValueError("holds no rows of numbers")
    separator = _separator(rows[0][1])
    if len(rows) > 1 and "." in rows[1][1] and _numbers_its_columns(_cells(rows[0][1], separator)):
        above, rows = rows[0][1], rows[1:]
    cells, needed = _cells(rows[0][1], separator), len(layout.needed)
    names = _names(above, len(cells), separator)
    closed = len(names) == len(cells) - 1 and not cells[-1]  # Only the rows end in a separator.
    if places := _named_places(names, len(cells) - closed, layout):
        return _load(rows, separator, places)

    first = int(_numbers_its_columns(names) and not names[0])
    if len(cells) - first < needed:
        raise ValueError(f"a row needs {needed} numbers, but the first is {cells}")
    spare = any(map(_is_number, cells[first + needed :][:1]))
    last = first + needed + spare * len(layout.optional)
    table = _load(rows, separator, range(first, last))
    if spare:
        columns.refuse_leading_numbers(table)
    return table


def _separator(line: str) -> str | None:
    """The one that sets most numbers apart. None stands for runs of blanks."""
    return max((";", "\t", ",", None), key=lambda each: sum(map(_is_number, _cells(line, each))))


def _cells(line: str, separator: str | None) -> list[str]:
    line = line if separator else " ".join(line.split())
    try:
        return next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"is not a table of text ({error})") from None


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _holds_data(line: str) -> bool:
    """Titles, counts and comments above the first such line are passed over."""
    cells = _cells(line, _separator(line))
    numbers, blanks = sum(map(_is_number, cells)), cells.count("")
    with_gaps = len(cells) > 1 and numbers + blanks == len(cells)
    return not _COMMENT.match(line) and (
        numbers >= 3 or numbers == 2 and len(cells) <= 4 or with_gaps
    )


def _numbers_its_columns(cells: Sequence[str]) -> bool:
    """As pandas heads columns that have no names, after a blank for the index if it writes one."""
    named = cells[1:] if cells and not cells[0] else cells
    return len(named) >= 3 and list(named) == [str(place) for place in range(len(named))]


def _names(above: str, width: int, separator: str | None) -> list[str]:
    """The cells of the line above the first row, each with its unit."""
    bare = re.sub(r" +(?=[(\[])", "", above.lstrip("#/% "))
    names = _cells(bare, separator) if bare else []
    if _COMMENT.match(above) and len(names) != width:  # np.savetxt leaves a header as it was typed.
        return re.findall(r"[^\s,;]+", bare)
    return names


def _named_places(names: Sequence[str], width: int, layout: columns.Layout) -> list[int] | None:
    """None if these are no header, but a title or the columns' numbers."""
    try:
        places = columns.find(names, layout)
    except ValueError:
        if len(names) == width and not any(map(_is_number, names)):
            raise
        return None
    if len(names) != width:
        raise ValueError(f"the header has {len(names)} names, but a row {width} cells")
    return places


def _load(rows: Sequence[Line], separator: str | None, places: Sequence[int]) -> np.ndarray:
    width = len(_cells(rows[0][1], separator))
    current = rows[0]
    marks: set[str] = set()

    def lines() -> Iterator[str]:
        nonlocal current
        for row in rows:
            current = row
            yield row[1]

    def number(cell: str) -> float:
        """For NaN, pandas and spreadsheets write nothing, and R writes NA."""
        marks.update(mark for mark in ".," if mark in cell)
        if len(marks) > 1:
            raise ValueError("both . and , stand in numbers; drop the thousands separators")
        if cell.strip() and not _is_number(cell):
            raise ValueError(f"{cell[:40]!r} is not a number")
        return np.nan if cell.strip().upper() in ("", "NA") else float(cell.replace(",", "."))

    # A field for every column makes NumPy hold each row to the first one's width.
    fields = [(str(place), "f8" if place in places else "U1") for place in range(width)]
    try:
        table = np.loadtxt(
            lines(),
            fields,
            delimiter=separator,
            converters=dict.fromkeys(places, number),
            comments=None,
            quotechar='"',
            ndmin=1,
            encoding="utf-8",
        )
    except ValueError as error:
        found = len(_cells(current[1], separator))
        cause = error.__cause__ or f"has {found} cells, where the first row has {width}"
        raise ValueError(f"line {current[0]}: {cause}") from None
    if len(table) != len(rows):
        raise ValueError("a quotation mark is not closed on its line")
    return np.column_stack([table[str(place)] for place in places])
