"""PCD, PLY and LAS files, through the libraries of the `io` extra."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ms_ops.cli.files import columns


def read_pcd(path: Path) -> np.ndarray:
    import pypcd4

    data = path.read_bytes()
    with _as_a("PCD"):
        if re.search(rb"^DATA\s+ascii", data, re.M):
            data = re.sub(rb"(?m)^SIZE .*", lambda m: re.sub(rb" \d", b" 8", m[0]), _tidy(data))
        cloud = pypcd4.PointCloud.from_fileobj(io.BytesIO(data))
        fields = {name: cloud.pc_data[name] for name in cloud.pc_data.dtype.names}
    return _scan(fields, cloud.metadata.points)


def read_ply(path: Path) -> np.ndarray:
    from trimesh.exchange.ply import load_ply

    data = path.read_bytes()
    with _as_a("PLY"):
        if re.search(rb"^format\s+ascii", data[:100], re.M):
            data = re.sub(rb"(?m)^property float(32)? ", b"property double ", _tidy(data))
        loaded = load_ply(io.BytesIO(data), skip_materials=True, fix_texture=False)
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
    if scan[:, 3].max(initial=0) > 255:  # The standard stretches intensities over 16 bits.
        scan[:, 3] /= 65_535
    return scan


def _tidy(text: bytes) -> bytes:
    """Single spaces and no empty lines, which is all that the libraries take.

    The callers also widen its types: text can hold map coordinates that its `float` could not.
    """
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
        raise ValueError(f"truncated, or not a {kind} file ({cause})") from None
