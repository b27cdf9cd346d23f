"""The operators that find the points in boxes: points_in_boxes and the two kinds of pooling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from ms_ops.backends import emulator
from ms_ops.backends.npu import sequences
from ms_ops.specs._boxes import proposals, random_boxes
from tests.ascend.against_cpu import launches_like_cpu
from tests.ascend.support import assert_no_cliff, cycles_of, every_chip, two_chips
from tests.ops.box_scenes import floats, scan
from tests.support import on

BOXES = st.sampled_from([1, 2, 7, 17, 66, 131])
POINTS = st.sampled_from([1, 7, 9, 255, 257, 1030, 2500])
CHANNELS = st.sampled_from([1, 3, 5, 8, 13, 16, 17, 70])
FLOATS = st.sampled_from(["float32", "float16"])
MODES = ["max", "avg"]


def scene(boxes, points, channels=1, spread=4.0, dtype="float32"):
    """Features take few values, so that many tie."""
    rng = np.random.default_rng(0)
    return (
        floats(random_boxes(rng, boxes, spread)),
        samples.cast(rng.uniform((-spread, -spread, -1), (spread, spread, 3), (points, 3)), dtype),
        samples.cast(rng.integers(-20, 20, (points, channels)) / 4, dtype),
    )


def voxel_args(tensors, out_size, **more):
    return {**dict(zip(("rois", "pts", "pts_feature"), tensors)), "out_size": out_size, **more}


def sample_args(tensors, count, batch=1):
    """Each scan of the batch has the points in another order."""
    boxes, points, features = (
        np.stack([np.roll(tensor, shift, axis=0) for shift in range(batch)]) for tensor in tensors
    )
    return {
        "points": points,
        "point_features": features,
        "boxes3d": boxes,
        "num_sampled_points": count,
    }


def inside_args(tensors, batch=1):
    args = sample_args(tensors, 1, batch)
    return {"points": args["points"], "boxes": args["boxes3d"]}


@every_chip
@settings(max_examples=12)
@given(
    sizes=st.tuples(BOXES, POINTS, CHANNELS),
    dtype=FLOATS,
    out_size=st.sampled_from([1, 2, (1, 3, 5), 4]),
    slots=st.sampled_from([1, 2, 7, 9, 128]),
    mode=st.sampled_from(MODES),
)
def test_voxels_of_any_sizes_and_types(soc, sizes, dtype, out_size, slots, mode):
    args = voxel_args(scene(*sizes, dtype=dtype), out_size, max_pts_per_voxel=slots, mode=mode)
    launches_like_cpu(soc, "roiaware_pool3d", {**args, "return_indices": True})


@every_chip
@settings(max_examples=12)
@given(
    sizes=st.tuples(BOXES, POINTS, CHANNELS),
    dtype=FLOATS,
    count=st.sampled_from([1, 2, 5, 33]),
    batch=st.integers(1, 3),
)
def test_samples_and_containment_of_any_sizes_and_types(soc, sizes, dtype, count, batch):
    tensors = scene(*sizes, dtype=dtype)
    launches_like_cpu(soc, "roipoint_pool3d", sample_args(tensors, count, batch))
    for name in ("points_in_boxes_part", "points_in_boxes_all"):
        launches_like_cpu(soc, name, inside_args(tensors, batch))


@two_chips
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("sizes", "out_size", "slots"),
    [((3, 200, 5000), 2, 8), ((2, 300, 1027), 3, 1030), ((2, 3000, 3), (50, 40, 30), 3)],
    ids=["channels", "short_last_tiles", "voxels"],
)
def test_no_size_of_the_voxels_is_limited_by_ub(soc, sizes, out_size, slots, mode):
    args = voxel_args(scene(*sizes, spread=2), out_size, max_pts_per_voxel=slots, mode=mode)
    launches_like_cpu(soc, "roiaware_pool3d", {**args, "return_indices": True})


@two_chips
@pytest.mark.parametrize("members", [1023, 1024, 1025, 2048, 2100])
def test_a_box_with_about_as_many_points_as_are_listed_at_once(soc, members):
    boxes, points, features = scene(1, 17_000, 2)
    boxes[0] = [0, 0, -1, 12, 12, 4, 0.3]
    points[np.random.default_rng(0).permutation(len(points))[members:], 2] = 9
    tensors = boxes, points, features
    args = voxel_args(tensors, (3, 1, 1), max_pts_per_voxel=1100, return_indices=True)
    launches_like_cpu(soc, "roiaware_pool3d", args)
    launches_like_cpu(soc, "roipoint_pool3d", sample_args(tensors, 2 * members + 5))


def test_winners_and_lists_as_wide_as_each_other_but_padded_differently():
    args = voxel_args(scene(2, 100, 2, spread=1, dtype="float16"), 9, max_pts_per_voxel=2)
    launches_like_cpu("ascend910b", "roiaware_pool3d", {**args, "return_indices": True})


@two_chips
@pytest.mark.parametrize("channels", [0, 4064, 4067, 5000])
def test_samples_of_no_channels_or_more_than_fit_ub(soc, channels):
    launches_like_cpu(soc, "roipoint_pool3d", sample_args(scene(5, 40, channels), 6))


@two_chips
@pytest.mark.parametrize(("mode", "times"), [("max", 2.3), ("avg", 1.5)])
def test_pooling_and_its_gradient_move_nothing_the_size_of_the_lists(soc, mode, times):
    """The lists are 8 times the result. The gradient of a maximum writes its winners."""
    args = voxel_args(scene(40, 2000, 16, spread=20), 14, mode=mode)
    launches = launches_like_cpu(soc, "roiaware_pool3d", args)
    assert sum(launch.gm_bytes for launch in launches) < times * 40 * 14**3 * 16 * 4
    assert all(launch.scalar_gm_accesses <= 32 * launch.block_dim for launch in launches)


@two_chips
@pytest.mark.parametrize("mode", MODES)
def test_the_gradient_adds_the_rois_in_order_on_any_number_of_cores(soc, mode):
    boxes, points, features = scene(140, 300, 3, spread=1)
    boxes[:] = [0, 0, -2, 9, 9, 9, 0]
    points[1:, 2] = 99
    rng = np.random.default_rng(0)
    grad = floats(rng.normal(size=(140, 1, 1, 1, 3)) * 10 ** rng.uniform(-4, 4, (140, 1, 1, 1, 3)))
    args = voxel_args((boxes, points, features), 1, mode=mode)
    with on(f"emulator-{soc}"):
        (found,) = samples.run(ms_ops.roiaware_pool3d, args, "arrays", grad, ("pts_feature",))
    assert found[0].tolist() == np.cumsum(grad.reshape(-1, 3), axis=0)[-1].tolist()
    assert not found[1:].any()


@two_chips
@pytest.mark.parametrize("in_order", [False, True])
def test_a_long_scan_whose_one_large_box_the_cores_share(soc, in_order):
    boxes, points, features = scene(3, 33_100, 5, spread=9)
    boxes[1] = [0, 0, -1, 7, 5, 4, 0.3]
    if in_order:
        points = points[np.argsort(points[:, 0])]
    tensors = boxes, points, features
    for mode in MODES:
        launches_like_cpu(soc, "roiaware_pool3d", voxel_args(tensors, (9, 4, 3), mode=mode))
    launches_like_cpu(soc, "roipoint_pool3d", sample_args(tensors, 5000))


@two_chips
def test_the_census_counts_members_and_windows(soc):
    boxes, points, _ = scene(45, 1100)
    with on("cpu"):
        inside = ms_ops.points_in_boxes_all(points[None], boxes[None])[0].T
    inside = np.pad(inside, ((0, 0), (0, -len(points) % 256)))
    project = emulator.project("box_members")
    (members,) = project.run("MsOpsBoxMembers", [points, boxes], [0], soc=soc)
    in_two = members, *project.run("MsOpsBoxCounts", [members], soc=soc)
    for bits, counts in (
        in_two,
        project.run("MsOpsRoiawarePool3dCensus", [points, boxes], [0], soc=soc),
    ):
        assert (np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little") == inside).all()
        assert (counts[:, 0] == inside.sum(axis=1)).all()
        assert (counts[:, 1] == inside.reshape(45, -1, 256).any(axis=2).sum(axis=1)).all()


@two_chips
def test_the_former_sequences_give_the_same(soc, monkeypatch):
    monkeypatch.setattr(
        sequences, "steps", lambda each: sequences._FORMER_SEQUENCES[each.kernel](each)
    )
    tensors = scene(131, 1300, 5)
    launches = launches_like_cpu(soc, "roipoint_pool3d", sample_args(tensors, 9, batch=2))
    for mode in MODES:
        launches += launches_like_cpu(soc, "roiaware_pool3d", voxel_args(tensors, 2, mode=mode))
    assert {"MsOpsRoipointPool3dCensus", "MsOpsRoiawarePool3dSums"} <= {
        each.kernel for each in launches
    }


def cycles_of_each(tensors, out_size=4):
    """Of the two poolings, the gradient and points_in_boxes_all."""
    args = voxel_args(tensors, out_size)
    grad = np.ones((len(tensors[0]), *[out_size] * 3, tensors[2].shape[1]), np.float32)
    return [
        cycles_of(ms_ops.roiaware_pool3d, **args),
        cycles_of(samples.run, ms_ops.roiaware_pool3d, args, "arrays", grad),
        cycles_of(ms_ops.roipoint_pool3d, **sample_args(tensors, 128)),
        cycles_of(ms_ops.points_in_boxes_all, **inside_args(tensors)),
    ]


@pytest.mark.parametrize(
    ("axis", "sizes"),
    [
        ("points", [1000, 2100, 5000, 14_000, 33_000, 70_000, 200_000]),
        ("channels", [1, 3, 16, 17, 64, 65, 256, 257, 512]),
        ("boxes", [1, 6, 41, 128, 129, 200, 260, 500]),
    ],
)
def test_no_cliff(axis, sizes):
    usual = {"boxes": 6, "points": 2000, "channels": 4, "spread": 15}
    cycles = [cycles_of_each(scene(**{**usual, axis: size})) for size in sizes]
    for each in np.transpose(cycles):
        assert_no_cliff(each, sizes)


def test_no_cliff_as_the_voxels_grow_in_number():
    sides, tensors = [1, 2, 3, 6, 8, 9, 14, 28], scene(6, 2000, 4)
    for each in np.transpose([cycles_of_each(tensors, side)[:2] for side in sides]):
        assert_no_cliff(each, np.power(sides, 3))


@pytest.mark.parametrize("boxes", [1, 6, 500])
def test_all_cores_take_part_in_the_gradient_however_many_the_boxes(boxes):
    """No core has a tenth of a launch's work, except in counting, where each has whole boxes."""
    objects, points, features = scene(6, 12_000, 16, spread=6)
    rois = floats(proposals(np.random.default_rng(0), objects, boxes))
    args = voxel_args((rois, points[np.argsort(points[:, 1])], features), 9)
    for launch in launches_like_cpu("ascend910b", "roiaware_pool3d", args):
        if launch.kernel != "MsOpsBoxCounts":
            assert max(launch.core_work) < sum(launch.core_work) / 10, launch.kernel


