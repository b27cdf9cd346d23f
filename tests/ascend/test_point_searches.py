"""Furthest points, ball query and nearest neighbours, across tiles, passes and cores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops import samples
from tests.ascend.support import assert_no_cliff, checked_launches, cycles_of, every_chip, two_chips
from tests.support import assert_close, on

SEARCHES = ("ball_query", "knn", "three_nn")
FLOATS = st.sampled_from(["float32", "float16"])
KINDS = st.sampled_from(["smooth", "ties", "dirty", "overflowing"])
# A search's tile has up to 2,048 points and its pass 128 slots; sampling has 2,048 and 256.
POINTS = st.sampled_from([1, 5, 64, 65, 300, 2048, 2049, 2561, 5200])
SLOTS = st.sampled_from([1, 7, 8, 17, 128, 129, 257, 300])


def cloud(batch, points, kind="smooth", dtype="float32"):
    rng = np.random.default_rng(points)
    xyz = rng.normal(size=(batch, points, 3))
    if kind != "smooth":
        xyz = np.round(xyz * 2) / 2
    if kind == "dirty":
        xyz.flat[[0, *rng.integers(xyz.size, size=3)]] = np.nan, np.inf, -np.inf, 1e30
    with np.errstate(over="ignore"):
        return samples.cast(xyz * (1e19 if kind == "overflowing" else 1), dtype)


def search(name, xyz, centres, slots, radii=(0, 0.6)):
    if name == "three_nn":
        return {"target": centres, "source": xyz}
    if name == "knn":
        return {"k": slots, "xyz": xyz, "center_xyz": centres}
    sizes = {"min_radius": radii[0], "max_radius": radii[1], "sample_num": slots}
    return {**sizes, "xyz": xyz, "center_xyz": centres}


@every_chip
@pytest.mark.parametrize("name", SEARCHES)
@settings(max_examples=20)
@given(
    sizes=st.tuples(st.integers(1, 2), POINTS, st.sampled_from([1, 7, 17, 70]), SLOTS),
    kind=KINDS,
    dtypes=st.tuples(FLOATS, FLOATS),
    variant=st.booleans(),
)
def test_search_of_any_sizes(soc, name, sizes, kind, dtypes, variant):
    batch, points, centres, slots = sizes
    xyz = cloud(batch, points, kind, dtypes[0])
    center_xyz = cloud(batch, min(centres, 2000 // slots), kind, dtypes[1])
    args = search(name, xyz, center_xyz, slots, (0.5, np.inf) if variant else (0, 1))
    if name == "knn" and variant:
        args.update(xyz=xyz.swapaxes(1, 2), center_xyz=center_xyz.swapaxes(1, 2), transposed=True)
    checked_launches(soc, name, args)


@two_chips
@pytest.mark.parametrize("name", ["ball_query", "knn"])
@pytest.mark.parametrize("kind", ["ties", "overflowing"])
def test_lists_longer_than_the_cloud_go_on_across_passes_and_tiles(soc, name, kind):
    args = search(name, cloud(1, 2100, kind), cloud(1, 2, kind), 2300, (0, np.inf))
    checked_launches(soc, name, args)


@every_chip
@settings(max_examples=20)
@given(batch=st.sampled_from([1, 2, 9]), points=POINTS, picks=SLOTS, kind=KINDS, dtype=FLOATS)
def test_furthest_points_of_any_sizes(soc, batch, points, picks, kind, dtype):
    args = {"points_xyz": cloud(batch, points, kind, dtype), "num_points": -(-picks // batch)}
    checked_launches(soc, "furthest_point_sample", args)


@two_chips
@pytest.mark.parametrize(("batch", "points", "dtype"), [(9, 131, "f4"), (1, 4100, "f2")])
def test_furthest_points_from_a_matrix_read_only_its_diagonal_and_their_rows(
    soc, batch, points, dtype
):
    matrix = np.random.default_rng(0).integers(-3, 1000, (batch, points, points)).astype(dtype)
    matrix[:, 0, 0] = matrix[:, -1, -1] = matrix[:, 1, 5] = np.nan
    matrix[:, 1, -1] = matrix[:, 1, -2] = np.inf
    args = {"points_dist": matrix, "num_points": 10}
    (launch,) = checked_launches(soc, "furthest_point_sample_with_dist", args)
    # A block for each diagonal entry; then for each pick a row.
    assert launch.gm_bytes <= batch * points * (32 + 10 * 4)


@every_chip
@pytest.mark.parametrize("kind", ["smooth", "ties", "dirty"])
@pytest.mark.parametrize(
    ("batch", "points", "channels", "picks", "dtypes"),
    # A tile has up to 1,024 points, a step 8,192 values, and UB 128 channels of the pick.
    [
        (9, 5, 1, 7, ("float16", "float16")),
        (2, 64, 129, 9, ("float32", "float16")),
        (1, 131, 300, 5, ("float16", "float32")),
        (1, 300, 4, 257, ("float32", "float32")),
        (2, 1024, 9, 8, ("float32", "float32")),
        (1, 2051, 140, 4, ("float32", "float16")),
    ],
)
def test_furthest_rows_across_tiles_and_channels(soc, kind, batch, points, channels, picks, dtypes):
    features = cloud(batch, channels * points, kind, dtypes[1])[..., 1]
    args = {"points_xyz": cloud(batch, points, kind, dtypes[0]), "num_points": picks}
    args["features"] = features.reshape(batch, channels, points)
    checked_launches(soc, "furthest_point_sample_with_features", args)


@every_chip
@pytest.mark.parametrize("name", SEARCHES)
def test_searches_are_shared_and_move_their_data_by_dma(soc, name):
    args = search(name, cloud(2, 2560), cloud(2, 336), 16, (0, 0.2))
    *_, launch = checked_launches(soc, name, args)
    assert launch.block_dim >= 8
    assert launch.scalar_gm_accesses == 0


@every_chip
def test_a_cloud_that_fits_ub_is_read_once_by_a_core_of_its_own(soc):
    args = {"points_xyz": cloud(8, 6144), "num_points": 32}
    _, launch = checked_launches(soc, "furthest_point_sample", args)
    assert launch.block_dim == 8
    assert launch.gm_bytes == args["points_xyz"].nbytes + 8 * 32 * 4


@two_chips
@pytest.mark.parametrize("kind", ["ties", "dirty", "overflowing"])
# UB holds all the gaps and some of the points; the gaps alone; and some of the gaps.
@pytest.mark.parametrize(("points", "dtype"), [(9001, "f4"), (26_000, "f2"), (30_003, "f4")])
def test_furthest_points_of_clouds_that_ub_holds_in_part(soc, kind, points, dtype):
    batch = 9 if soc == "ascend310p" and kind == "ties" else 1
    xyz = cloud(batch, points, kind, np.dtype(dtype).name)
    checked_launches(soc, "furthest_point_sample", {"points_xyz": xyz, "num_points": 12})


@two_chips
def test_furthest_rows_of_a_cloud_whose_gaps_leave_ub(soc):
    features = cloud(1, 12_001, "dirty").swapaxes(1, 2)
    args = {"points_xyz": cloud(1, 12_001, "ties"), "features": features, "num_points": 9}
    checked_launches(soc, "furthest_point_sample_with_features", args)


@pytest.mark.parametrize("k", [1, 16, 17, 100])
def test_neighbours_in_a_cloud_whose_every_point_is_nearer_than_the_last(k):
    xyz = np.zeros((1, 5000, 3), np.float32)
    xyz[..., 0] = np.arange(5000)[::-1] // 3
    checked_launches("ascend910b", "knn", search("knn", xyz, xyz[:, [-1, 2500]], k))


def cycles_of_a_pick(name, **args):
    function = samples.function_of(name)
    return (
        cycles_of(function, **args, num_points=5) - cycles_of(function, **args, num_points=1)
    ) / 4


SIZES = [1000, 2048, 2049, 6144, 6145, 16_384, 26_624, 26_625, 200_000]


def test_sampling_has_no_cliff_where_a_cloud_leaves_ub():
    cycles = [cycles_of_a_pick("furthest_point_sample", points_xyz=cloud(1, n)) for n in SIZES]
    assert_no_cliff(cycles, SIZES)
    # Loading a point and its gap, with no overlap, would take 0.4 cycles beyond the work's 0.35.
    assert cycles[-1] < 0.5 * SIZES[-1]


def test_sampling_from_a_matrix_has_no_cliff():
    sizes = [1000, 2048, 4096, 4097]
    matrices = (np.ones((1, n, n), np.float16) for n in sizes)
    name = "furthest_point_sample_with_dist"
    assert_no_cliff([cycles_of_a_pick(name, points_dist=each) for each in matrices], sizes)


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param([(n, 4) for n in (1000, 1024, 1025, 9216, 9217, 200_000)], id="points"),
        pytest.param([(2048, c) for c in (1, 8, 9, 128, 129, 512)], id="channels"),
    ],
)
def test_sampling_by_features_has_no_cliff(sizes):
    name = "furthest_point_sample_with_features"
    cycles = [
        cycles_of_a_pick(name, points_xyz=cloud(1, n), features=np.ones((1, c, n), np.float32))
        for n, c in sizes
    ]
    assert_no_cliff(cycles, [n * (c + 3) for n, c in sizes])


@pytest.mark.parametrize("name", ["knn", "three_nn"])
def test_nearest_neighbours_have_no_cliff(name):
    function, centres = getattr(ms_ops, name), cloud(1, 160)
    cycles = [cycles_of(function, **search(name, cloud(1, n), centres, 16)) for n in SIZES]
    assert_no_cliff(cycles, SIZES)


@pytest.mark.parametrize(
    ("name", "sizes", "vendor_cycles"),
    [
        ("furthest_point_sample", (5800, 64), 169_499),
        ("furthest_point_sample", (100_000, 64), 5_243_052),
        ("furthest_point_sample_with_dist", (1000, 125), 177_255),
        ("knn", (1000, 1001, 100), 114_449),
        ("three_nn", (256, 1024, 3), 61_785),
    ],
)
def test_no_more_cycles_than_the_vendors_kernel(name, sizes, vendor_cycles):
    """The figures are the modelled cycles of DrivingSDK's kernels alone, at these sizes."""
    points, chosen, *slots = sizes
    if slots:
        args = search(name, cloud(1, points), cloud(1, chosen), *slots)
    elif name == "furthest_point_sample":
        args = {"points_xyz": cloud(1, points), "num_points": chosen}
    else:
        matrix = np.random.default_rng(0).random((1, points, points), np.float32)
        args = {"points_dist": matrix, "num_points": chosen}
    assert cycles_of(getattr(ms_ops, name), **args) <= vendor_cycles


