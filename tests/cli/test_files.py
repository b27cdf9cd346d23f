"""Scans and boxes as people have them. The files are written here, by none of the libraries that
read them, but for LAS and compressed PCD."""

import json
import sys

import numpy as np
import pytest

from ms_ops.cli import main
from ms_ops.cli.demo.scene import generate_street
from ms_ops.cli.files import read_boxes, read_points
from tests.support import data_file

SCAN = np.array([[1.5, -2.25, 0.125, 7], [10.75, 0.5, -1, 200], [-3, 4.5, 2, 0]])
BOXES = np.array([[1.5, -2, -1.75, 4, 2, 1.5, 0.25], [10, 0.5, -1.5, 0.75, 0.5, 2, -3]])
FAR = np.array([512_345.678, 5_412_345.678, 300, 0])


def rows(table, separator=" ", end="\n", before="", after=""):
    return "".join(before + separator.join(map(repr, row)) + after + end for row in table.tolist())


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def pcd(scan, kind="ascii", size=4, points=None):
    header = (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS intensity x y z\nSIZE {' '.join([str(size)] * 4)}\n"
        f"TYPE F F F F\nCOUNT 1 1 1 1\nWIDTH {len(scan)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\n"
        f"POINTS {points or len(scan)}\nDATA {kind}\n"
    )
    scan = np.roll(scan, 1, axis=1)
    body = rows(scan).encode() if kind == "ascii" else scan.astype(f"<f{size}").tobytes()
    return header.encode() + body


def ply(scan, kind="ascii", type="float", points=None):
    fields = "".join(f"property {type} {name}\n" for name in ("x", "y", "z", "scalar_Intensity"))
    header = f"ply\nformat {kind} 1.0\nelement vertex {points or len(scan)}\n{fields}end_header\n"
    dtype = ("<" if "little" in kind else ">") + {"float": "f4", "double": "f8"}[type]
    return header.encode() + (
        rows(scan).encode() if kind == "ascii" else scan.astype(dtype).tobytes()
    )


def write_las(path, scan):
    laspy = pytest.importorskip("laspy")
    las = laspy.create(point_format=3)
    las.header.scales, las.header.offsets = [1e-6] * 3, np.round(scan[0, :3])
    las.x, las.y, las.z = scan[:, :3].T
    las.intensity = scan[:, 3].astype(np.uint16)
    las.write(path)
    return path


@pytest.fixture(autouse=True)
def _extra():
    for module in ("charset_normalizer", "laspy", "pypcd4", "trimesh"):
        pytest.importorskip(module, reason="needs the io extra")


