"""PCD, PLY and LAS files, through the libraries of the `io` extra."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops.cli.files import columns


def read_pcd(path: Path) -> np.ndarray:
    import pypcd4

    header, body, is_text = _split(path, "PCD", rb"^DATA\s.*?\n", rb"^DATA ascii")
    # pypcd4 would stop at a name's punctuation, and silently take the rows for shorter.
    header = re.sub(rb"(?m)^FIELDS .*", lambda m: re.sub(rb"[^\w ]", b"_", m[0]), header)
    if not re.search(rb"(?m)^COUNT ", header):
        header = re.sub(
            rb"(?m)^SIZE(.*)", lambda m: m[0] + b"\nCOUNT" + b" 1" * m[1].count(b" "), header
        )
    stated = re.search(rb"(?m)^POINTS (\d+)", header)
    if stated and int(stated[1]) > 100 * len(body) + 100:  # More than compression could give.
        raise ValueError(f"is truncated: its header says {int(stated[1])} points")
    if is_text:
        header = re.sub(rb"(?m)^SIZE .*", lambda m: re.sub(rb" \d", b" 8", m[0]), header)
    with _as_a("PCD"):
        cloud: Any = pypcd4.PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(header + body)))
    about = cloud.metadata
    if not len(about.fields) == len(about.size) == len(about.type) == len(about.count):
        raise ValueError("its FIELDS, SIZE, TYPE and COUNT differ in length")
    return _scan({name: cloud.pc_data[name] for name in cloud.pc_data.dtype.names}, about.points)


def read_ply(path: Path) -> np.ndarray:
    from trimesh.exchange.ply import load_ply

    header, body, is_text = _split(path, "PLY", rb"^end_header.*?\n", rb"^format ascii")
    # trimesh takes neither capitals nor PCL's empty element.
    header = re.sub(rb"(?m)^element \w+ 0\n(?=element|end_header)", b"", header.lower())
    if is_text:
        header = re.sub(rb"(?m)^property float(32)? ", b"property double ", header)
    with _as_a("PLY"):
        loaded = load_ply(io.BytesIO(header + body), skip_materials=True, fix_texture=False)
        vertices = loaded["metadata"]["_ply_raw"]["vertex"] if "vertices" in loaded else None
        if vertices is None:
            return np.zeros((0, 3))
        fields = {name: vertices["data"][name] for name in vertices["properties"]}
    return _scan(fields, vertices["length"])


def read_las(path: Path) -> np.ndarray:
    import laspy

    with path.open("rb") as file, _as_a("LAS"), laspy.open(file) as reader:
        # In pieces, so that a damaged count is found out before its size is allocated.
        pieces = [
            np.column_stack([each.x, each.y, each.z, each.intensity])
            for each in reader.chunk_iterator(1 << 20)
        ]
    scan = np.concatenate([np.zeros((0, 4)), *pieces])
    _check_count(len(scan), reader.header.point_count)
    # The standard stretches intensities over 16 bits, and many writers keep their scanner's 8.
    scan[:, 3] /= 65_535 if scan[:, 3].max(initial=0) > 255 else 255
    return scan


def _split(path: Path, kind: str, last_line: bytes, text: bytes) -> tuple[bytes, bytes, bool]:
    """The header, the rest, and whether that is text.

    The callers widen a text's types: it can hold map coordinates that its `float` could not.
    """
    data = path.read_bytes()
    end = re.search(last_line, data, re.M)
    if end is None:
        raise ValueError(f"truncated, or not a {kind} file (its header has no end)")
    header, body = _tidy(data[: end.end()]), data[end.end() :]
    is_text = re.search(text, header, re.M) is not None
    return header, _tidy(body) if is_text else body, is_text


def _tidy(text: bytes) -> bytes:
    """Single spaces and no empty lines, which is all that the libraries take."""
    lines = text.decode("utf-8-sig", "replace").splitlines()
    return "".join(" ".join(line.split()) + "\n" for line in lines if line.strip()).encode()


def _scan(fields: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    names = list(fields)
    found = [np.ravel(fields[names[place]]) for place in columns.find(names, columns.SCAN)]
    for column in found:
        if column.dtype == object:
            raise ValueError("its rows differ in length; the file is truncated or damaged")
        _check_count(len(column), count)
    return np.column_stack(found).astype(np.float64)


def _check_count(found: int, stated: int) -> None:
    if found != stated:
        raise ValueError(f"holds {found} points, but its header says {stated}; is it truncated?")


@contextmanager
def _as_a(kind: str) -> Iterator[None]:
    """On a damaged file the libraries raise whatever their code runs into."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise ValueError(f"truncated, or not a {kind} file that we can read ({cause})") from None
