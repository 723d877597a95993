"""Draw the applications on public-domain photos: python -m experiments.figures.applications [MODEL]"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from skimage import data
from torch import nn

import torchsal
from experiments.figures.drawing import PICTURES, as_tensor, on_checks, save, sheet
from torchsal import apps
from torchsal.apps.scaling import resize_picture


def cutouts(model: nn.Module) -> Figure:
    image = as_tensor(data.astronaut())
    saliency = model(image[None])[0]
    cutout = apps.cutout(image, saliency, model.map_kind)
    pictures = {
        "photo": image,
        "overlay": apps.overlay(image, saliency),
        "mask": apps.object_mask(saliency, model.map_kind),
        "cut-out": on_checks(cutout),
        "its edge, on blue": apps.flatten(cutout, (0.1, 0.3, 0.7))[:, :160, 130:290],
    }
    return sheet(pictures)


def choices() -> Figure:
    image = as_tensor(data.astronaut())
    selector = apps.Selector(image)
    marks: dict[str, dict] = {
        "no marks": {},
        "one point": {"keep": [(412, 170)]},
        "keep and drop": {"keep": [(150, 400)], "drop": [(400, 440)]},
        "a box": {"box": (275, 340, 512, 512)},
    }
    cutouts = {title: apps.cutout(image, selector(**each), "fine") for title, each in marks.items()}
    figure = sheet({"photo": image} | {title: on_checks(each) for title, each in cutouts.items()})
    for axis, each in zip(figure.axes[1:], marks.values(), strict=True):
        for kind, colour in (("keep", "lime"), ("drop", "red")):
            axis.scatter(*np.reshape(each.get(kind, []), (-1, 2)).T, s=60, c=colour, edgecolors="black")
        if "box" in each:
            left, top, right, bottom = each["box"]
            axis.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color="blue"))
    return figure


def crops(model: nn.Module) -> Figure:
    image = as_tensor(data.astronaut())
    saliency = model(image[None])[0]
    pictures = {
        "photo": image,
        "9:16": apps.crop(image, saliency, aspect=9 / 16),
        "16:9": apps.crop(image, saliency, aspect=16 / 9),
        "16:9, keep_head=False": apps.crop(image, saliency, aspect=16 / 9, keep_head=False),
    }
    return sheet(pictures)


def retargeted(model: nn.Module) -> Figure:
    image = as_tensor(data.rocket())
    height, width = image.size(1), image.size(2) * 6 // 10
    pictures = {
        "photo": image,
        "scaled": resize_picture(image, height, width),
        "retargeted": apps.retarget(image, model(image[None])[0], width=width, height=height),
    }
    return sheet(pictures)


@torch.no_grad()
def main(name: str = "deep") -> None:
    model = torchsal.create_model(name)
    figures = {
        "cutouts": cutouts(model),
        "choices": choices(),
        "crops": crops(model),
        "retargeted": retargeted(model),
    }
    for title, figure in figures.items():
        save(figure, PICTURES / f"{title}.jpg")


if __name__ == "__main__":
    main(*sys.argv[1:])
