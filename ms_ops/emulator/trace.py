"""Writes the cycle model's timelines in the JSON trace format that Perfetto opens."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

_TRACKS = ("core", "S", "V", "MTE2", "MTE3")
_LAUNCHES = 0  # Cores are the processes after it.


def write_trace(records: Sequence[dict[str, Any]], file: TextIO) -> None:
    """The launches follow one another. The format counts microseconds; here each is a cycle."""
    cores = max((record["block_dim"] for record in records), default=0)
    events = list(_names(cores))
    start = 0
    for record in records:
        events += _slices(record, start)
        start += record["cycles"]
    file.write(json.dumps({"traceEvents": events}))


def _names(cores: int) -> Iterator[dict[str, Any]]:
    def name(kind: str, process: int, track: int, text: str) -> dict[str, Any]:
        return _on(process, track) | {"ph": "M", "name": f"{kind}_name", "args": {"name": text}}

    yield name("process", _LAUNCHES, 0, "launches (1 us stands for 1 modelled cycle)")
    for core in range(cores):
        yield name("process", core + 1, 0, f"core {core}")
        yield from (name("thread", core + 1, *track) for track in enumerate(_TRACKS))


def _slices(record: dict[str, Any], start: int) -> Iterator[dict[str, Any]]:
    def span(process: int, track: int, begin: int, end: int, **more: Any) -> dict[str, Any]:
        return _on(process, track) | {"ph": "X", "ts": start + begin, "dur": end - begin} | more

    kernel, set_up = record["kernel"], record["set_up"]
    yield span(_LAUNCHES, 0, 0, record["cycles"], name=kernel, cat="launch")
    yield span(_LAUNCHES, 0, 0, set_up, name="set-up", cat="set-up")
    for core, end in enumerate(record["ends"]):
        yield span(core + 1, 0, set_up, end, name=kernel, cat="core")
    for core, pipe, begin, end, awaited, call in record["slices"]:
        name, _, site = call.partition(" at ")
        yield span(
            core + 1,
            _TRACKS.index(pipe),
            begin,
            end,
            name=f"waits for {awaited}" if awaited else name,
            cat="stall" if awaited else "call",
            args={"call": name, "at": site},
        )


def _on(process: int, track: int) -> dict[str, Any]:
    """Perfetto wants a thread's number to be unique among all processes, and not 0."""
    return {"pid": process + 1, "tid": 100 * (process + 1) + track}
