"""The trained models' cut-outs of drawn scenes, one for each kind of picture that is easy to get wrong."""

import torch
from torch import Tensor

import torchsal
from experiments.common.datasets import dataset
from experiments.common.tables import table
from torchsal.apps import Selector, cutout

MODELS = ["compact", "deep-fast", "deep"]
SCENES = {
    "printed": "a box with a portrait on it",
    "white_product": "a pale carton on white",
    "plain_top": "a bottle with a pale cap",
    "like_ground": "white inside a drawn outline",
    "tight": "a can that touches all four edges",
    "thin": "a necklace",
    "spill": "fur on a green screen",
    "gaps": "a small figure with gaps under its arms",
    "panorama": "a car in a panorama",
    "pick": "one of three people, after one click",
}
CLICK = (370, 250)


def scores(model: torch.nn.Module) -> dict[str, float]:
    """A pixel is kept where its alpha is above 127, and green where G exceeds R and B by over 20 levels."""
    pairs, found = {pair.mask.stem: pair for pair in dataset("Scenes").pairs}, {}
    for name, label in SCENES.items():
        image, wanted = torchsal.read_image(pairs[name].image), torchsal.read_mask(pairs[name].mask)[0]
        saliency = Selector(image, model)([CLICK]) if name == "pick" else model(image[None])[0]
        red, green, blue, alpha = cutout(image, saliency, "fine").mul(255).round()
        kept = alpha > 127
        found[f"IoU, {label}"] = _share(kept & wanted, kept | wanted)
        if name in ("plain_top", "thin"):
            rows = wanted.any(1).nonzero()
            top = slice(int(rows[0] + 0.3 * (rows[-1] - rows[0])))
            found[f"share kept of the top of {label}"] = _share(kept[top], wanted[top])
        if name == "spill":
            found["share of that cut-out that is green"] = _share(green - red.maximum(blue) > 20, kept)
    return found


def _share(part: Tensor, whole: Tensor) -> float:
    return float((part & whole).sum() / whole.sum())


@torch.inference_mode()
def compare() -> str:
    columns = [scores(torchsal.create_model(name)) for name in MODELS]
    return table(
        ["", *(f"`{name}`" for name in MODELS)],
        ([row, *(each[row] for each in columns)] for row in columns[0]),
    )
