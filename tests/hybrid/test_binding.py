"""What the binder does around the hybrid functions, and debugging inside them."""

import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.backends.hybrid import _compiler, _kernels, ball_query
from ms_ops.specs import SPECS
from tests.hybrid import drawn
from tests.support import assert_matches_oracle, on

STATIC_MODES = ["arrays", "pynative", "graph"]


def one_pair():
    point = np.ones((1, 1, 3), np.float32)
    return {"min_radius": 0, "max_radius": 1, "sample_num": 1, "xyz": point, "center_xyz": point}


@pytest.mark.parametrize("mode", STATIC_MODES)
def test_breakpoint_and_print_work_inside_a_function(mode, monkeypatch, capsys):
    stops = []

    def edited(point, center):
        print("point", point)
        breakpoint()
        return 0.0

    monkeypatch.setattr(ball_query, "squared_distance", edited)
    monkeypatch.setattr(
        sys, "breakpointhook", lambda: stops.append(dict(sys._getframe(2).f_locals))
    )
    with on("python"):
        samples.run(ms_ops.ball_query, one_pair(), mode)
    assert capsys.readouterr().out == "point [1. 1. 1.]\n"
    assert [(stop["hits"], stop["sample_num"]) for stop in stops] == [(0, 1)]


@pytest.mark.parametrize("mode", STATIC_MODES)
def test_a_traceback_points_at_the_line(mode, monkeypatch):
    monkeypatch.setattr(ball_query, "squared_distance", lambda point, center: 1 // 0)
    with on("python"), pytest.raises((ZeroDivisionError, RuntimeError)) as caught:
        samples.run(ms_ops.ball_query, one_pair(), mode)
    text = "".join(traceback.format_exception(caught.type, caught.value, caught.tb))
    source = Path(ball_query.__file__).read_text().splitlines()
    (line,) = [i + 1 for i, code in enumerate(source) if "= squared_distance(" in code]
    assert "ZeroDivisionError" in text
    assert f'ball_query.py", line {line}' in text or f"ball_query.py({line})" in text


@pytest.mark.parametrize("mode", STATIC_MODES)
@pytest.mark.parametrize(
    ("target", "points", "index"),
    [("hybrid", 7, 7), ("hybrid", 0, 0), ("python", 7, -2), ("python", 7, 2**32)],
)
def test_a_bad_index_is_named(target, mode, points, index):
    indices = np.full((1, 3, 2), -1)
    indices[0, 2, 1] = index
    args = {"features": np.zeros((1, 2, points), np.float32), "indices": indices}
    with on(target), pytest.raises(RuntimeError) as caught:
        samples.run(ms_ops.group_points, args, mode)
    wanted = f"indices[0, 2, 1] is {index}, out of range for {points} points (-1 is padding)"
    assert f"group_points: {wanted}" in str(caught.value)


@pytest.mark.parametrize("target", ["python", "hybrid"])
def test_a_dynamic_shape_graph_is_refused_with_the_way_out(target):
    with on(target), pytest.raises(RuntimeError, match=f"'{target}' cannot.*PyNative.*'cpu'"):
        samples.run(ms_ops.ball_query, one_pair(), "dynamic")


@pytest.mark.parametrize(
    ("name", "sample", "dtype", "mode"),
    [
        ("grid_sample", "no_pixels", "bfloat16", "pynative"),
        ("grid_sample", "no_pixels", "float32", "graph"),
        ("group_points", "simd_tail", "bfloat16", "graph"),
        ("nms3d_padded", "no_boxes", "float32", "graph"),
        ("roiaware_pool3d", "no_channels", "float16", "pynative"),
        ("roipoint_pool3d", "batch", "bfloat16", "graph"),
        ("roipoint_pool3d", "no_channels", "bfloat16", "pynative"),
    ],
)
def test_what_a_python_primitive_cannot_take(name, sample, dtype, mode):
    with on("python"):
        assert_matches_oracle(name, drawn(name, sample, dtype), mode)


def test_arrays_are_interpreted_on_several_threads_at_once(monkeypatch):
    monkeypatch.setattr(_compiler, "_library", None)

    def work(seed):
        with on("hybrid"):
            for name in ("roiaware_pool3d", "grid_sample", "nms3d"):
                assert_matches_oracle(name, samples.draw(SPECS[name].samples[0], "float32", seed))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_kernel_without_a_hybrid_function_is_named():
    with pytest.raises(LookupError, match="no hybrid function for the kernel 'sort'"):
        _kernels.find_entry("sort")


@pytest.mark.parametrize("width", [1e-3, 1e-6, 1e-9])
def test_hair_thin_boxes_far_away(width):
    """A box, itself, itself moved by half its length, and itself turned by a quarter."""
    box = np.array([2.0**22, -(2.0**22), 0, 10, width, 1, 0])
    boxes = np.stack([box, box + 5 * np.eye(7)[0], box + np.pi / 2 * np.eye(7)[6]])
    turned = boxes[:1] + 0.7 * np.eye(7)[6]
    with on("python"):
        iou = ms_ops.boxes_iou_bev(boxes[:1], boxes)[0]
        assert ms_ops.boxes_iou_bev(turned, turned)[0, 0] == pytest.approx(1, abs=1e-5)
    assert iou == pytest.approx([1, 1 / 3, width / (20 - width)], abs=1e-5)


def test_a_graph_that_feeds_nms3d_to_another_operator_is_refused():
    def network(boxes, scores):
        kept = boxes[ms_ops.nms3d(boxes, scores, 0.5)]
        return ms_ops.boxes_iou_bev(kept, boxes)

    args = {"boxes": np.ones((2, 7), np.float32), "scores": np.ones(2, np.float32)}
    with on("python"), pytest.raises(RuntimeError, match="boxes_iou_bev: .*padded forms"):
        samples.run(network, args, "graph")
