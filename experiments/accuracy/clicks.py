"""Count the clicks that ``Selector`` needs: python -m experiments.accuracy.clicks"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

import torchsal
from experiments.common.datasets import dataset
from experiments.common.tables import publish, table
from experiments.training.selection_cases import scenes
from torchsal.apps import Selector
from torchsal.models.registry import DEFAULT_MODEL

GOAL, MOST_CLICKS = 0.9, 20

type Target = tuple[Tensor, np.ndarray, np.ndarray]  # a photo, the object's pixels, and the pixels that count


def grabcut() -> Iterator[Target]:
    for pair in dataset("GrabCut").pairs:
        levels = torchsal.read_map(pair.mask)[0].mul(255).round().numpy()
        yield torchsal.read_image(pair.image), levels > 128, levels != 128


def lesser_objects(name: str, photos: int) -> Iterator[Target]:
    """The smallest object of each scene that has several, be they the photo's own or pasted in."""
    for image, objects in scenes(dataset(name).pairs, photos):
        if len(objects) > 1:
            smallest = objects[objects.sum((1, 2)).argmin()].numpy()
            yield image, smallest, np.ones_like(smallest)


def overlap(chosen: np.ndarray, wanted: np.ndarray, counted: np.ndarray) -> float:
    return (chosen & wanted & counted).sum() / ((chosen | wanted) & counted).sum()


def overlaps_by_click(selector: Selector, wanted: np.ndarray, counted: np.ndarray) -> list[float]:
    """Each click goes to the innermost pixel of the deeper error, until the goal is reached."""
    chosen, clicks, overlaps = np.zeros_like(wanted), ([], []), [0.0]
    while overlaps[-1] < GOAL and len(overlaps) <= MOST_CLICKS:
        errors = np.pad([wanted & ~chosen & counted, chosen & ~wanted & counted], [(0, 0), (1, 1), (1, 1)])
        depths = np.stack([ndimage.distance_transform_edt(error) for error in errors])
        kind, y, x = np.unravel_index(depths.argmax(), depths.shape)
        clicks[kind].append((x - 1, y - 1))
        chosen = selector(*clicks)[0].numpy() > 0.5
        overlaps.append(overlap(chosen, wanted, counted))
    return overlaps[1:]


def overlap_from_box(selector: Selector, wanted: np.ndarray, counted: np.ndarray) -> float:
    rows, columns = ndimage.find_objects(wanted.astype(int))[0]
    chosen = selector(box=(columns.start, rows.start, columns.stop, rows.stop))[0].numpy() > 0.5
    return overlap(chosen, wanted, counted)


def scores(model: torch.nn.Module, targets: Iterable[Target]) -> list[object]:
    rows = []
    for image, wanted, counted in targets:
        selector = Selector(image, model)
        overlaps = overlaps_by_click(selector, wanted, counted)
        rows.append(
            [len(overlaps), overlaps[-1] < GOAL, overlaps[0], overlap_from_box(selector, wanted, counted)]
        )
    clicks, missed, first, box = np.mean(rows, 0)
    return [f"{clicks:.2f}", f"{round(missed * len(rows))} of {len(rows)}", first, box]


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for name in ("deep", DEFAULT_MODEL):
        model = torchsal.create_model(name)
        rows.append(["GrabCut", f"`{name}`", *scores(model, grabcut())])
        rows.append(["lesser objects", f"`{name}`", *scores(model, lesser_objects("ECSSD", 100))])
    header = [
        "objects",
        "model",
        "clicks to IoU 0.9",
        "not reached in 20",
        "IoU after one click",
        "IoU from a box",
    ]
    publish("applications.md", "clicks", table(header, rows))


if __name__ == "__main__":
    main()
