"""The fine-tune recipe on a simulated job: a fruit beside another salient object, with only the fruit wanted.

TORCHSAL_DATA=DATA python -m experiments.accuracy.fine_tuning [OPTIONS OF torchsal fit]
"""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from experiments.common.datasets import data_folder
from torchsal.cli import main

FRUIT = "n077"  # DUTS-TR's names start with their ImageNet class
PHOTOS, SIDE = 40, 200


def compose(source: Path, out: Path, count: int) -> str:
    """Write a data set of pairs of photos, in either order."""
    generator = random.Random(0)
    stems = sorted(path.stem for path in (source / "masks").iterdir())
    fruits = generator.sample([stem for stem in stems if stem.startswith(FRUIT)], count)
    others = generator.sample([stem for stem in stems if stem.startswith("n0") and stem < "n07"], count)
    for folder in ("images", "masks"):
        (out / folder).mkdir(parents=True)
    for fruit, other in zip(fruits, others, strict=True):
        photo, mask = Image.new("RGB", (2 * SIDE, SIDE)), Image.new("L", (2 * SIDE, SIDE))
        left = generator.choice([0, SIDE])
        for canvas, path, place in (
            (photo, f"images/{fruit}.jpg", left),
            (photo, f"images/{other}.jpg", SIDE - left),
            (mask, f"masks/{fruit}.png", left),
        ):
            with Image.open(source / path) as part:
                canvas.paste(part.resize((SIDE, SIDE)), (place, 0))
        photo.save(out / "images" / f"{fruit}.png")
        mask.save(out / "masks" / f"{fruit}.png")
    return str(out)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        mine = compose(data_folder("DUTS-train"), Path(scratch, "mine"), PHOTOS)
        unseen = compose(data_folder("DUTS-val"), Path(scratch, "unseen"), 60)
        run = f"{scratch}/run"
        status = main(["fit", "--config=fine-tune", f"--data.train={mine}", f"--out={run}", *sys.argv[1:]])
        print(f"{time.process_time():.0f} s of processor time, start-up included\n\nOn unseen photos:")
        methods = ["--model", "deep-fast,label=before", f"{run}/weights.pt,label=after"]
        sys.exit(
            status
            or main(
                ["evaluate", f"--data={unseen}", *methods, "--scores=[max_f,iou,mae]", f"--out={run}/unseen"]
            )
        )
