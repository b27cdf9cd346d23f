"""What the emulator's calls compute, held to NumPy. The calls are in op_kernel/calls.cpp."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ms_ops.emulator import EmulatorError

SOURCE = (Path(__file__).parent / "probes/op_kernel/calls.cpp").read_text().splitlines()
LINES = {
    found[1]: number
    for number, line in enumerate(SOURCE, 1)
    if (found := re.match(r"  CASE\((\w+)\)", line))
}
TYPES = ["float32", "float16", "int32", "int16", "uint8", "int64", "bfloat16"]
REALS, ARITHMETIC = TYPES[:2], TYPES[:4]
MODES = ["none", "rint", "floor", "ceil", "round", "trunc", "odd"]
BYTES, N = 4096, 200


def operands(dtype):
    """Three buffers of small values: quarters for the reals, so that sums are exact."""
    values = np.random.default_rng(0).integers(-30, 30, (3, BYTES // np.dtype(dtype).itemsize))
    return (values / 4 if dtype in REALS else values).astype(dtype)


@pytest.fixture
def call(probes):
    def run(name, a, b, d, p=0, q=0, soc="ascend910b"):
        x = np.concatenate([np.resize(part.view(np.uint8), BYTES) for part in (a, b, d)])
        attrs = {"line": LINES[name], "first": TYPES.index(a.dtype.name), "second": p, "third": q}
        (y,) = probes.run("Calls", [x], attrs, soc=soc)
        assert_array_equal(y[: 2 * BYTES], x[: 2 * BYTES])
        return y[2 * BYTES :].view(d.dtype)

    return run


def overlaid(d, values):
    return np.concatenate([np.ravel(values).astype(d.dtype), d[np.size(values) :]])


EXACT = {
    "add": (ARITHMETIC, lambda a, b, d, s: a + b),
    "sub": (ARITHMETIC, lambda a, b, d, s: a - b),
    "mul": (ARITHMETIC, lambda a, b, d, s: a * b),
    "div": (REALS, lambda a, b, d, s: a / b),
    "max": (ARITHMETIC, lambda a, b, d, s: np.maximum(a, b)),
    "min": (ARITHMETIC, lambda a, b, d, s: np.minimum(a, b)),
    "and": (["int16"], lambda a, b, d, s: a & b),
    "or": (["int16"], lambda a, b, d, s: a | b),
    "not": (["int16"], lambda a, b, d, s: ~a),
    "adds": (ARITHMETIC, lambda a, b, d, s: a + s),
    "muls": (ARITHMETIC, lambda a, b, d, s: a * s),
    "maxs": (ARITHMETIC, lambda a, b, d, s: np.maximum(a, s)),
    "mins": (ARITHMETIC, lambda a, b, d, s: np.minimum(a, s)),
    "shift_left": (["int32", "int16"], lambda a, b, d, s: a << s),
    "shift_right": (["int32", "int16"], lambda a, b, d, s: a >> s),
    "abs": (REALS, lambda a, b, d, s: np.abs(a)),
    "relu": (REALS, lambda a, b, d, s: np.maximum(a, 0)),
    "leaky_relu": (REALS, lambda a, b, d, s: np.where(a < 0, a * s, a)),
    "sqrt": (REALS, lambda a, b, d, s: np.sqrt(a)),
    "floor": (REALS, lambda a, b, d, s: np.floor(a)),
    "ceil": (REALS, lambda a, b, d, s: np.ceil(a)),
    "round": (REALS, lambda a, b, d, s: np.rint(a)),
    "trunc": (REALS, lambda a, b, d, s: np.trunc(a)),
    "axpy": (["float32"], lambda a, b, d, s: a * s + d),
    "mul_add_dst": (["float32"], lambda a, b, d, s: a * b + d),
    "fused_mul_add": (["float32"], lambda a, b, d, s: a * d + b),
    "duplicate": (ARITHMETIC, lambda a, b, d, s: np.full(N, s)),
    "vec_index": (ARITHMETIC, lambda a, b, d, s: s + np.arange(N)),
    "progression": (ARITHMETIC, lambda a, b, d, s: s + 3 * np.arange(N)),
    "whole_tensors": (ARITHMETIC, lambda a, b, d, s: a - b),
    "counter_mode": (ARITHMETIC, lambda a, b, d, s: a + b),
}


@pytest.mark.parametrize(("name", "dtype"), [(name, t) for name in EXACT for t in EXACT[name][0]])
def test_count_forms_are_exact_and_leave_the_rest(call, name, dtype):
    a, b, d = operands(dtype)
    # Arbitrary bits bring NaNs, infinities, subnormals, rounding and overflow.
    for part, seed in ((a, 1), (b, 2)):
        part[100:N] = np.frombuffer(np.random.default_rng(seed).bytes(part[100:N].nbytes), dtype)
    with np.errstate(all="ignore"):
        expected = EXACT[name][1](a[:N], b[:N], d[:N], np.array(2.5).astype(dtype))
    assert_array_equal(call(name, a, b, d), overlaid(d, expected))


@pytest.mark.parametrize(
    ("name", "function", "tolerance"),
    [
        ("exp", np.exp, 1e-6),
        ("ln", np.log, 1e-6),
        ("sin", np.sin, 1e-6),
        ("cos", np.cos, 1e-6),
        ("reciprocal", np.reciprocal, 1e-3),
        ("rsqrt", lambda a: a**-0.5, 1e-3),
    ],
)
def test_functions_are_close(call, name, function, tolerance):
    a, b, d = operands("float32")
    a = np.abs(a) + np.float32(0.1)
    assert_allclose(call(name, a, b, d)[:N], function(a[:N].astype(float)), rtol=tolerance)


def test_reciprocal_is_as_coarse_as_the_device(call):
    a = np.linspace(1, 2, N, dtype=np.float32)
    assert np.abs(call("reciprocal", a, a, a)[:N] * a - 1).max() > 1e-4


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize(
    ("name", "lanes"),
    [
        ("leading_mask", range(3)),
        ("leading_mask", range(43)),
        ("leading_mask", range(64)),
        ("bit_mask", [0, 5, 7, 20, 21, 22, 23, 63]),
        ("register_mask", [0, 5, 7, 20, 21, 22, 23, 63]),
    ],
)
def test_masks_and_strides(call, name, lanes, dtype):
    a, b, d = operands(dtype)
    width = 32 // a.itemsize
    expected = d.copy()
    for repeat in range(3):
        for block, lane in (divmod(lane, width) for lane in lanes):
            difference = a[(9 * repeat + block) * width + lane] - b[repeat * width + lane]
            expected[(16 * repeat + 2 * block) * width + lane] = difference
    assert_array_equal(call(name, a, b, d, p=len(lanes)), expected)


def test_repeats_fold_into_src1(call):
    a, b, d = operands("float32")
    assert_array_equal(call("fold", a, b, d), overlaid(d, d[:64] + a[:320].reshape(5, 64).sum(0)))


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize(
    "mode",
    list(enumerate([np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal])),
)
def test_compare_packs_bits_lowest_first(call, mode, dtype):
    a, b, d = operands(dtype)
    a[::9], a[1::9], b[::7] = np.nan, 2.5, a[::7]
    d = d.view(np.uint8)
    for name, other in (("compare", b[:256]), ("compare_scalar", 2.5)):
        bits = np.packbits(mode[1](a[:256], other), bitorder="little")
        assert_array_equal(call(name, a, b, d, p=mode[0]), overlaid(d, bits))


@pytest.mark.parametrize("dtype", REALS)
def test_select_in_its_three_modes(call, dtype):
    a, _, d = operands(dtype)
    b = np.random.default_rng(1).integers(0, 256, BYTES, np.uint8)
    bits = np.unpackbits(b, bitorder="little")
    first_repeat = np.resize(bits[: 256 // a.itemsize], N)
    assert_array_equal(
        call("select", a, b, d, p=0), overlaid(d, np.where(first_repeat, a[:N], d[:N]))
    )
    assert_array_equal(call("select", a, b, d, p=2), overlaid(d, np.where(bits[:N], a[:N], d[:N])))
    assert_array_equal(call("select_scalar", a, b, d), overlaid(d, np.where(bits[:N], a[:N], 2.5)))


@pytest.mark.parametrize("dtype", REALS)
def test_gather_and_scatter_take_byte_offsets(call, dtype):
    a, _, d = operands(dtype)
    index = np.random.default_rng(1).permutation(1000)
    offsets = (index * a.itemsize).astype(np.uint32)
    assert_array_equal(call("gather", a, offsets, d), overlaid(d, a[8 + index[:N]]))
    lanes = 256 // a.itemsize
    expected = d.copy()
    expected[:10], expected[2 * lanes :][:10] = a[index[:10]], a[index[lanes:][:10]]
    assert_array_equal(call("gather_repeats", a, offsets, d), expected)
    expected = d.copy()
    expected[8 + index[:N]] = a[:N]
    assert_array_equal(call("scatter", a, offsets, d, soc="ascend950"), expected)


def test_gatherb_moves_blocks(call):
    a, _, d = operands("float32")
    index = np.random.default_rng(1).permutation(128).astype(np.uint32)
    result = call("gather_blocks", a, index * 32, d, soc="ascend950")
    assert_array_equal(result, overlaid(d, a.reshape(-1, 8)[index[:16]]))


@pytest.mark.parametrize("dtype", REALS)
def test_broadcasts(call, dtype):
    a, b, d = operands(dtype)
    assert_array_equal(call("brcb", a, b, d), overlaid(d, np.repeat(a[:24], 32 // a.itemsize)))
    assert_array_equal(call("broadcast", a, b, d, p=0), overlaid(d, np.tile(a[:32], 16)))
    assert_array_equal(call("broadcast", a, b, d, p=1), overlaid(d, np.repeat(a[:16], 32)))


def test_copy_repeats_a_block(call):
    a, b, d = operands("float32")
    assert_array_equal(call("copy", a, b, d), overlaid(d, np.tile(a[:16].reshape(2, 8), 8)))


def test_transpose(call):
    a, b, d = operands("int16")
    assert_array_equal(call("transpose", a, b, d), overlaid(d, a[:256].reshape(16, 16).T))


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_transpose_of_address_lists(call, dtype):
    a, b, d = operands(dtype)
    matrix = a[: 1024 // a.itemsize].reshape(16, -1)
    expected = overlaid(d, matrix.T)
    if dtype == "uint8":  # the high half of each source block goes to the low halves
        expected = d.copy()
        expected.reshape(-1, 32)[:32, :16] = matrix[:, np.r_[16:32, 48:64]].T
    assert_array_equal(call("transpose_lists", a, b, d), expected)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize(
    ("pattern", "soc"), [(1, "ascend910b"), (6, "ascend310p"), (0, "ascend910b"), (0, "ascend310p")]
)
def test_gather_mask(call, pattern, soc, dtype):
    a, _, d = operands(dtype)
    b = np.random.default_rng(1).integers(0, 256, BYTES, np.uint8)
    bits, lanes = np.unpackbits(b, bitorder="little").astype(bool), 256 // a.itemsize
    if pattern:
        kept = a[: 2 * lanes : 2] if pattern == 1 else a[3 : 2 * lanes : 4]
    else:  # a count of 70 is each repeat's, but on 310P the total
        first, second = (min(70, lanes), max(70 - lanes, 0)) if soc == "ascend310p" else (70, 70)
        kept = np.r_[a[:first][bits[:first]], a[2 * lanes :][:second][bits[256:][:second]]]
    expected = overlaid(d, kept)
    expected.view(np.uint64)[-1] = len(kept)
    assert_array_equal(call("compact", a, b, d, p=pattern, soc=soc), expected)


@pytest.mark.parametrize("dtype", REALS)
def test_reductions(call, dtype):
    a, b, d = operands(dtype)
    lanes, bits = 256 // a.itemsize, f"u{a.itemsize}"

    def pairs(values, indices):
        return np.stack([values, np.asarray(indices, bits).view(dtype)], -1)

    assert_array_equal(call("reduce_sum", a, b, d), overlaid(d, a[:N].sum(dtype=float)))
    assert (a[:N] == a[:N].max()).sum() > 1, "the lowest index must win a tie"
    assert_array_equal(call("reduce_max", a, b, d), overlaid(d, pairs(a[:N].max(), a[:N].argmax())))
    assert_array_equal(call("reduce_min", a, b, d), overlaid(d, pairs(a[:N].min(), a[:N].argmin())))
    rows = a[: 3 * lanes].reshape(3, lanes)
    expected = d.copy()
    expected[:6:2] = rows[:, :50].sum(1, dtype=float)
    assert_array_equal(call("whole_sum", a, b, d), expected)
    best = pairs(rows[:, :50].max(1), rows[:, :50].argmax(1))
    for order, stored in enumerate([best, best[:, ::-1], best[:, 0]]):
        assert_array_equal(call("whole_max", a, b, d, p=order), overlaid(d, stored))
    assert_array_equal(call("block_min", a, b, d), overlaid(d, rows.reshape(24, -1).min(1)))
    assert_array_equal(call("block_sum", a, b, d), overlaid(d, rows.reshape(24, -1).sum(1)))
    assert_array_equal(call("pair_sum", a, b, d), overlaid(d, rows.reshape(-1, 2).sum(1)))


def records(scores, indices):
    """As uint64: the score's bits lowest, and the index in the upper half."""
    return scores.view(f"u{scores.itemsize}") | indices.astype(np.uint64) << np.uint64(32)