COMMAS = rows(SCAN, ",")
TABLES = {
    "spaces": rows(SCAN),
    "aligned": rows(SCAN, "   ", before="  ", after=" "),
    "tabs": rows(SCAN, "\t"),
    "tabs_and_spaces": rows(SCAN, " \t"),
    "commas": COMMAS,
    "commas_and_spaces": "x, y, z, intensity\n" + rows(SCAN, ", "),
    "semicolons": "X;Y;Z;INTENSITY\n" + rows(SCAN, ";"),
    "decimal_commas": "x;y;z;i\n" + rows(SCAN, ";").replace(".", ","),
    "decimal_commas_and_tabs": rows(SCAN, "\t").replace(".", ","),
    "decimal_commas_and_spaces": rows(SCAN).replace(".", ","),
    "quoted": '"x","y","z","i"\n' + rows(SCAN, '","', before='"', after='"'),
    "quoted_decimal_commas": rows(SCAN, '","', before='"', after='"').replace(".", ","),
    "windows": "\ufeffX,Y,Z,Intensity\r\n" + rows(SCAN, ",", "\r\n"),
    "mark_without_header": "\ufeff" + COMMAS,
    "utf16": ("x\ty\tz\ti\r\n" + rows(SCAN, "\t", "\r\n")).encode("utf-16"),
    "latin1": ("Straße am Südtor\nx,y,z,i\n" + COMMAS).encode("cp1252"),
    "empty_rows": "\n\nx,y,z,i\n,,,\n" + rows(SCAN, ",", "\n \n") + ",,,\n",
    "closing_commas": "x,y,z,i,\n" + rows(SCAN, ",", after=","),
    "rows_with_closing_commas": "x,y,z,i\n" + rows(SCAN, ",", after=","),
    "other_order": "Intensity,Z,Y,X\n" + rows(SCAN[:, ::-1], ","),
    "units": "X [m] Y [m] Z [m] Intensity\n" + rows(SCAN),
    "row_of_units": "x,y,z,i\nm,m,m,-\n" + COMMAS,
    "title": "Street 8, east side\n\nx,y,z,i\n" + COMMAS,
    "comments": "# frame 8 of 20\n" + rows(SCAN, end="\n# more\n"),
    "savetxt": "# i z y x\n" + rows(SCAN[:, ::-1], ","),
    "cloudcompare": "//X,Y,Z,R,G,B,Intensity\n3\n" + rows(SCAN[:, [0, 1, 2, 0, 0, 0, 3]], ","),
    "count": "3\n" + rows(SCAN),
    "text_columns": "id,x,y,z,i,label\n" + rows(SCAN, ",", before="p,", after=',"car, red"'),
    "pandas": "0,1,2,3\n" + COMMAS,
    "pandas_index": ",0,1,2,3\n" + rows(SCAN, ",", before="5,"),
    "pandas_index_and_names": ",x,y,z,intensity\n" + rows(SCAN, ",", before="5,"),
}
CLOUDS = {
    "text.pcd": pcd(SCAN),
    "windows.PCD": b"\xef\xbb\xbf" + pcd(SCAN).replace(b"\n", b" \r\n\r\n"),
    "binary.pcd": pcd(SCAN, "binary"),
    "padded.pcd": pcd(SCAN, "binary") + bytes(100),
    "without_count.pcd": pcd(SCAN, "binary").replace(b"COUNT 1 1 1 1\n", b""),
    "punctuation.pcd": pcd(SCAN, "binary").replace(b"intensity x", b"(intensity) x"),
    "text.ply": ply(SCAN),
    "capitals.ply": ply(SCAN).replace(b"float x", b"float X"),
    "pcl.ply": ply(SCAN, "binary_little_endian").replace(b"end_h", b"element face 0\nend_h"),
    "windows.ply": b"\xef\xbb\xbf" + ply(SCAN).replace(b"\n", b" \r\n\r\n"),
    "little.ply": ply(SCAN, "binary_little_endian"),
    "big.ply": ply(SCAN, "binary_big_endian", "double"),
    **{f"{name}.csv": content for name, content in TABLES.items()},
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_scan_reads_as_the_clean_one(name, tmp_path):
    np.testing.assert_array_equal(read_points(saved(tmp_path, name, CLOUDS[name]), None), SCAN)


def test_compressed_pcd(tmp_path):
    from pypcd4 import Encoding, PointCloud

    scan = np.tile(SCAN, (50, 1))
    PointCloud.from_xyzi_points(scan).save(tmp_path / "a.pcd", Encoding.BINARY_COMPRESSED)
    assert b"binary_compressed" in (tmp_path / "a.pcd").read_bytes()
    np.testing.assert_array_equal(read_points(tmp_path / "a.pcd", None), scan)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("stretch", [1, 257])
def test_las(name, stretch, tmp_path):
    found = read_points(write_las(tmp_path / name, SCAN * [1, 1, 1, stretch] + FAR), None)
    np.testing.assert_allclose(found, SCAN / [1, 1, 1, 255] + FAR, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", rows(SCAN + FAR)),
        ("a.pcd", pcd(SCAN + FAR)),
        ("a.pcd", pcd(SCAN + FAR, "binary", 8)),
        ("a.ply", ply(SCAN + FAR)),
        ("a.ply", ply(SCAN + FAR, "binary_little_endian", "double")),
    ],
    ids=["txt", "text_pcd", "binary_pcd", "text_ply", "binary_ply"],
)
def test_map_coordinates_keep_every_digit(name, content, tmp_path):
    np.testing.assert_array_equal(read_points(saved(tmp_path, name, content), None), SCAN + FAR)


