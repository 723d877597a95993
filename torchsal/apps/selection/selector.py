"""Choosing one object of a photo."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import threshold

from torchsal._ops.checks import check_float, check_images
from torchsal._ops.linalg import at_least_float32
from torchsal.apps.matting import shipped_refiner
from torchsal.apps.selection.evidence import SURE, gather_evidence
from torchsal.apps.selection.marks import Box, Marks, Point
from torchsal.apps.selection.network import Prompts, SelectionNetwork
from torchsal.apps.selection.window import Window
from torchsal.apps.transparency import flatten
from torchsal.models import create_model

SELECTION_MODEL = "deep"
GRID = 6  # of the refiner, whose own harmonic step has little to add to that of the network
CLOSER = 0.6  # the share of the photo below which an object and its margin get a second look
MARGIN = 3.0  # the logit that a clicked pixel is given at least
RADIUS = 0.025  # of the long side: how far a click that was not obeyed corrects the pixels around it
TOLERANCE = 0.12  # the difference in colour at which that correction fades


class Selector:
    """Runs a model once on an image (3,H,W), and then finds whichever object its calls point at.

    Args:
        image: RGB in [0,1], or RGBA.
        model: a name, or any module that maps images to saliency. ``deep`` lends its backbone's features as
            well. With any other, the objects are told apart by colour, place and saliency alone.
    """

    def __init__(self, image: Tensor, model: str | nn.Module = SELECTION_MODEL) -> None:
        check_float(image, "an image", "(3,H,W)", 3, 3)
        self.dtype = image.dtype
        self.images = at_least_float32(flatten(image) if len(image) == 4 else image).detach().float()[None]
        check_images(self.images)
        model = create_model(model).to(image.device) if isinstance(model, str) else model
        self.network = _shipped_network(image.device)
        with torch.no_grad():
            self.evidence = gather_evidence(model, self.images)
            self.photo = self.network.encode(self.evidence)

    def __call__(
        self,
        keep: Sequence[Point] = (),
        drop: Sequence[Point] = (),
        box: Box | None = None,
        scribbles: Tensor | None = None,
    ) -> Tensor:
        """The object's "fine" map (1,H,W) in [0,1]. Each call stands alone, so pass all the marks so far.

        Args:
            keep: pixels (x, y) on the object. Each is sure to be kept.
            drop: pixels (x, y) off the object. Each is sure to be dropped.
            box: (left, top, right, bottom) around the object, with right and bottom just beyond it. Nothing
                is kept outside.
            scribbles: (1,H,W) or (H,W); above 0 keeps a pixel, below 0 drops it, and 0 says nothing.
        """
        marks = Marks(self.images[0], keep, drop, box, scribbles)
        # Exactly 0, or a cut-out on a plain ground would take back thin parts of what was not chosen.
        return marks.impose(threshold(self._logits(marks).sigmoid(), 0.004, 0.0)).to(self.dtype)

    @torch.inference_mode()
    def _logits(self, marks: Marks) -> Tensor:
        refiner = shipped_refiner(self.images.device, GRID)
        if marks.is_empty():
            return refiner(self.photo.prior, self.images)[0]
        prompts = marks.as_prompts()
        coarse = self.network.explain(self.photo, prompts)["logits"]
        window = Window.around(_with_kept(coarse[0, 0] > 0, prompts), marks.height, marks.width)
        if window.share() > CLOSER or not ((prompts.labels > 0).any() or marks.box):
            logits = refiner(coarse, self.images)
        else:
            inside = window.prompts(prompts)
            closer = self.network(window.evidence(self.evidence, self.images), inside)
            if ((prompts.labels < 0) & (inside.labels == 0)).any():  # only the first look saw that point
                closer = closer.minimum(window.enlarged(coarse) + SURE / 2)
            logits = torch.full_like(self.images[:, :1], -2 * SURE)
            window.of(logits).copy_(refiner(closer, window.of(self.images)))
        for x, y, label in marks.clicks:
            _obey(logits[0, 0], self.images[0], x, y, label)
        return logits[0]


class WithMarks(nn.Module):
    """A model whose map is the object that the same marks choose in every image; see ``Selector``.

    Args:
        model: any module that maps images to saliency; ``deep`` does best.
        keep: pixels (x, y) on the object. Each is sure to be kept.
        drop: pixels (x, y) off the object. Each is sure to be dropped.
        box: (left, top, right, bottom) around the object, in pixels.
    """

    map_kind = "fine"

    def __init__(
        self, model: nn.Module, keep: Sequence[Point] = (), drop: Sequence[Point] = (), box: Box | None = None
    ) -> None:
        super().__init__()
        self.model = model
        self.keep, self.drop, self.box = keep, drop, box

    def forward(self, images: Tensor) -> Tensor:
        """Give maps (B,1,H,W) in [0,1].

        Args:
            images: RGB images (B,3,H,W) in [0,1].
        """
        return torch.stack([Selector(image, self.model)(self.keep, self.drop, self.box) for image in images])


def _with_kept(chosen: Tensor, prompts: Prompts) -> Tensor:
    x, y = (prompts.points[prompts.labels > 0] * len(chosen)).long().clamp(max=len(chosen) - 1).T
    chosen[y, x] = True
    return chosen


def _obey(logits: Tensor, image: Tensor, x: int, y: int, label: int) -> None:
    """Move the logits (H,W) of nearby pixels of the same colour, as far as the clicked one falls short."""
    shortfall = MARGIN - label * float(logits[y, x])
    if shortfall <= 0:
        return
    radius = max(RADIUS * max(logits.shape), 1)
    reach = int(2.5 * radius)
    rows, columns = (slice(max(at - reach, 0), at + reach + 1) for at in (y, x))
    down = torch.arange(logits.size(0), device=logits.device)[rows] - y
    across = torch.arange(logits.size(1), device=logits.device)[columns] - x
    unlike = (image[:, rows, columns] - image[:, y, x, None, None]).square().sum(0) / TOLERANCE**2
    apart = (down[:, None] ** 2 + across**2) / radius**2
    logits[rows, columns] += label * shortfall * (-unlike - apart).exp()


@cache
def _shipped_network(device: torch.device) -> SelectionNetwork:
    with torch.inference_mode(False), torch.random.fork_rng([]):
        return SelectionNetwork.shipped().requires_grad_(False).to(device)
