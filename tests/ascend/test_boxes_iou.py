import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, checked_launches, cycles_of, every_chip, two_chips
from tests.ops.box_scenes import every_layout, floats, piled_up, street
from tests.support import on

NAMES = ["boxes_overlap_bev", "boxes_iou_bev", "boxes_iou3d"]
LENGTHS = st.sampled_from([1, 3, 7, 9, 17, 65, 130, 257, 259, 520])


@every_chip
@settings(max_examples=25)
@given(
    name=st.sampled_from(NAMES),
    lengths=st.tuples(LENGTHS, LENGTHS),
    aligned=st.booleans(),
    dtype=st.sampled_from(["float32", "float16"]),
)
def test_any_sizes_and_types(soc, name, lengths, aligned, dtype):
    rng = np.random.default_rng(0)
    boxes = street(rng, 520)
    args = {
        "boxes_a": samples.cast(boxes[: lengths[0]], dtype),
        "boxes_b": floats(boxes[: lengths[not aligned]] + rng.normal(0, 0.1, 7)),
        "aligned": aligned,
    }
    launches_like_cpu(soc, name, args)


@every_layout
def test_any_layout(layout):
    boxes = floats(layout(np.random.default_rng(0), 150))
    for name in NAMES[1:]:
        launches_like_cpu("ascend910b", name, {"boxes_a": boxes[:40], "boxes_b": boxes})


@pytest.mark.parametrize("yaw", [3, 1000, 1e5])
def test_sides_of_100_to_1_that_nearly_coincide_keep_their_precision(yaw):
    rng, count = np.random.default_rng(0), 4000

    def noise(*scales):
        return rng.normal(size=count) * rng.choice(scales, count)

    a = rng.uniform((-50, -50, 0, 1, 1, 1, -yaw), (50, 50, 0, 200, 1, 1, yaw), (count, 7))
    a[:, 4] = a[:, 3] / 100
    shift = (noise(0, 0.05, 0.5) * a[:, 3] + 1j * noise(0, 0.3) * a[:, 4]) * np.exp(1j * a[:, 6])
    b = a.copy()
    b[:, :2] += np.column_stack([shift.real, shift.imag])
    b[:, 6] += noise(0, 1e-6, 1e-4, 1e-2) + np.pi * rng.integers(-1, 2, count)
    args = {"boxes_a": floats(a), "boxes_b": floats(b), "aligned": True}
    checked_launches("ascend910b", "boxes_iou_bev", args)


@pytest.mark.parametrize("width", [1e-5, 1e-12, 1e-44])
def test_thinner_boxes_stay_within_0_and_1(width):
    boxes = floats(piled_up(np.random.default_rng(0), 40) * [width, width, 1, 1, width, 1, width])
    with on("emulator-ascend910b"):
        iou = ms_ops.boxes_iou_bev(boxes, boxes)
    assert ((iou >= 0) & (iou <= 1)).all()


@every_chip
@pytest.mark.parametrize(
    ("layout", "shape"),
    [(street, (1000, 700)), (piled_up, (2, 20_000)), (piled_up, (20_000, 3))],
    ids=["square", "wide", "tall"],
)
def test_little_moves_twice(soc, layout, shape):
    boxes = floats(layout(np.random.default_rng(0), max(shape)))
    args = {"boxes_a": boxes[: shape[0]], "boxes_b": boxes[-shape[1] :]}
    (launch,) = launches_like_cpu(soc, "boxes_iou_bev", args)
    assert launch.gm_bytes <= 1.5 * (4 * np.prod(shape) + 28 * sum(shape))
    assert launch.scalar_gm_accesses <= 32 * launch.block_dim


@two_chips
def test_distant_pairs_cost_less_than_a_tenth_of_near_ones(soc):
    work = []
    for layout in (piled_up, street):
        boxes = floats(layout(np.random.default_rng(0), 600))
        (launch,) = launches_like_cpu(soc, "boxes_iou_bev", {"boxes_a": boxes, "boxes_b": boxes})
        work.append(sum(launch.core_work))
    assert work[1] < work[0] / 10


@pytest.mark.parametrize(("layout", "largest"), [(street, 2048), (piled_up, 512)])
def test_no_cliff_as_the_boxes_grow_in_number(layout, largest):
    counts = [count for count in (16, 65, 130, 257, 512, 1025, 2048) if count <= largest]
    scenes = [floats(layout(np.random.default_rng(0), count)) for count in counts]
    cycles = [cycles_of(ms_ops.boxes_iou_bev, boxes, boxes) for boxes in scenes]
    assert_no_cliff(cycles, np.square(counts))