def test_colours_are_not_an_intensity_and_empty_cells_are_nan(tmp_path):
    path = saved(tmp_path, "a.csv", "x,y,z,r,g,b\n1,2,3,4,5,6\n,,,4,5,6\n")
    np.testing.assert_array_equal(read_points(path, None), [[1, 2, 3], [np.nan] * 3])


@pytest.mark.parametrize(
    "content",
    [
        rows(BOXES),
        rows(BOXES, after=" Car"),
        rows(BOXES, "\t", after="\ttraffic cone\t0.5"),
        rows(BOXES, ",", after=",nan,nan,3"),
        "Class;X;Y;Z;Length;Width;Height;Heading\n" + rows(BOXES, ";", before="Car;"),
        "x y z w l h yaw\n" + rows(BOXES[:, [0, 1, 2, 4, 3, 5, 6]]),
    ],
    ids=["plain", "class", "class_and_score", "velocities", "class_first", "other_order"],
)
def test_boxes_read_as_the_clean_ones(content, tmp_path):
    np.testing.assert_array_equal(read_boxes(saved(tmp_path, "boxes.txt", content)), BOXES)


@pytest.mark.parametrize("first", [",,,0", "NA,NA,NA,0"])
def test_a_first_point_may_be_missing(first, tmp_path):
    found = read_points(saved(tmp_path, "a.csv", f"x,y,z,i\n{first}\n{COMMAS}"), None)
    np.testing.assert_array_equal(found, [[np.nan] * 3 + [0], *SCAN])


def test_a_header_alone_is_no_boxes(tmp_path):
    assert read_boxes(saved(tmp_path, "a.csv", "x,y,z,dx,dy,dz,yaw,class\n")).shape == (0, 7)


def test_an_array_of_boxes_may_have_more_columns_but_not_before(tmp_path):
    np.save(tmp_path / "after.npy", np.column_stack([BOXES, [[-1, np.nan]] * 2]))
    np.testing.assert_array_equal(read_boxes(tmp_path / "after.npy"), BOXES)
    np.save(tmp_path / "before.npy", np.column_stack([[1, 2], BOXES]))
    with pytest.raises(ValueError, match="box 0 has a negative size.*a row must start with x, y"):
        read_boxes(tmp_path / "before.npy")


