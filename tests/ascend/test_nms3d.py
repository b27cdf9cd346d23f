import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, checked_launches, cycles_of, every_chip, two_chips
from tests.ops.box_scenes import every_layout, floats, street
from tests.support import on

LENGTHS = st.sampled_from([1, 7, 16, 65, 255, 256, 257, 600])
FLOATS = st.sampled_from(["float32", "float16"])


def detections(count, batch=(), layout=street):
    """Few distinct scores, so that many tie, and some that are not finite."""
    rng, total = np.random.default_rng(0), count * int(np.prod(batch))
    scores = rng.choice([np.nan, np.inf, -np.inf, -0.0, *np.linspace(-1, 1, 41)], total)
    return {
        "boxes": floats(layout(rng, max(total, 10))[:total]).reshape(*batch, count, 7),
        "scores": floats(scores).reshape(*batch, count),
        "iou_threshold": 0.3,
    }


@every_chip
@settings(max_examples=15)
@given(
    count=LENGTHS,
    batch=st.sampled_from([(), (1,), (3,), (18,)]),
    max_output=st.sampled_from([0, 1, 5, 100, 512, 1100]),
    types=st.tuples(FLOATS, FLOATS, st.sampled_from([None, "int32", "int64"])),
)
def test_any_sizes_and_types(soc, count, batch, max_output, types):
    args = {**detections(count, batch), "max_output": max_output}
    for key, dtype in zip(("boxes", "scores"), types):
        args[key] = samples.cast(args[key], dtype)
    if types[2]:
        labels = np.random.default_rng(0).choice([-1, 0, 2**32], args["scores"].shape)
        args["labels"] = labels.astype(types[2])
    launches_like_cpu(soc, "nms3d_padded", args)


@every_layout
@pytest.mark.parametrize("threshold", [0.0, 0.5])
def test_any_layout(layout, threshold):
    args = {**detections(300, layout=layout), "iou_threshold": threshold}
    launches_like_cpu("ascend910b", "nms3d", args)


@two_chips
@pytest.mark.parametrize("label", [2**32, 2**31, -(2**63), 0x7FC00000])
def test_labels_that_differ_in_any_bit_do_not_suppress_each_other(soc, label):
    boxes, scores = floats([[0, 0, 0, 2, 1, 1, 0]] * 4), floats([4, 3, 2, 1])
    with on(f"emulator-{soc}"):
        keep = ms_ops.nms3d(boxes, scores, 0.5, labels=np.array([0, label, label, 0]))
    assert keep.tolist() == [0, 1]


@every_chip
def test_bits_are_packed_and_move_by_dma(soc):
    count = 4200  # More scores than 310P holds at once.
    sort, pairs, walk = launches_like_cpu(soc, "nms3d", detections(count))
    assert walk.gm_bytes < count * count / 8
    assert sum(launch.scalar_gm_accesses for launch in (sort, pairs, walk)) <= 32


def sort_stage(scores, soc="ascend910b"):
    """The boxes' indices as the first stage leaves them, and its cycles."""
    boxes = np.resize(floats(np.arange(101)), (*scores.shape, 7))
    with ms_ops.record_launches() as launches:
        (records,) = emulator.project("nms3d_sort").run(
            "MsOpsNms3dSort", [boxes, scores, np.zeros(1, np.int32)], [0, 1], soc=soc
        )
    order = records[..., 7].view(np.int32)
    np.testing.assert_array_equal(records[..., :7], np.take_along_axis(boxes, order[..., None], -2))
    return order, launches[0].cycles


def walk_stage(bits, soc="ascend910b"):
    """The rows that the last stage keeps of one scene's bits, and its cycles."""
    records = np.repeat(np.arange(len(bits), dtype=np.int32), 8).reshape(-1, 8).view(np.float32)
    with ms_ops.record_launches() as launches:
        keep, count = emulator.project("nms3d_walk").run(
            "MsOpsNms3dWalk", [records, bits.view(np.int32)], [len(bits)], soc=soc
        )
    return keep[: count[0]], launches[0].cycles