def tied_scores(dtype, shape):
    choices = [-np.inf, np.inf, *np.arange(-3, 4) / 4]
    return np.random.default_rng(0).choice(choices, shape).astype(dtype)


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("dtype", REALS)
def test_sort32_breaks_ties_by_position_and_not_by_index(call, dtype, soc):
    scores, d = tied_scores(dtype, 96), operands(dtype)[2]
    indices = np.random.default_rng(1).integers(2**32, size=96, dtype=np.uint32)
    order = (np.argsort(-scores.reshape(3, 32), kind="stable") + [[0], [32], [64]]).ravel()
    expected = overlaid(d, scores[order])
    expected.view(np.uint32)[512:608] = indices[order]
    assert_array_equal(call("sort32", scores, indices, d, soc=soc).view("u2"), expected.view("u2"))
    if dtype == "float32":
        found = call("sort32_records", scores, indices, d.view("u8"), soc=soc)
        assert_array_equal(found, overlaid(d.view("u8"), records(scores, indices)[order]))


@pytest.mark.parametrize("suspends", [False, True])
@pytest.mark.parametrize("lists", [2, 3, 4])
@pytest.mark.parametrize("dtype", REALS)
def test_merge_prefers_earlier_lists_and_suspends_at_the_end_of_one(call, dtype, lists, suspends):
    scores = -np.sort(-tied_scores(dtype, (4, 41))).ravel()
    a, d = records(scores, 1000 - np.arange(164)), operands("int64")[2].view("u8")
    third = 20 * suspends
    parts = [41 * i + np.arange(length) for i, length in enumerate([40, 7, third, 33][:lists])]
    order = np.concatenate(parts)
    order = order[np.argsort(-scores[order], kind="stable")]
    if suspends:
        order = order[: np.isin(order, [part[-1] for part in parts]).argmax() + 1]
    expected = overlaid(d, a[order])
    if suspends:
        expected.view("u2")[-4:] = np.bincount(order // 41, minlength=4)
    assert_array_equal(call("merge", a.view(dtype), a, d, p=2**lists - 1, q=third), expected)


def test_each_repeat_merges_its_own_four_lists(call):
    scores = -np.sort(-tied_scores("float32", (12, 5))).reshape(3, 20)
    a, d = records(scores, np.arange(60).reshape(3, 20)), operands("int64")[2].view("u8")
    merged = np.take_along_axis(a, np.argsort(-scores, kind="stable"), 1)
    assert_array_equal(call("merge_repeats", a.view("float32"), a, d), overlaid(d, merged))


def cast(call, values, dtype, mode):
    d = np.zeros(512, "uint16" if dtype == "bfloat16" else dtype)
    return call("cast", values, values, d, MODES.index(mode), TYPES.index(dtype))[: len(values)]


@pytest.mark.parametrize(
    ("source", "target"),
    [("float32", "int32"), ("float32", "int64"), ("float32", "int16"), ("float16", "uint8")],
)
@pytest.mark.parametrize("mode", MODES[1:6])
def test_cast_to_integers_rounds_and_saturates(call, mode, source, target):
    values = np.array(
        [0.5, 1.5, 2.5, -0.5, -1.5, 0.4999, -2.7, 300, 6e4, -6e4, np.inf, -np.inf, np.nan], source
    )
    wide = np.nan_to_num(values.astype(float), posinf=1e30, neginf=-1e30)
    away = np.copysign(np.floor(np.abs(wide) + 0.5), wide)
    rounded = away if mode == "round" else getattr(np, mode)(wide)
    limits = np.iinfo(target)
    assert cast(call, values, target, mode).tolist() == [
        min(max(int(value), limits.min), limits.max) for value in rounded
    ]


@pytest.mark.parametrize("mode", MODES)
def test_cast_to_half_picks_the_right_neighbour(call, mode):
    rng = np.random.default_rng(0)
    below = rng.integers(0, 0x7BFF, 500, np.uint16)
    below[:50] = np.arange(50)  # subnormals
    low, high = (bits.view(np.float16).astype(np.float32) for bits in (below, below + 1))
    share, sign = rng.choice([0, 0.25, 0.5, 0.75], 500), rng.choice([-1, 1], 500)
    up = {
        "floor": sign < 0,
        "ceil": sign > 0,
        "round": share >= 0.5,
        "trunc": False,
        "odd": below % 2 == 0,
    }.get(mode, (share > 0.5) | ((share == 0.5) & (below % 2 == 1)))
    values = (sign * (low + share * (high - low))).astype(np.float32)
    assert_array_equal(
        cast(call, values, "float16", mode), sign * np.where(up & (share > 0), high, low)
    )


def test_other_casts(call):
    big = np.array([65519, 65520, np.inf, np.nan], np.float32)
    assert_array_equal(cast(call, big, "float16", "none"), [65504, np.inf, np.inf, np.nan])
    assert_array_equal(cast(call, big, "float16", "trunc"), [65504, 65504, np.inf, np.nan])
    halves = np.arange(0, 65536, 128, dtype=np.uint16).view(np.float16)
    assert_array_equal(cast(call, halves, "float32", "none"), halves.astype(np.float32))
    odd = np.array([2**24 + 1, 2**24 + 3, -(2**24) - 1], np.int32)
    assert cast(call, odd, "float32", "none").tolist() == [2**24, 2**24 + 4, -(2**24)]
    assert cast(call, odd, "float32", "ceil").tolist() == [2**24 + 2, 2**24 + 4, -(2**24)]
    assert cast(call, odd, "int64", "none").tolist() == odd.tolist()
    wide = np.array([5, 2**40, -(2**40)])
    assert cast(call, wide, "int32", "none").tolist() == [5, 2**31 - 1, -(2**31)]
    assert cast(call, np.array([0, 255], np.uint8), "float16", "none").tolist() == [0, 255]
    ties = np.array([0x3F808000, 0x3F818000, 0x3F808001], np.uint32).view(np.float32)
    assert cast(call, ties, "bfloat16", "rint").tolist() == [0x3F80, 0x3F82, 0x3F81]
    assert cast(call, ties, "bfloat16", "trunc").tolist() == [0x3F80, 0x3F81, 0x3F80]


@pytest.mark.parametrize(("name", "start"), [("rows_in", 1), ("rows_within", 8)])
def test_copy_gaps_count_blocks(call, name, start):
    a, b, d = operands("float32")
    expected = d.copy()
    for row in range(3):
        expected[40 * row :][:16] = a[start + 24 * row :][:16]
    assert_array_equal(call(name, a, b, d), expected)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (2, 0), (1, 4)])
