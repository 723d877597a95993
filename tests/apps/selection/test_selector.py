import pytest
import torch
from skimage import data

import torchsal
from torchsal._ops.resampling import resize
from torchsal.apps import Selector
from torchsal.apps.selection.evidence import gather_evidence
from torchsal.apps.selection.network import Prompts, SelectionNetwork

ROWS, COLUMNS = torch.meshgrid(torch.arange(150), torch.arange(200), indexing="ij")
BALL = (ROWS - 75) ** 2 + (COLUMNS - 80) ** 2 < 40**2
BLOCK = (ROWS >= 95) & (ROWS < 135) & (COLUMNS >= 145) & (COLUMNS < 185)


def scene():
    """A large red ball, and a small blue block in a corner, on grass."""
    grass = resize(torch.from_numpy(data.grass() / 255).float()[None, None], 150, 200)[0]
    image = grass * torch.tensor([0.5, 0.9, 0.4]).view(3, 1, 1)
    image[:, BALL], image[:, BLOCK] = torch.tensor([[0.9], [0.1], [0.1]]), torch.tensor([[0.2], [0.3], [0.7]])
    return image


def iou(matte, wanted):
    return ((matte[0] > 0.5) & wanted).sum() / ((matte[0] > 0.5) | wanted).sum()


@pytest.fixture(scope="module")
def deep():
    return torchsal.create_model("deep")


@pytest.fixture(scope="module")
def selector(deep):
    return Selector(scene(), deep)


@pytest.mark.parametrize("with_backbone", [True, False])
def test_each_kind_of_mark_chooses_its_object(with_backbone, selector):
    choose = selector if with_backbone else Selector(scene(), torchsal.create_model())
    scribbles = torch.zeros(150, 200)
    scribbles[115, 150:180], scribbles[50:100, 80] = 1, -1
    assert iou(choose(keep=[(80, 75)], drop=[(165, 115)]), BALL) > 0.9
    assert iou(choose(keep=[(165, 115)]), BLOCK) > 0.85
    assert iou(choose(box=(140, 90, 190, 140)), BLOCK) > 0.85
    assert iou(choose(scribbles=scribbles), BLOCK) > 0.85
    assert iou(choose(keep=[(80, 75), (165, 115)]), BALL | BLOCK) > 0.9


def test_a_dropped_point_removes_the_whole_object_under_it(deep):
    image, twin = scene(), BALL.roll(75, 1)
    image = image.roll(-30, 2)
    image[:, twin] = torch.tensor([[0.9], [0.8], [0.1]])
    selector = Selector(image, deep)
    assert iou(selector(), BALL.roll(-30, 1) | twin) > 0.7
    assert iou(selector(drop=[(50, 75)]), twin) > 0.75


def test_without_marks_it_is_the_salient_object(selector, deep):
    assert selector().shape == (1, 150, 200)
    assert iou(selector(), deep(scene()[None])[0, 0] > 0.5) > 0.85


def test_every_marked_pixel_gets_its_label_and_nothing_is_kept_outside_the_box(selector):
    keep, drop = [(0, 0), (81, 75), (99, 149)], [(80, 75), (1, 0), (199, 149)]
    scribbles = torch.zeros(1, 150, 200)
    scribbles[0, 60, 50:110], scribbles[0, 10, :100] = -1, 1
    matte = selector(keep, drop, (-20, -20, 100, 150), scribbles)
    assert [matte[0, y, x] for x, y in keep + drop] == [1, 1, 1, 0, 0, 0]
    assert matte[scribbles != 0].equal(scribbles[scribbles != 0].relu()) and not matte[..., 100:].any()


def test_the_backbone_runs_once_and_calls_do_not_affect_each_other(deep):
    runs = []
    with deep.backbone.register_forward_hook(lambda *_: runs.append(1)):
        selector = Selector(scene().double(), deep)
        first, _, again = (selector([point]) for point in [(80, 75), (165, 115), (80, 75)])
    assert len(runs) == 1 and first.equal(again) and first.dtype == torch.float64


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"keep": [(200, 10)]}, "200,10 is outside the 200x150 photo"),
        ({"drop": [(10, -1)]}, "10,-1 is outside"),
        ({"keep": [(float("nan"), 1)]}, "outside"),
        ({"keep": (10, 20)}, r"a point as \(x, y\), got 10"),
        ({"keep": [(5, 6)], "drop": [(5.5, 6)]}, "5,6 is both kept and dropped"),
        ({"drop": [(5, 6)], "scribbles": torch.ones(150, 200)}, "both kept and dropped"),
        ({"box": (50, 20, 50, 90)}, "is empty"),
        ({"box": (200, 20, 250, 90)}, "is outside"),
        ({"box": (20, 20, 50, 90), "keep": [(50, 30)]}, "nothing outside the box"),
        ({"scribbles": torch.zeros(200, 150)}, r"shape \(1, 150, 200\)"),
        ({"keep": [(1, 1)] * 300}, "at most 256 points"),
    ],
)
def test_bad_marks_are_named(selector, marks, message):
    with pytest.raises(ValueError, match=message):
        selector(**marks)


def test_the_network_passes_gradients_and_ignores_batch_mates_and_padding(photos):
    network, images = SelectionNetwork.shipped(), photos[:2].clone().requires_grad_()
    evidence = gather_evidence(torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1), torch.nn.Sigmoid()), images)
    evidence = evidence._replace(features=torch.randn(2, 1152, 22, 22))
    labels, boxes = (
        torch.tensor([[1.0, 0, 0], [1, -1, 1]]),
        torch.tensor([[0, 0, 0, 0], [0.1, 0.2, 0.8, 0.9]]),
    )
    prompts = Prompts(torch.rand(2, 3, 2), labels, boxes)
    logits = network(evidence, prompts)
    for gradient in torch.autograd.grad(logits.sigmoid().mean(), [images, *network.parameters()]):
        assert gradient.isfinite().all() and gradient.any()
    alone = network(
        evidence._make(part[:1] for part in evidence),
        Prompts(prompts.points[:1, :1], labels[:1, :1], boxes[:1]),
    )
    torch.testing.assert_close(alone, logits[:1], atol=1e-3, rtol=1e-3)