def no_bits(count):
    return np.zeros((count, -(-count // 256) * 32), np.uint8)


@pytest.mark.parametrize("shape", [(7169,), (3, 15_000), (41, 700)])
def test_nan_ranks_after_minus_infinity_and_zeros_tie_in_scenes_of_any_length(shape):
    limit = np.finfo("f4").max
    choices = floats([np.nan, -np.inf, -limit, -1e-45, -0.0, 0.0, 1e-45, limit, np.inf])
    scores = np.random.default_rng(0).choice(choices, shape)
    np.testing.assert_array_equal(sort_stage(scores)[0], np.argsort(-scores, kind="stable"))


def test_the_sort_costs_about_as_much_for_each_box_of_any_scene():
    counts, rng = [1000, 4096, 7168, 7169, 28_672, 28_673], np.random.default_rng(0)
    cycles = [sort_stage(rng.random(count, "f4"))[1] for count in counts]
    assert_no_cliff(cycles, counts)
    assert cycles[-1] < 10 * counts[-1]


def test_the_three_stages_together_have_no_cliff():
    counts = [1000, 1025, 2000]
    cycles = [cycles_of(ms_ops.nms3d, **detections(count)) for count in counts]
    assert_no_cliff(cycles, np.square(counts))


@two_chips
def test_the_walk_of_more_columns_than_ub_holds(soc):
    count, rng = 33_000, np.random.default_rng(0)  # UB holds 16,384.
    survivors = np.unique([0, 255, 16_383, 16_384, 32_768, count - 1, *rng.choice(count, 300)])
    others = np.setdiff1d(np.arange(count), survivors)
    # Each of the others falls to some survivor before it, and would itself suppress the last.
    rows = survivors[rng.integers(np.searchsorted(survivors, others))]
    bits = no_bits(count)
    np.bitwise_or.at(bits, (rows, others // 8), np.uint8(1 << others % 8))
    bits[others[::100], (count - 1) // 8] = 255
    np.testing.assert_array_equal(walk_stage(bits, soc)[0], survivors)


def test_the_walk_costs_little_more_than_reading_its_bits():
    counts = [1000, 4096, 16_384, 16_385]
    cycles = [walk_stage(no_bits(count))[1] for count in counts]
    assert_no_cliff(cycles, np.square(counts))
    assert cycles[1] < 50 * counts[1]  # A wait for each row's copy would take over 200.


@two_chips
def test_the_walk_stops_at_max_output(soc):
    whole, short = (
        launches_like_cpu(soc, "nms3d_padded", {**detections(1500), "max_output": limit})[-1]
        for limit in (1500, 10)
    )
    assert short.gm_bytes < whole.gm_bytes / 5


@every_chip
@pytest.mark.parametrize("count", [15, 17, 256, 271, 1100])
def test_the_mask_and_its_gather(soc, count):
    args = {"boxes": detections(count)["boxes"], "iou_threshold": 0.3}
    launches_like_cpu(soc, "nms3d_mask", args)
    with on("cpu"):
        mask = ms_ops.nms3d_mask(**args)
    launches_like_cpu(soc, "gather_nms3d_mask", {"mask": mask})


@two_chips
def test_the_gather_heeds_only_zeros_above_the_diagonal(soc):
    rng = np.random.default_rng(0)
    mask = rng.choice(np.int16([1, 2, -1, 256, -32768]), (600, 608))
    mask[rng.random(mask.shape) < 0.01] = 0
    checked_launches(soc, "gather_nms3d_mask", {"mask": mask})


def test_the_gather_of_rows_so_long_that_it_reads_one_at_a_time():
    count = 8500
    mask = np.ones((count, count + 12), np.int16)
    mask[0, 2 : count - 40] = mask[1, count - 20] = 0
    with on("emulator-ascend310p"):
        keep, kept = ms_ops.gather_nms3d_mask(mask)
    assert keep[: kept[0]].tolist() == [0, 1, *np.delete(np.arange(count - 40, count), 20)]


@pytest.mark.huge
@two_chips
def test_40_000_boxes(soc):
    args = {**detections(40_000), "iou_threshold": 0.8}
    launches_like_cpu(soc, "nms3d", args)
    with on("cpu"):
        assert len(ms_ops.nms3d(**args)) > 2**15


@pytest.mark.huge
@two_chips
def test_the_two_stages_on_more_boxes_than_int16_counts(soc):
    boxes = detections(33_000)["boxes"]
    with on(f"emulator-{soc}"):
        keep, count = ms_ops.gather_nms3d_mask(ms_ops.nms3d_mask(boxes, 0.95))
    with on("cpu"):
        wanted = ms_ops.nms3d(boxes, floats(-np.arange(len(boxes))), 0.95)
    assert count[0] == len(wanted) > 2**15
    np.testing.assert_array_equal(keep[: count[0]], wanted)


def test_nms3d_mask_has_no_cliff():
    counts, cycles = np.array([100, 256, 257, 512, 513, 1000, 2048]), []
    for count in counts:
        rng = np.random.default_rng(0)
        boxes = np.zeros((count, 7), np.float32)
        boxes[:, :2] = rng.uniform(0, 100, (count, 2))
        boxes[:, 3:6], boxes[:, 6] = (4, 1.8, 1.5), rng.uniform(-3, 3, count)
        cycles.append(cycles_of(ms_ops.nms3d_mask, boxes, 0.2))
    assert_no_cliff(cycles, counts**2)
