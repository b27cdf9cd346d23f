"""The host side, the launch records, and the cache of compiled files."""

import ctypes
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ms_ops import native
from ms_ops.emulator import EmulatorError, Project, record_launches, runtime

PROBES = Path(__file__).parent / "probes"
X = np.arange(1024, dtype=np.float32)


@pytest.mark.parametrize(
    ("soc", "dtype"),
    [("ascend910b", "float32"), ("ascend910_93", "float16"), ("ascend310p", "float16")],
)
def test_queues_carry_tiles_through_every_core(probes, soc, dtype):
    x = X.astype(dtype).reshape(8, 128)[::-1]
    (y,) = probes.run("Doubled", [x], {"line": 0, "cores": 3}, soc=soc)
    assert y.dtype == dtype
    np.testing.assert_array_equal(y, 2 * x)


def test_an_output_that_the_kernel_cleared_takes_atomics_from_every_core(probes):
    (y,) = probes.run("Doubled", [X], {"line": 0, "cores": 5, "key": 2})
    np.testing.assert_array_equal(y, 10 * X)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (0, "DataCopy at .*: byte 0 of the output 'y' comes from bytes that were never written"),
        (1, "GetValue at .*: byte 0 of the output 'y' was never written, or .* were not"),
        (2, "byte 0 of the output 'y', which has 4096, is left unwritten"),
    ],
    ids=["adds", "reads", "leaves"],
)
def test_init_value_clears_nothing_and_the_error_says_why(probes, line, fault):
    why = "InitValue does not clear 'y', since CANN clears only .* first launch needed"
    with pytest.raises(EmulatorError, match=rf"{fault}; {why}.* \[undefined\]$"):
        probes.run("Doubled", [X], {"line": line, "bad": True, "key": 2})


def test_a_host_that_asked_for_no_clearing_is_not_told_of_it(probes):
    with pytest.raises(EmulatorError, match=r"is left unwritten \[undefined\]$"):
        probes.run("Doubled", [X], {"line": 2})


def test_empty_tensors(probes):
    assert probes.run("Doubled", [np.zeros((3, 0), np.float32)], [0])[0].shape == (3, 0)


def test_a_call_with_only_empty_outputs_is_neither_tiled_nor_launched(probes):
    with record_launches() as launches:
        probes.run("Doubled", [np.zeros((3, 0), np.float32)], {"line": 0, "cores": 0})
    assert launches == []


def test_records_count_each_launch_in_their_block(probes):
    probes.run("Doubled", [X], [0])
    with record_launches() as outer:
        probes.run("Doubled", [X], {"line": 0, "cores": 3})
        with record_launches() as inner:
            probes.run("Doubled", [X[:128]], [0])
    first, second = outer
    assert inner == [second]
    assert (first.kernel, first.block_dim, first.gm_bytes) == ("Doubled", 3, 2 * X.nbytes)
    assert (first.vector_calls, first.scalar_gm_accesses, first.ub_bytes) == (8, 0, 4 * 512)
    (tile,) = second.core_work
    assert tile > 0 and first.core_work == (3 * tile, 3 * tile, 2 * tile)


def test_definition(probes):
    assert probes.op_types() == ["Calls", "Doubled", "Faults"]
    definition = probes.describe("Doubled")
    assert [
        (t.name, t.dtypes, t.auto_contiguous) for t in definition.inputs + definition.outputs
    ] == [
        ("x", ("float32", "float16"), True),
        ("y", ("float32", "float16"), False),
    ]
    attrs = {attr.name: (attr.type, attr.required, attr.default) for attr in definition.attrs}
    assert list(attrs)[:3] == ["line", "bad", "cores"]
    assert (attrs["line"], attrs["bad"], attrs["scalar"]) == (
        ("int", True, 0),
        ("bool", False, False),
        ("float", False, 2.5),
    )
    assert set(definition.socs) == {"ascend910b", "ascend910_93", "ascend310p", "ascend950"}
    assert probes.describe("Doubled", soc="ascend310p").inputs[0].dtypes == ("float16",)


def test_host_calls_need_no_data(probes):
    huge = [((3, 2**33), "float16")]
    assert probes.infer("Doubled", huge, [0]) == huge
    tiling = probes.tiling(
        "Doubled", huge, {"line": 7, "bad": True, "cores": 9, "key": 2, "third": 5}
    )
    assert tiling.fields == {
        "bad": 1,
        "elements": 3 * 2**33,
        "line": 7,
        "scalar": 2.5,
        "options": [0, 0, 5],
    }
    assert (tiling.block_dim, tiling.key, tiling.workspace_bytes) == (9, 2, 4096)
    huge = [((2**33,), "float32")]
    assert probes.dry_run("Doubled", huge, [0], fields={"elements": 0}) == 4 * 512
    with pytest.raises(EmulatorError, match="outside argument 0 of a dry run"):
        probes.dry_run("Doubled", huge, [0], fields={})


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        (("Tripled", [X], [0]), {}, ValueError, r"no host file has OP_ADD\(Tripled\)"),
        (("Doubled", [X], [0]), {"soc": "ascend1"}, ValueError, "soc must be one of"),
        (("Doubled", [X], [0]), {"soc": "ascend310p"}, EmulatorError, "types for x=float32"),
        (("Faults", [X.astype(int)], [0]), {}, EmulatorError, "types for x=int64"),
        (("Doubled", [X, X], [0]), {}, EmulatorError, "expected 1 inputs, got 2"),
        (("Doubled", [X]), {}, TypeError, "'line' is missing"),
        (("Doubled", [X], {"line": 0, "lime": 0}), {}, TypeError, "the attributes are"),
        (("Doubled", [X], [0] * 10), {}, TypeError, "the attributes are"),
        (("Doubled", [X], [0.5]), {}, TypeError, "line must be int"),
        (("Doubled", [X], [2**63]), {}, ValueError, "must fit int64"),
        (("Doubled", [X], [0]), {"input_dtypes": ["float16"]}, TypeError, "cannot hold float16"),
        (("Doubled", [X.astype(">f4")], [0]), {}, TypeError, "cannot hold float32"),
    ],
)
def test_bad_calls(probes, arguments, options, error, words):
    with pytest.raises(error, match=words):
        probes.run(*arguments, **options)


