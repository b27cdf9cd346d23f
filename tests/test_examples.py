"""Short forms of the networks in scripts/examples."""

import importlib
import os
import re
import socket
import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor

from ms_ops.tensors import execution_mode
from tests.support import ROOT, run_python

EXAMPLES = ROOT / "scripts" / "examples"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    with execution_mode(ms.PYNATIVE_MODE):
        yield importlib.import_module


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


def test_two_workers_match_one_on_the_joined_batch(example, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    arguments = ["--steps", "4", "--save"]
    example("pointnet_segmentation").main([*arguments, str(tmp_path / "one.ckpt")])
    done = run_python(
        *("-c", "from mindspore.parallel.cluster.run import main; main()"),
        *(
            "--worker_num=2",
            "--local_worker_num=2",
            "--master_addr=127.0.0.1",
            f"--master_port={port}",
            "--join=True",
        ),
        *(EXAMPLES / "pointnet_segmentation.py", *arguments, "two.ckpt"),
        cwd=tmp_path,
        PATH=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    one, two = (ms.load_checkpoint(str(tmp_path / name)) for name in ("one.ckpt", "two.ckpt"))
    assert one.keys() == two.keys()
    for name in one:
        np.testing.assert_allclose(two[name].asnumpy(), one[name].asnumpy(), atol=2e-4)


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
