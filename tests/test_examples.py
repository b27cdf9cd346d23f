"""Short forms of the networks in scripts/examples."""

import os
import re
import socket
import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor

import ms_ops
from ms_ops.tensors import execution_mode
from tests.support import ROOT, data_file, run_python, script

EXAMPLES = ROOT / "scripts" / "examples"


@pytest.fixture
def example():
    with execution_mode(ms.PYNATIVE_MODE):
        yield script


def held_out(output):
    return map(float, re.search(r"([\d.]+) before, ([\d.]+) after", output).groups())


@pytest.mark.parametrize(
    ("name", "steps", "better"),
    [("pointnet_segmentation", 30, 1), ("detector_head", 40, -1), ("spatial_transformer", 150, 1)],
)
def test_the_loss_falls_and_pynative_agrees_with_the_graph(
    name, steps, better, example, capsys, monkeypatch
):
    main = example(name).main
    in_graph = main(["--steps", str(steps)])
    before, after = held_out(capsys.readouterr().out)
    assert np.mean(in_graph[-10:]) < 0.95 * np.mean(in_graph[:10])
    assert (after - before) * better > 0.02

    fit = example("training").fit
    monkeypatch.setattr(example("training"), "fit", lambda step, batches, _: fit(step, batches, 3))
    np.testing.assert_allclose(main(["--steps", str(steps), "--pynative"]), in_graph[:3], rtol=1e-3)


def run_on_two_workers(name, *arguments, cwd):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    done = run_python(
        *("-c", "from mindspore.parallel.cluster.run import main; main()"),
        *(
            "--worker_num=2",
            "--local_worker_num=2",
            "--master_addr=127.0.0.1",
            f"--master_port={port}",
            "--join=True",
        ),
        *(EXAMPLES / name, *arguments),
        cwd=cwd,
        timeout=600,
        PATH=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_two_workers_match_one_on_the_joined_batch(example, tmp_path):
    arguments = ["--steps", "4", "--save"]
    example("pointnet_segmentation").main([*arguments, str(tmp_path / "one.ckpt")])
    run_on_two_workers("pointnet_segmentation.py", *arguments, "two.ckpt", cwd=tmp_path)
    one, two = (ms.load_checkpoint(str(tmp_path / name)) for name in ("one.ckpt", "two.ckpt"))
    assert one.keys() == two.keys()
    for name in one:
        np.testing.assert_allclose(two[name].asnumpy(), one[name].asnumpy(), atol=2e-4)


def test_part_a2_learns_on_two_workers_and_saves_its_checkpoint(example, tmp_path):
    scan, cars = example("streets").generate(np.random.default_rng(3))
    near = ms_ops.points_in_boxes_part(scan[None], cars[None] + [0, 0, -1, 2, 2, 2, 0])[0] >= 0
    np.save(tmp_path / "scan.npy", scan[near])
    np.save(tmp_path / "cars.npy", cars)
    arguments = ["--steps", "80", "--points", "scan.npy", "--boxes", "cars.npy", "--save", "a.ckpt"]
    run_on_two_workers("part_a2.py", *arguments, cwd=tmp_path)
    before, after = held_out((tmp_path / "worker_0.log").read_text())
    assert (before, after >= 0.6) == (0, True)
    assert "unet.up4.out.0.weight" in ms.load_checkpoint(str(tmp_path / "a.ckpt"))


def test_part_a2_fitted_to_the_kitti_scan_finds_its_six_cars(example, capsys):
    scan, cars = (str(data_file(f"kitti_000008{end}")) for end in (".bin", "_boxes.npy"))
    example("part_a2").main(["--steps", "150", "--points", scan, "--columns", "4", "--boxes", cars])
    ious = re.search("each car's IoU: (.*)", capsys.readouterr().out)[1].split()
    assert len(ious) == 6 and min(map(float, ious)) >= 0.6


def test_part_a2s_targets_lead_back_to_the_cars(example):
    data = example("part_a2_data")
    _, _, points, weights, parts, codes, cars = data.Streets(1, rank=0)[0]
    yaw = np.arctan2(codes[:, 7:], codes[:, 6:7]) / 2
    boxes = np.hstack([points + codes[:, :3], example("streets").CAR * np.exp(codes[:, 3:6]), yaw])
    ious = ms_ops.boxes_iou3d(boxes[weights[:, 0] > 0], cars, z_origin="bottom")
    assert len(ious) > 50 and ious.max(axis=1).min() > 0.999
    assert parts[weights[:, 0] > 0].std(axis=0).min() > 0.1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--points scan.npy", "give both --points and --boxes"),
        ("--points scan.npy --boxes far.npy", "no box holds 10 of the scan's voxels"),
        ("--steps 0", "--steps must be at least 1"),
        ("--save nowhere/a.ckpt", "there is no folder nowhere"),
    ],
)
def test_part_a2_refuses_bad_options_before_it_trains(
    arguments, cause, example, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    np.save("scan.npy", np.random.default_rng(0).random((99, 3)))
    np.save("far.npy", [[50, 0, 0, 4, 2, 2, 0]])
    with pytest.raises(SystemExit, match=cause):
        example("part_a2").main(arguments.split())


LOAD_AND_RUN = """
import mindspore as ms, numpy as np
ms.set_context(mode=ms.GRAPH_MODE)
head = ms.nn.GraphCell(ms.load("head.mindir"))
outputs = head(*map(ms.Tensor, np.load("inputs.npz").values()))
np.savez("outputs.npz", *(output.asnumpy() for output in outputs))
"""


def test_the_detector_head_compiles_once_runs_on_a_scan_and_exports(
    example, tmp_path, capsys, monkeypatch
):
    pytest.importorskip("matplotlib")
    detector, streets = example("detector_head"), example("streets")
    head = detector.Head()
    monkeypatch.setattr(detector, "Head", lambda: head)
    rng = np.random.default_rng(5)
    inputs = streets.training_batch(*streets.generate(rng), rng)[:3]
    monkeypatch.chdir(tmp_path)
    np.save("scan.npy", inputs[0])
    detector.main(
        ["--steps", "5", "--export", "head.mindir", "--points", "scan.npy", "--plot", "cars.png"]
    )
    assert "graphs compiled for training: 1" in capsys.readouterr().out
    assert (tmp_path / "cars.png").read_bytes().startswith(b"\x89PNG")

    np.savez("inputs.npz", *inputs)
    done = run_python("-c", LOAD_AND_RUN, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for loaded, direct in zip(np.load("outputs.npz").values(), head(*map(Tensor, inputs))):
        np.testing.assert_allclose(loaded, direct.asnumpy(), atol=1e-6)
