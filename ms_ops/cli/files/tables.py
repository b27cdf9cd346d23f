"""Tables of text: works out how one is laid out, and has NumPy read it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ms_ops.cli.files import columns

Line = tuple[int, str]
"""Its number in the file, and its text."""

_COMMENT = re.compile(r"//|%|#(?!N/A|[A-Z/0]+[!?])")
"""But a spreadsheet's #DIV/0! starts a row."""
_COUNT_OR_UNITS = re.compile(r"\d+|(\W|\b(m|rad|s)\b)+")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)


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
    if not rows:
        raise ValueError("holds no rows of numbers")
    separator = _separator(rows[0][1])
    cells = _cells(rows[0][1], separator)
    heading = [line for _, line in lines[:start] if not _COUNT_OR_UNITS.fullmatch(line)]
    above = heading[-1] if heading else ""
    if len(rows) > 1 and _numbers_its_columns(cells):
        above, rows = rows[0][1], rows[1:]
    places = _places(above, _cells(rows[0][1], separator), separator, layout)
    table = _load(rows, separator, places)
    counted = table[:, 0] - np.arange(len(table))
    if not above and len(table) > 4 and counted[0] in (0, 1) and (counted == counted[0]).all():
        raise ValueError("its first column seems to number the rows; name the columns in a header")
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
    cells = [cell for cell in _cells(line, _separator(line)) if cell.strip()]
    numbers = sum(map(_is_number, cells))
    return not _COMMENT.match(line) and (numbers >= 3 or numbers == 2 and len(cells) <= 4)


def _numbers_its_columns(cells: Sequence[str]) -> bool:
    """As pandas heads columns that have no names, after a blank for the index if it writes one."""
    named = cells[1:] if cells and not cells[0] else cells
    return len(named) >= 3 and list(named) == [str(place) for place in range(len(named))]


def _places(
    above: str, cells: Sequence[str], separator: str | None, layout: columns.Layout
) -> list[int]:
    """Where the columns are, given the line above the first row, which may be a header."""
    names = _cells(re.sub(r" +(?=[(\[])", "", above.lstrip("#/% ")), separator) if above else []
    comment, needed = _COMMENT.match(above), len(layout.needed)
    if comment and len(names) != len(cells):  # np.savetxt leaves its header as it was typed.
        names = re.findall(r"[^\s,;]+", above.lstrip("#/% "))
    first = int(_numbers_its_columns(names) and not names[0])
    if not _numbers_its_columns(names):
        try:
            places = columns.find(names, layout)
        except ValueError:
            if len(names) == len(cells) and not comment:
                raise
        else:
            if len(names) != len(cells):
                raise ValueError(f"the header has {len(names)} names, but a row {len(cells)} cells")
            return places
    if len(cells) - first < needed:
        raise ValueError(f"a row needs {needed} numbers, but the first is {list(cells)}")
    more = cells[first + needed : first + needed + len(layout.optional)]
    return list(range(first, first + needed + sum(map(_is_number, more))))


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
        """An empty cell is how pandas and spreadsheets write NaN."""
        marks.update(mark for mark in ".," if mark in cell)
        if len(marks) > 1:
            raise ValueError("both . and , stand in numbers; drop the thousands separators")
        if cell.strip() and not _is_number(cell):
            raise ValueError(f"{cell[:40]!r} is not a number")
        return float(cell.strip().replace(",", ".") or "nan")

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
    return np.column_stack([table[str(place)] for place in places])