def test_folder_without_the_layout(tmp_path):
    with pytest.raises(ValueError, match="op_host and op_kernel"):
        Project(tmp_path)


def test_library_launches_on_many_threads_at_once(probes):
    library = ctypes.CDLL(str(probes.library("Doubled", "ascend910b", ["float32"])))

    def launch(cores):
        x = np.full(2**16, cores, np.float32)
        y, types = np.empty_like(x), [(x.shape, "float32")]
        attrs = {"line": 0, "bad": 0, "cores": cores}
        runtime.launch(
            library,
            native.make_call("Doubled", types, types, attrs, [x.ctypes.data, y.ctypes.data]),
        )
        return set(y.tolist())

    with record_launches() as launches, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(launch, range(1, 17))) == [{2 * cores} for cores in range(1, 17)]
    assert sorted(record.block_dim for record in launches) == list(range(1, 17))


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(PROBES, tmp_path / "a folder"))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_cache_follows_content_and_not_place(probes, copy):
    def libraries(project):
        return [project.library(op, "ascend910b", ["float32"]) for op in ("Faults", "Doubled")]

    assert libraries(Project(copy)) == libraries(probes)
    edit(copy / "op_kernel/doubled.cpp", "Add(sum,", '#include "step.h"\n(sum,')
    for step, expected in (("Mul", X * X), ("Max", X)):
        (copy / "op_kernel/step.h").write_text(step)
        # Several threads race to compile it.
        with ThreadPoolExecutor(3) as pool:
            for (y,) in pool.map(lambda _: Project(copy).run("Doubled", [X], [0]), range(3)):
                np.testing.assert_array_equal(y, expected)
    assert libraries(Project(copy))[0] == libraries(probes)[0]


def test_910b_and_910_93_share_a_compiled_kernel(probes):
    probes.library("Faults", "ascend910b", ["float32"])
    before = set(runtime.folder().glob("faults-*.o"))
    probes.library("Faults", "ascend910_93", ["float32"])
    assert before and set(runtime.folder().glob("faults-*.o")) == before


def test_messages_follow_line_directives(copy):
    edit(
        copy / "op_kernel/doubled.cpp",
        "    DataCopy(tile,",
        '#line 70 "mine/kernel.cpp"\nDataCopy(tile,',
    )
    with pytest.raises(EmulatorError, match="DataCopy at mine/kernel.cpp:70: it reads"):
        Project(copy).run("Doubled", [X[:100]], [0])


@pytest.mark.parametrize(
    ("statement", "words"),
    [("Conjure(sum);", "Conjure"), ("float f = at; f = f * 0.1;", "double-promotion")],
)
def test_source_that_does_not_compile(copy, statement, words):
    edit(copy / "op_kernel/doubled.cpp", "in.FreeTensor(tile);", statement)
    with pytest.raises(
        EmulatorError, match=rf"(?s)doubled does not compile.*doubled.cpp:\d+.*{words}"
    ):
        Project(copy).run("Doubled", [X], [0])


def test_missing_compiler_is_one_line(copy, monkeypatch):
    runtime.library()
    edit(copy / "op_host/probes.cpp", "4096", "8192")
    monkeypatch.setenv("CXX", "no-such-compiler -O3")
    with pytest.raises(EmulatorError, match=r"\A.*'no-such-compiler' was not found; .* set CXX\Z"):
        Project(copy).describe("Faults")


def doubled_with(copy, x_types, y_types):
    """`Doubled`, whose columns are float and half, with these lists for `DataTypeForBinQuery`."""
    host = copy / "op_host" / "probes.cpp"
    asked = [
        f"{tensor}.DataTypeForBinQuery({{{types.replace('FLOAT', 'ge::DT_FLOAT')}}});"
        for tensor, types in (('Input("x")', x_types), ('Output("y")', y_types))
    ]
    config = "OpAICoreConfig config;"
    host.write_text(host.read_text().replace(config, " ".join([*asked, config])))
    return Project(copy)


def test_a_column_runs_the_binary_that_it_asks_for(probes, copy):
    assert probes.describe("Doubled").binaries == (0, 1)
    project = doubled_with(copy, "FLOAT, FLOAT", "FLOAT, FLOAT")
    assert project.describe("Doubled").binaries == (0, 0)
    # This kernel does depend on its types, so the binary for float overruns a tensor of half.
    with pytest.raises(EmulatorError, match="outside the input 'x'"):
        project.run("Doubled", [X.astype(np.float16)], [0])


def test_a_column_that_asks_for_no_columns_types_keeps_its_binary(copy):
    project = doubled_with(copy, "FLOAT, FLOAT", "FLOAT, FLOAT16")
    assert project.describe("Doubled").binaries == (0, 1)


def test_the_types_for_binaries_are_one_for_each_column(copy):
    with pytest.raises(EmulatorError, match="lists of 'x' must each have 2 entries"):
        doubled_with(copy, "FLOAT", "FLOAT, FLOAT").describe("Doubled")