def test_what_a_point_in_a_box_costs():
    """In cycles of one core, with every launch and its set-up."""
    boxes, points, features = scene(40, 4000, 16, spread=2)
    boxes[:] = [0, 0, -1, 6, 6, 4, 0.3]
    pooling, gradient, *_ = cycles_of_each((boxes, points, features), out_size=6)
    assert pooling < 110 * len(points)
    assert gradient < 300 * len(points)


@every_chip
def test_kitti_gives_the_published_counts(soc):
    points, boxes, counts = scan("kitti")
    with on(f"emulator-{soc}"):
        *_, lists = ms_ops.roiaware_pool3d(boxes, points, points, 14, return_indices=True)
        inside = ms_ops.points_in_boxes_all(points[None], boxes[None])
    assert lists[..., 0].sum(axis=(1, 2, 3)).tolist() == counts.tolist()
    assert inside[0].sum(axis=0).tolist() == counts.tolist()


@pytest.mark.huge
@two_chips
@pytest.mark.parametrize("mode", MODES)
def test_1000_rois_and_200_000_points(soc, mode):
    objects, points, features = scene(100, 200_000, 16, spread=40)
    rois = floats(proposals(np.random.default_rng(0), objects, 1000))
    tensors = rois, points, features
    launches_like_cpu(soc, "roiaware_pool3d", voxel_args(tensors, 14, mode=mode))
    launches_like_cpu(soc, "roipoint_pool3d", sample_args(tensors, 512))
    launches_like_cpu(soc, "points_in_boxes_part", inside_args(tensors))


@pytest.mark.huge
@two_chips
@pytest.mark.parametrize(
    ("sizes", "out_size"),
    [((2, 5000, 5000), 14), ((1, 200_000, 2), 128)],
    ids=["channels", "voxels"],
)
def test_5000_channels_or_two_million_voxels(soc, sizes, out_size):
    args = voxel_args(scene(*sizes), out_size, max_pts_per_voxel=8, return_indices=True)
    launches_like_cpu(soc, "roiaware_pool3d", args)
