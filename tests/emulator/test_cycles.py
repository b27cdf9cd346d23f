"""The cycle model: worked timelines, the vendor's measurements, and the trace."""

import json
from collections import defaultdict
from math import ceil

import numpy as np
import pytest

from ms_ops.emulator import EmulatorError, record_launches
from tests.emulator.streams import stream
from tests.emulator.test_faults import CASES, run_case

# Microseconds on a device, from the profiles in Huawei's msopmodeling 1.0.9: the median of each
# size, as (elements, cores, time). Left out: a cast of 4,194,304 that took 14 times its half.
MEASURED = {
    ("cast", 1850): [
        *[(4096, 4, 1.64), (16384, 16, 2.99), (65536, 47, 7.36), (1048576, 48, 7.18)],
        (2097152, 48, 12.53),
    ],
    ("add", 1650): [
        *[(512, 1, 1.28), (4096, 4, 2.04), (16384, 16, 2.36), (32768, 32, 3.23), (57344, 38, 5.54)],
        *[(147456, 40, 6.57), (262144, 40, 8.58), (2097152, 40, 11.9), (2211840, 40, 12.0)],
        *[(4423680, 40, 15.78), (8388608, 40, 45.03), (16777216, 40, 93.62)],
        (29360128, 40, 138.09),
    ],
    ("mul", 1650): [
        *[(512, 1, 1.48), (8192, 8, 2.88), (163840, 40, 11.02), (262144, 40, 3.22)],
        *[(524288, 40, 10.94), (4194304, 40, 20.41)],
    ],
}


def test_the_error_against_published_profiles_is_what_the_manual_states():
    ratios = {
        (job, elements): stream(job, elements, cores=cores, soc="ascend910_93").cycles / (us * mhz)
        for (job, mhz), rows in MEASURED.items()
        for elements, cores, us in rows
    }
    large = [ratio for (_, elements), ratio in ratios.items() if elements >= 2**20]
    every = list(ratios.values())
    assert round(np.median(np.abs(np.subtract(every, 1))), 2) == 0.19
    assert np.round([min(every), max(every)], 2).tolist() == [0.41, 1.54]
    assert np.round([min(large), max(large)], 2).tolist() == [0.77, 1.38]


def test_one_tile_is_set_up_loaded_and_stored_in_turn():
    launch = stream("copy", 4000, cores=1)
    load, store = 27 + ceil(8000 / 40), 12 + ceil(8000 / 62)
    before_the_load = 1600 + 8 + 8  # AllocTensor, and issuing the copy
    assert launch.cycles == before_the_load + load + 450 + store + 300 + 2  # and the last flag
    assert launch.pipe_busy["MTE2"] == load / launch.cycles
    assert launch.pipe_busy["MTE3"] == store / launch.cycles
    assert launch.pipe_busy["V"] == 0


def test_a_second_buffer_lets_the_pipes_overlap():
    single, double = (stream("add", 2**19, cores=1, buffers=n) for n in (1, 2))
    assert single.core_work == double.core_work
    assert double.cycles < double.core_work[0] and double.cycles < 0.7 * single.cycles
    assert double.pipe_busy["MTE2"] > 0.8


def test_cores_share_the_bandwidth_of_gm():
    one, four, twenty, forty = (stream("copy", 2**23, cores=n) for n in (1, 4, 20, 40))
    assert one.cycles / four.cycles > 3.8
    floor = forty.gm_bytes / 886
    assert floor < twenty.cycles < forty.cycles < 1.2 * floor


def test_tiny_tiles_and_idle_cores_cost_cycles():
    assert stream("copy", 2**20, tile=64).cycles > 10 * stream("copy", 2**20).cycles
    assert stream("copy", 1024, cores=40).cycles > 2 * stream("copy", 1024, cores=1).cycles


def test_every_kind_of_sync_is_replayed_to_its_end(probes):
    with record_launches() as launches:
        for name in CASES:
            run_case(probes, name, bad=False)
    assert len(launches) == len(CASES)
    assert all(0 <= share < 1 for launch in launches for share in launch.pipe_busy.values())


def tracks_of(path):
    """The slices under each (process, thread) pair of names."""
    events = json.loads(path.read_text())["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    threads = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[processes[event["pid"]], threads.get(event["tid"])].append(event)
    return tracks


def test_the_trace_shows_each_call_and_what_each_stall_waits_for(tmp_path):
    path = tmp_path / "a trace.json"
    launch = stream("cast", 3 * 8192, cores=1, buffers=1, trace=path)
    tracks = tracks_of(path)
    vector = tracks["core 0", "V"]
    assert [each["name"] for each in vector] == ["waits for MTE2", "Cast"] * 3 + ["waits for MTE3"]
    assert vector[0]["args"]["call"] == "DeQue"
    assert vector[1]["args"]["at"].startswith("op_kernel/stream.cpp:")
    assert "waits for V" in {each["name"] for each in tracks["core 0", "MTE2"]}
    for pipe in ("V", "MTE2", "MTE3"):
        slices = tracks["core 0", pipe]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in zip(slices, slices[1:]))
        busy = sum(each["dur"] for each in slices if each["cat"] == "call")
        assert busy == round(launch.pipe_busy[pipe] * launch.cycles)
    (core,) = tracks["core 0", "core"]
    assert core["ts"] + core["dur"] == launch.cycles


def test_cores_leave_a_sync_together(probes, tmp_path):
    with record_launches(trace=tmp_path / "trace.json"):
        run_case(probes, "read_of_an_earlier_core", bad=False)
    tracks = tracks_of(tmp_path / "trace.json")
    waits = [
        each
        for core in ("core 0", "core 1")
        for each in tracks[core, "S"]
        if each["name"] == "waits for other cores"
    ]
    assert len(waits) == 2 and len({each["ts"] + each["dur"] for each in waits}) == 1
    assert waits[1]["dur"] > waits[0]["dur"]  # Core 0 has a store to finish first.


def test_launches_follow_one_another_and_outlive_a_fault(probes, tmp_path):
    path = tmp_path / "trace.json"
    with pytest.raises(EmulatorError), record_launches(trace=str(path)) as launches:
        plain = stream("copy", 4096, cores=2)
        stream("add", 4096, cores=3)
        run_case(probes, "misaligned_operand", bad=True)
    assert launches[0] == plain == stream("copy", 4096, cores=2) and hash(plain)
    spans = [(each["ts"], each["dur"]) for each in tracks_of(path)["core 2", "core"]]
    assert spans == [(plain.cycles + 1800, launches[1].cycles - 1800)]


def test_a_long_launch_traces_the_calls_of_its_last_core_only(tmp_path):
    stream("copy", 2**20, tile=32, trace=tmp_path / "trace.json")
    tracks = tracks_of(tmp_path / "trace.json")
    ends = {core: each[0]["dur"] for (core, track), each in tracks.items() if track == "core"}
    (detailed,) = [core for core, track in tracks if track == "MTE2"]
    assert len(ends) == 40 and ends[detailed] == max(ends.values())


def test_a_trace_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        record_launches(trace=tmp_path / "absent" / "trace.json").__enter__()
    with pytest.raises(TypeError, match="PathLike"):
        record_launches(trace=True).__enter__()
