"""Draw the default model's maps and cut-outs of three photos: python -m experiments.figures.demo [FILE]"""

import sys
from pathlib import Path

import torch
from skimage import data

import torchsal
from experiments.figures.drawing import PICTURES, as_tensor, on_checks, save, sheet
from torchsal import apps


@torch.no_grad()
def main(path: str | Path = PICTURES / "demo.jpg") -> None:
    model = torchsal.create_model()
    rows = []
    for photo in map(as_tensor, [data.astronaut(), data.coffee(), data.rocket()]):
        saliency = model(photo[None])[0]
        cutout = on_checks(apps.cutout(photo, saliency, model.map_kind))
        rows.append({"photo": photo, "saliency map": saliency, "cut-out": cutout})
    save(sheet(*rows, width=6.6), Path(path))


if __name__ == "__main__":
    main(*sys.argv[1:])
