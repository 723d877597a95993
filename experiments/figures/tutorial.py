"""Run docs/tutorial.md, and write its table and its pictures: python -m experiments.figures.tutorial"""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

import torchsal
from experiments.common import pages
from experiments.common.tables import DOCS, publish
from experiments.figures.drawing import PICTURES, in_blocks, principal_colours, save, sheet

SHOWN = 4  # the first scenes of the test set


@torch.no_grad()
def compared(detectors: dict[str, nn.Module], index: int) -> dict[str, Tensor]:
    scene, mask = (
        torchsal.read_image(f"test/images/{index}.jpg"),
        torchsal.read_mask(f"test/masks/{index}.png"),
    )
    return {"scene": scene, "mask": mask} | {name: each(scene[None])[0] for name, each in detectors.items()}


@torch.no_grad()
def inside_the_block(network: nn.Module, scene: Tensor) -> dict[str, Tensor]:
    seen: list[Tensor] = []
    with network.context.register_forward_hook(lambda _, inputs, output: seen.extend([*inputs, output])):
        network(scene[None])
    features, guess, informed = seen
    return {
        "the scene": scene,
        "in: features": in_blocks(principal_colours(features), scene),
        "in: a first guess": in_blocks(guess.sigmoid(), scene),
        "out: features": in_blocks(principal_colours(informed), scene),
    }


def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        names = pages.run(pages.examples(DOCS / "tutorial.md"))
        publish("tutorial.md", "tutorial", Path("report/table.md").read_text("utf-8"))
        rows = [compared(names["detectors"], index) for index in range(SHOWN)]
    save(sheet(*rows), PICTURES / "tutorial.jpg")
    block = inside_the_block(names["with_context"], rows[0]["scene"])
    save(sheet(block), PICTURES / "layers" / "SaliencyContext.jpg")


if __name__ == "__main__":
    main()
