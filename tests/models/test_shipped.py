"""Each shipped model gives the maps and the score that are pinned for it.

After changing a model on purpose, look at its new maps and pin them, with TORCHSAL_DATA set:

    python -m tests.models.test_shipped chm chm-tuned
"""

import os
import sys
from pathlib import Path

import pytest
import torch

import torchsal
from tests.pictures import difference, strip_of_maps
from torchsal.metrics import MaxF

PINNED = Path(__file__).parent / "pinned"
SHIPPED = {name: (name, {}) for name in torchsal.list_models()}
SHIPPED |= {f"{name}-tuned": (name, {"weights": "tuned"}) for name in torchsal.list_models("tuned")}
SHIPPED |= {f"{name}-paper": (name, {"preset": "paper"}) for name in ("chm", "submodular")}


def build(label):
    name, options = SHIPPED[label]
    return torchsal.create_model(name, **options)


@torch.no_grad()
def max_f(model, data_folder):
    """On 16 photos of DUTS-val."""
    score = MaxF()
    for photo in sorted((data_folder / "DUTS-val" / "images").iterdir())[::25]:
        mask = torchsal.read_mask(photo.parents[1] / "masks" / f"{photo.stem}.png")
        score.update(model(torchsal.read_image(photo)[None]), mask[None])
    return score.compute().item()


@pytest.mark.parametrize("label", SHIPPED)
def test_the_maps_of_four_photos(label):
    assert difference(build(label), PINNED / f"{label}.png") < 0.005


@pytest.mark.parametrize("label", SHIPPED)
def test_the_score_on_real_masks(label, data_folder):
    pinned = float((PINNED / f"{label}.txt").read_text())
    assert max_f(build(label), data_folder) == pytest.approx(pinned, abs=0.01)


if __name__ == "__main__":
    for label in sys.argv[1:]:
        torchsal.write_image(strip_of_maps(build(label)), PINNED / f"{label}.png")
        score = max_f(build(label), Path(os.environ["TORCHSAL_DATA"]))
        (PINNED / f"{label}.txt").write_text(f"{score:.3f}\n")
