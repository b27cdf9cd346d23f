import json

import numpy as np
import pytest

from ms_ops.cli import main
from ms_ops.cli.demo import network, scene
from tests.support import data_file, expected, on, run_python

SCAN = np.float32(
    [[0, 0, 0.5, 9], [0.5, 0.2, 0.9, 9], [10, 0, 0.5, 9], [0, 0, 3, 9], [np.nan, 0, 0, 9]]
)
BOXES = np.float32([[0, 0, 0, 4, 2, 1, 0], [10, 0, 0, 4, 2, 1, 1], [20, 0, 0, 4, 2, 1, 0]])


def demo(capsys, *arguments):
    status = main(["demo", *map(str, arguments)])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("target", ["cpu", "hybrid", "emulator-ascend910b"])
def test_kitti_gives_the_published_counts(target, capsys):
    scan, boxes = data_file("kitti_000008.bin"), data_file("kitti_000008_boxes.npy")
    with on(target):
        status, out, _ = demo(capsys, "--points", scan, "--columns", 4, "--boxes", boxes, "--json")
    assert status == 0
    counts = [1325, 1900, 881, 659, 55, 162]
    assert json.loads(out) == {"backend": target.split("-")[0], "points_per_box": counts}


def test_the_generated_street_is_reported_and_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    done = run_python("-m", "ms_ops", "demo", "--plot", "street.png", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for text in ("backend: cpu", "instruction set: ", "192 proposals, 8 kept", "whole network"):
        assert text in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["street.png"]
    assert (tmp_path / "street.png").read_bytes().startswith(b"\x89PNG")


def test_the_network_groups_and_crops_each_box_it_keeps():
    street = scene.prepare(*scene.generate_street())
    result = network.run(street, network.Stopwatch(enabled=False))
    (inside,) = expected(
        "points_in_boxes_all", {"points": street.points[None], "boxes": result.boxes[None]}
    )
    for box, members in enumerate(inside[0].T):
        features = street.features[members == 1][: network.GROUP_SIZE]
        np.testing.assert_array_equal(result.groups[box, : len(features)], features)
        assert not result.groups[box, len(features) :].any()

    # With each pixel's own x and y as its features, a crop shows where it was taken.
    centre_x, centre_y, half = street.bev_window
    steps = ((np.arange(scene.MAP_PIXELS) + 0.5) / scene.MAP_PIXELS * 2 - 1) * half
    street.bev[0], street.bev[1] = centre_x + steps[None, :], centre_y - steps[:, None]
    crops = network.run(street, network.Stopwatch(enabled=False)).crops[:, :2]
    np.testing.assert_allclose(crops.mean(axis=(2, 3)), result.boxes[:, :2], atol=1e-3)
    ahead = (crops[:, :, 0] - crops[:, :, -1]).mean(axis=2)
    heading = np.stack([np.cos(result.boxes[:, 6]), np.sin(result.boxes[:, 6])], axis=1)
    np.testing.assert_allclose(ahead, 1.5 * result.boxes[:, 3:4] * heading, atol=1e-3)


FAR = np.array([500_000.3, 4_000_000.3, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("scan", "boxes"),
    [
        pytest.param(SCAN[:, :3], BOXES, id="no_intensity"),
        pytest.param(np.asfortranarray(SCAN, ">f8"), BOXES.astype(int), id="other_types"),
        pytest.param(SCAN + FAR[:4], BOXES + FAR, id="map_coordinates"),
    ],
)
def test_files_as_users_save_them_give_the_same_counts(scan, boxes, tmp_path, capsys):
    np.save(tmp_path / "my scan.npy", scan)
    np.save(tmp_path / "boxes.npy", boxes)
    _, out, _ = demo(
        capsys, "--points", tmp_path / "my scan.npy", "--boxes", tmp_path / "boxes.npy", "--json"
    )
    assert json.loads(out)["points_per_box"] == [2, 1, 0]


def test_a_scan_without_boxes_gets_proposals_at_its_dense_places(tmp_path, capsys):
    SCAN.tofile(tmp_path / "scan.bin")
    status, out, _ = demo(capsys, "--points", tmp_path / "scan.bin", "--columns", 4)
    assert status == 0 and "kept box" in out and "given box" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--points missing.npy", "No such file"),
        ("--points missing.bin --columns 4", "No such file"),
        ("--points scan.bin", "give --columns"),
        ("--points scan.bin --columns 0", "at least 3"),
        ("--points scan.bin --columns 3", "truncated or --columns is wrong"),
        ("--points empty.bin --columns 4", "no finite points"),
        ("--points cut.npy", "truncated"),
        ("--points empty.npy", "truncated"),
        ("--points garbled.npy", "not a .npy file of numbers"),
        ("--points vast.npy", "too large for float32"),
        ("--points flat.npy", "shape (N, 3 or more), got (20,)"),
        ("--points wide.npy", "looks transposed"),
        ("--points words.npy", "plain numbers"),
        ("--points objects.npy", "not a .npy file of numbers"),
        ("--points scan.npy --columns 5", "has 4 columns"),
        ("--points scan.e57", "must end in one of .bin .npy"),
        ("--points scan.npy --boxes scan.npy", "shape (T, 7)"),
        ("--points scan.npy --boxes scan.bin", "not a .npy file"),
        ("--boxes scan.npy", "give it with --points"),
    ],
)
def test_a_bad_file_gets_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SCAN.tofile("scan.bin")
    for name, array in {
        "scan": SCAN,
        "flat": SCAN.ravel(),
        "wide": np.ones((4, 99)),
        "vast": np.array([[1e300] * 3, [-1e300] * 3]),
        "words": [["a"] * 3],
        "objects": [[None] * 3],
    }.items():
        np.save(name, array)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "scan.npy").read_bytes()[:-5])
    (tmp_path / "garbled.npy").write_bytes((tmp_path / "scan.npy").read_bytes().replace(b"}", b"("))
    (tmp_path / "empty.npy").touch()
    (tmp_path / "empty.bin").touch()
    status, out, err = demo(capsys, *arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