def test_knn_makes_no_round_trip_for_each_neighbour():
    few, many = (cycles_of(ms_ops.knn, k, cloud(1, 4096), cloud(1, 640)) for k in (1, 32))
    assert many < 1.5 * few


@pytest.mark.huge
@two_chips
@pytest.mark.parametrize(
    ("name", "points", "centres", "slots"),
    [
        ("ball_query", 200_000, 2048, 64),
        ("ball_query", 200_000, 64, 5000),
        ("knn", 200_000, 1024, 16),
        ("knn", 200_000, 8, 5000),
        ("three_nn", 200_000, 1024, 3),
        ("three_nn", 1024, 200_000, 3),
        ("furthest_point_sample", 200_000, 0, 2048),
    ],
)
def test_full_size(soc, name, points, centres, slots):
    if name in SEARCHES:
        args = search(name, cloud(1, points), cloud(1, centres), slots)
    else:
        args = {"points_xyz": cloud(1, points), "num_points": slots}
    function = getattr(ms_ops, name)
    with on("cpu"):
        wanted = samples.run(function, args, "arrays")
    with on(f"emulator-{soc}"):
        assert_close(samples.run(function, args, "arrays"), wanted, 1e-6)


def ball_cycles(points=4096, centres=80, slots=32, radius=0.01):
    """By default no list fills, so every centre meets every point."""
    rng = np.random.default_rng(0)
    xyz, center_xyz = (rng.random((1, count, 3), np.float32) for count in (points, centres))
    return cycles_of(ms_ops.ball_query, 0.0, radius, slots, xyz, center_xyz)


@pytest.mark.parametrize(
    ("axis", "sizes"),
    [
        ("points", [1000, 2048, 2049, 4096, 16_384, 65_536, 200_000]),
        ("centres", [1, 40, 41, 256, 2560, 2561]),
    ],
)
def test_ball_query_has_no_cliff(axis, sizes):
    assert_no_cliff([ball_cycles(**{axis: size}) for size in sizes], sizes)


def test_ball_query_has_no_cliff_as_its_lists_grow():
    sizes = [1, 16, 64, 128, 129, 256, 257, 512]
    assert_no_cliff([ball_cycles(slots=size, radius=0.4) for size in sizes], sizes)


def test_full_lists_end_a_ball_query_early():
    assert ball_cycles(65_536, radius=0.4) < ball_cycles(65_536) / 2
