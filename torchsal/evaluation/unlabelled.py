"""The report of a run that has no masks to score against."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from torchsal._ops.resampling import resize
from torchsal.data import read_image
from torchsal.data.files.results import Origin, Results
from torchsal.evaluation.pictures import Example, draw_sheet, thumbnail_size
from torchsal.evaluation.report import SHOWN

SHEET, SHEET_ORIGIN = "side_by_side.png", Origin("report")
SAMPLED = 36  # photos that both models are run on


@torch.inference_mode()
def draw_comparison(out: Path, photos: Sequence[Path], teacher: nn.Module, student: nn.Module) -> None:
    """Show both models' maps of some photos: typical ones, and those on which the two differ most."""
    compared = []
    for path in photos[:: max(len(photos) // SAMPLED, 1)][:SAMPLED]:
        image = read_image(path)[None]
        maps = [resize(model(image), *thumbnail_size(image))[0] for model in (teacher, student)]
        first, second = (each > 0.5 for each in maps)
        overlap = float(((first & second).sum() + 1) / ((first | second).sum() + 1))
        compared.append((overlap, Example(path, None, f"{path.name[-30:]}, overlap {overlap:.2f}", maps)))
    ranked = [example for _, example in sorted(compared, key=lambda each: each[0])]
    rest = ranked[SHOWN:]
    columns = [ranked[:SHOWN], rest[:: max(len(rest) // SHOWN, 1)][:SHOWN]]
    title = "photo | the papers' layers | after training. Those on the left differ most."
    with Results(out).writing(SHEET, SHEET_ORIGIN) as temporary:
        draw_sheet(temporary, title, [column for column in columns if column], None)