def test_padded_copy_fills_its_last_block(call, left, right):
    """With the padding value, or with the row's first element when no padding is asked for."""
    a, b, d = operands("float32")
    expected = d.copy()
    for row in range(2):
        items = a[1 + 5 * row :][:3]
        expected[16 * row :][:8] = 2.5 if left or right else items[0]
        expected[16 * row + left :][:3] = items
    assert_array_equal(call("padded_rows_in", a, b, d, left, right), expected)


@pytest.mark.parametrize("dtype", ARITHMETIC)
@pytest.mark.parametrize(
    "mode", list(enumerate([lambda old, new: new, np.add, np.maximum, np.minimum]))
)
def test_copy_out_is_exact_and_can_be_atomic(call, mode, dtype):
    a, b, d = operands(dtype)
    expected = d.copy()
    for row in range(2):
        target = expected[1 + 5 * row :][:3]
        target[:] = mode[1](target, a[64 // a.itemsize * row :][:3])
    assert_array_equal(call("rows_out", a, b, d, p=mode[0]), expected)


def test_scalar_helpers(call):
    assert call("scalars", *operands("int64"))[:6].tolist() == [4, -1, 62, 57, 3, 2]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on division by zero")
def test_division_by_zero_is_an_error_and_not_a_crash(call):
    with pytest.raises(EmulatorError, match="divides an integer by zero"):
        call("divide", *operands("uint8"))
