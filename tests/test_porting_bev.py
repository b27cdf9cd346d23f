"""The functions that the porting page gives for BEVFormer and BEVDet, held to other sources."""

import importlib.util

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor
from PIL import Image

import ms_ops
from tests.ops.dense_support import normal
from tests.support import ROOT, on
from tests.test_docs import blocks


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A module, since MindSpore compiles a function from its file."""
    wanted = ("def ranks_and_intervals", "def turned", "def modulated_deform_conv2d")
    code = [b for b in blocks(ROOT / "docs" / "porting.md") if any(name in b for name in wanted)]
    path = tmp_path_factory.mktemp("porting") / "porting_bev.py"
    path.write_text("\n".join(["import mindspore as ms, numpy as np, ms_ops", *code]))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch, on("cpu"):
        patch.syspath_prepend(path.parent)
        spec.loader.exec_module(module)
        yield module


def test_the_ranks_pool_what_the_whole_frustum_would(page):
    cells = np.random.default_rng(0).integers(-1, [6, 5, 3], (2, 3, 4, 5, 6, 3))
    depth, feat = normal(cells.shape[:5], "float64"), normal((2, 3, 5, 6, 7), "float64")
    ranks, intervals = page.ranks_and_intervals(cells, (2, 4, 5))
    found = ms_ops.bev_pool_v2(depth, feat, *ranks, (2, 2, 4, 5, 7), *intervals)

    products = (depth[..., None] * feat[:, :, None]).reshape(-1, 7)
    coords = np.c_[cells.reshape(-1, 3)[:, [1, 0, 2]], np.repeat([0, 1], len(products) // 2)]
    np.testing.assert_allclose(found, ms_ops.bev_pool(products, coords, 2, 2, 4, 5), atol=1e-12)


@pytest.mark.parametrize("wrap", [lambda function: function, ms.jit], ids=["eager", "graph"])
def test_a_map_turns_as_in_pillow(page, wrap):
    """Whose angle and centre torchvision's `rotate` shares."""
    bev, center, turned = normal((2, 1, 12, 17)), (7, 5), wrap(page.turned)
    for degrees in np.float32([[17.3, -101.9], [0, 233.1]]):
        found = turned(Tensor(bev), Tensor(degrees), center).asnumpy()
        for item, angle, result in zip(bev[:, 0], degrees.tolist(), found[:, 0]):
            wanted = Image.fromarray(item).rotate(angle, center=center)
            np.testing.assert_array_equal(result, np.asarray(wanted))


def test_a_map_turns_alike_with_channels_last(page):
    bev, settings = normal((1, 3, 12, 17)), (Tensor([17.3]), (7, 5))
    found = page.turned(Tensor(bev.transpose(0, 2, 3, 1)), *settings, channels_last=True)
    wanted = page.turned(Tensor(bev), *settings)
    np.testing.assert_array_equal(found.asnumpy().transpose(0, 3, 1, 2), wanted.asnumpy())


def test_a_bilinear_turn_has_a_gradient_to_its_angle(page):
    ramp = Tensor(np.tile(np.arange(9, dtype=np.float32), (1, 1, 9, 1)))

    def two_above_the_centre(degrees):
        return page.turned(ramp, degrees, (4.5, 4.5), "bilinear")[0, 0, 2, 4]

    # It reads the ramp at 4 + 2 sin(angle).
    slope = ms.grad(two_above_the_centre)(Tensor([20.0])).item()
    assert slope == pytest.approx(2 * np.cos(np.radians(20)) * np.pi / 180, rel=1e-4)


def mmcvs_convolution(
    torch, x, offset, mask, weight, bias, stride, padding, dilation, groups, deform_groups
):
    """Each kernel point's samples, stacked as channels, and then a 1 x 1 convolution."""
    (batch, _, height, width), size = x.shape, offset.shape[2:]
    offset = offset.view(batch * deform_groups, 3, 3, 2, *size)
    mask, x = mask.view(-1, 3, 3, 1, *size), x.view(len(offset), -1, height, width)
    total = bias[:, None, None]
    for i, j in np.ndindex(3, 3):
        down = torch.arange(size[0])[:, None] * stride - padding + i * dilation + offset[:, i, j, 0]
        right = torch.arange(size[1]) * stride - padding + j * dilation + offset[:, i, j, 1]
        grid = torch.stack([(2 * right + 1) / width - 1, (2 * down + 1) / height - 1], -1)
        taken = torch.nn.functional.grid_sample(x, grid, align_corners=False) * mask[:, i, j]
        total = total + torch.nn.functional.conv2d(
            taken.view(batch, -1, *size), weight[:, :, i, j, None, None], groups=groups
        )
    return total


@pytest.mark.parametrize(
    ("stride", "dilation", "groups", "deform_groups"), [(1, 1, 1, 1), (2, 2, 4, 2)]
)
def test_deformable_convolution_follows_mmcv_with_all_gradients(
    page, stride, dilation, groups, deform_groups
):
    torch = pytest.importorskip("torch")
    size, points = (5 // stride + 1, 6 // stride + 1), 9 * deform_groups
    shapes = [(2, 8, 6, 7), (2, 2 * points, *size), (2, points, *size), (4, 8 // groups, 3, 3)]
    arrays = [normal(shape, seed=seed) for seed, shape in enumerate([*shapes, (4,)])]
    settings = stride, dilation, dilation, groups, deform_groups
    theirs = [torch.tensor(array, requires_grad=True) for array in arrays]
    wanted = mmcvs_convolution(torch, *theirs, *settings)
    wanted.square().sum().backward()

    def loss(*tensors):
        result = page.modulated_deform_conv2d(*tensors, *settings)
        return result.square().sum(), result

    gradients, (found,) = ms.grad(loss, (0, 1, 2, 3, 4), has_aux=True)(*map(Tensor, arrays))
    for ours, other in zip((found, *gradients), (wanted.detach(), *(t.grad for t in theirs))):
        np.testing.assert_allclose(ours.asnumpy(), other, atol=1e-5 * other.abs().max().item())
