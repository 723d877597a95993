"""Time and memory of what is done with a map: choosing an object, cutting it out, and cropping."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

import torchsal
from experiments.benchmarks.modules import forward_seconds, peak_megabytes
from experiments.benchmarks.subjects import PHOTO_SIZES, images
from experiments.common.tables import table
from experiments.common.timing import best_of, milliseconds, yardstick
from torchsal.apps import Selector, crop, cutout

# From a photo and a model to the timed call.
type Prepare = Callable[[Tensor, nn.Module], Callable[[], object]]


def _click(image: Tensor, model: nn.Module) -> Callable[[], object]:
    return partial(Selector(image, model), keep=[(image.size(2) // 2, image.size(1) // 2)])


def _on_map(function: Callable[..., Tensor], **options: object) -> Prepare:
    return lambda image, model: partial(function, image, model(image[None])[0], **options)


CASES: dict[str, tuple[str, str, Prepare]] = {  # what is timed, the model, and how
    "Selector": ("building a `Selector`", "deep", lambda image, model: partial(Selector, image, model)),
    "click": ("calling it with a click", "deep", _click),
    "cutout": ("`cutout` from the default model's map", "compact", _on_map(cutout, kind="fine")),
    "matte": ("`cutout` from `chm`'s map", "chm", _on_map(cutout, kind="relative")),
    "crop": ("`crop` to a square", "compact", _on_map(crop, aspect=1.0)),
}


def costs(only: str | None) -> str:
    rows = []
    for label, name, prepare in [case for key, case in CASES.items() if only in (None, key)]:
        model = torchsal.create_model(name)
        with torch.no_grad():
            calls = [prepare(images(size)[0], model) for size in PHOTO_SIZES.values()]
        peak = peak_megabytes(calls[-1], ())
        y, usual, *others = best_of(
            yardstick, *(partial(forward_seconds, call, ()) for call in calls), rounds=2
        )
        rows.append([label, milliseconds(usual), f"{usual / y:.2f}", *map(milliseconds, others), peak])
    usual_label, *labels = PHOTO_SIZES
    return table(
        ["", f"{usual_label}, ms", "Y", *(f"{each}, ms" for each in labels), f"{labels[-1]}, MB"], rows
    )