BAD_SCANS = [
    ("a.csv", "", "no rows of numbers"),
    ("a.csv", "x,y,z\n", "no finite points"),
    ("a.csv", "# x_mm y_mm z_mm\n1 2 3\n", "no column is named x"),
    ("a.csv", 'x,y,z,t\n1,2,3,"a\n4,5,6,b\n', "quotation mark is not closed"),
    ("a.csv", "1001,1.5,2,3\n1002,2.5,2,3\n1007,1.5,3,3\n", "a row number or a class"),
    ("a.pcd", pcd(SCAN, "binary").replace(b" y z\n", b" y\n"), "differ in length"),
    ("a.csv", bytes(range(256)) * 9, "not a table of text"),
    ("a.csv", "1,2\n3,4\n", "a row needs 3 numbers"),
    ("a.csv", "lat,lon,alt\n1,2,3\n", "no column is named x"),
    ("a.csv", "x [mm],y [mm],z [mm]\n1,2,3\n", "no column is named x"),
    ("a.csv", "x,y,z,x\n1,2,3,4\n", "2 columns are named x"),
    ("a.csv", "x,y,z\n1,5,2,5,3,5\n", "the header has 3 names, but a row 6 cells"),
    ("a.csv", "x,y,z\n\n1,2,3\n4,five,6\n7,8,9\n", "line 4: 'five' is not a number"),
    ("a.csv", "x,y,z\n1,two,3\n4,5,6\n", "line 2: 'two' is not a number"),
    ("a.csv", "1,2,3\n#DIV/0!,5,6\n", "line 2: '#DIV/0!' is not a number"),
    ("a.csv", "x,y,z\nmm,mm,mm\n1,2,3\n", "no column is named x"),
    ("a.csv", "1,2,3,4\n5,6,7\n8,9,10,11\n", "line 2: has 3 cells, where the first row has 4"),
    ("a.csv", "1.5;2;3\n1,234;5;6\n", "line 2: both . and , stand in numbers"),
    ("a.csv", "".join(f"{i},1.5,2,3\n" for i in range(9)), "a row number or a class"),
    ("a.pcd", "", "not a PCD file"),
    ("a.pcd", pcd(SCAN, points=4), "holds 3 points, but its header says 4"),
    ("a.pcd", pcd(SCAN, "binary")[:-16], "holds 2 points, but its header says 3"),
    ("a.pcd", pcd(SCAN, "binary")[:-5], "truncated"),
    ("a.pcd", pcd(SCAN, "binary", points=10**14), "its header says"),
    ("a.pcd", pcd(SCAN).replace(b" z\n", b" w\n"), "no column is named z"),
    ("a.ply", "", "not a PLY file"),
    ("a.ply", "ply\nformat ascii 1.0\n", "not a PLY file"),
    ("a.ply", ply(SCAN[:0]), "no finite points"),
    ("a.ply", ply(SCAN, points=4), "holds 3 points, but its header says 4"),
    ("a.ply", ply(SCAN)[:-9], "truncated"),
    ("a.ply", ply(SCAN, "binary_little_endian")[:-16], "truncated"),
    ("a.las", "LASF", "not a LAS file"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_SCANS, ids=range(len(BAD_SCANS)))
def test_a_bad_scan_gets_one_line(name, content, cause, tmp_path, capfd):
    path = saved(tmp_path, name, content)
    assert main(["demo", "--points", str(path)]) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert f"{path}: " in err and cause in err


@pytest.mark.parametrize("lost", [34, 40])
def test_a_truncated_las_file_gets_one_line(lost, tmp_path, capfd):
    path = saved(tmp_path, "cut.las", write_las(tmp_path / "a.las", SCAN).read_bytes()[:-lost])
    assert main(["demo", "--points", str(path)]) == 2
    err = capfd.readouterr().err
    assert "truncated" in err and err.count("\n") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rows(BOXES[:, :6]), "a row needs 7 numbers"),
        (rows(BOXES, before="Car "), "line 1: 'Car' is not a number"),
        (rows(BOXES, before="1 "), "negative size"),
        (rows(np.abs(BOXES), before="1 ") * 2, "a row number or a class"),
        ("# x,y,z,dx,dy,dz,yaw_deg\n" + rows(BOXES, ","), "no column is named yaw"),
        ("1,2,,4,2,1,0\n", "box 0 has a negative size or a missing value"),
        ("x,y,z,dx,dy,dz,yaw (deg)\n" + rows(BOXES, ","), "no column is named yaw"),
        ("cx,cy,cz,dx,dy,dz,yaw\n" + rows(BOXES, ","), "no column is named z"),
    ],
    ids=[
        "narrow",
        "name_first",
        "number_first",
        "above_zero",
        "comment",
        "gap",
        "degrees",
        "centres",
    ],
)
def test_bad_boxes_name_the_cause(content, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_boxes(saved(tmp_path, "boxes.txt", content))


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypcd4", None)
    with pytest.raises(ValueError, match=r'needs pypcd4: pip install "\.\[io\]"'):
        read_points(saved(tmp_path, "a.pcd", pcd(SCAN)), None)


def test_kitti_on_a_map_gives_the_published_counts(tmp_path, capsys):
    scan = np.fromfile(data_file("kitti_000008.bin"), "<f4").reshape(-1, 4) + FAR
    boxes = np.load(data_file("kitti_000008_boxes.npy")) + [*FAR, 0, 0, 0]
    labels = saved(tmp_path, "cars.csv", rows(boxes, ",", after=",Car"))
    for path in (write_las(tmp_path / "a.laz", scan), saved(tmp_path, "a.pcd", pcd(scan))):
        assert main(["demo", "--points", str(path), "--boxes", str(labels), "--json"]) == 0
        counts = json.loads(capsys.readouterr().out)["points_per_box"]
        assert counts == [1325, 1900, 881, 659, 55, 162]


def real(name, width):
    return lambda: np.fromfile(data_file(name), "<f4").reshape(-1, width)


def street():
    return generate_street()[0]


def beams_by_turns():
    """A 16-beam scanner fires a low and a high beam by turns."""
    beams = np.radians(np.ravel(np.column_stack([np.arange(-15, 0, 2), np.arange(1, 16, 2)])))
    turn, up = np.meshgrid(np.linspace(0, 2 * np.pi, 900), beams, indexing="ij")
    reach = np.where(up < 0, np.minimum(-1.7 / np.tan(up), 30), 30 + np.sin(7 * turn))
    xyz = reach * [np.cos(turn), np.sin(turn), np.tan(up)]
    return xyz.reshape(3, -1).T


RAW = {
    "street": street,
    "street_xyz": lambda: street()[:, :3],
    "street_shuffled": lambda: np.random.default_rng(0).permutation(street())[:2000],
    "street_padded": lambda: np.pad(street()[:5000], [(0, 20_000), (0, 0)]),
    "street_with_misses": lambda: np.where(street()[:, :1] > 15, np.nan, street()),
    "beams_by_turns": beams_by_turns,
    "kitti": real("kitti_000008.bin", 4),
    "nuscenes": real("nuscenes_lidar_top.pcd.bin", 5),
    "sunrgbd": real("sunrgbd_000017.bin", 6),
}


@pytest.mark.parametrize("name", RAW)
def test_a_raw_scan_is_read_at_its_own_width_alone(name, tmp_path):
    scan, path = RAW[name](), tmp_path / "scan.bin"
    scan = scan[: len(scan) // 840 * 840]  # Its size then gives no width away.
    scan.astype("<f4").tofile(path)
    true = scan.shape[1]
    np.testing.assert_array_equal(read_points(path, true), np.float32(scan))
    for width in {3, 4, 5, 6, 7, 8} - {true} - ({6} if name == "beams_by_turns" else set()):
        with pytest.raises(ValueError, match=f"try --columns {true};"):
            read_points(path, width)


def test_small_centred_crops_are_not_refused(tmp_path):
    scan, rng = real("kitti_000008.bin", 4)()[:, :3], np.random.default_rng(0)
    for count in rng.integers(64, 4000, 400):
        nearest = np.argsort(np.linalg.norm(scan - rng.choice(scan), axis=1))[:count]
        crop = scan[np.sort(nearest)]
        (crop - crop.mean(0)).tofile(tmp_path / "crop.bin")
        assert len(read_points(tmp_path / "crop.bin", 3)) == count


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i4"])
@pytest.mark.parametrize("factor", [1, np.pi, 1000])
def test_a_raw_scan_of_another_type_is_refused(dtype, factor, tmp_path):
    (street()[:840].astype(float) * factor).astype(dtype).tofile(tmp_path / "scan.bin")
    for width in (3, 4, 8):
        with pytest.raises(ValueError, match=f"--columns {width}, the numbers are not little-end"):
            read_points(tmp_path / "scan.bin", width)


@pytest.mark.parametrize(
    "scan",
    [
        *(np.random.default_rng(n).normal(size=(n, w)) for n in (1, 70, 5000) for w in (3, 4, 6)),
        *(np.indices((n, n, n)).reshape(3, -1).T * 0.1 for n in (4, 12, 15, 16)),
        np.indices((12, 120, 1)).reshape(3, -1).T,
        np.ones((500, 4)),
    ],
    ids=lambda scan: str(scan.shape),
)
def test_made_up_clouds_are_not_refused(scan, tmp_path):
    scan.astype("<f4").tofile(tmp_path / "scan.bin")
    assert read_points(tmp_path / "scan.bin", scan.shape[1]).shape == scan.shape
