"""The pictures of a report."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional as F

from torchsal.data import read_image
from torchsal.data.masks import read_labels
from torchsal.data.pairs import Pair

PLOTS = {
    "pr_curve": ("recall", "precision", "Recall", "Precision"),
    "roc_curve": ("false_positive_rate", "recall", "False positive rate", "True positive rate"),
    "f_curve": (None, "f", "Threshold", "F-measure"),
}
FORMATS = ("png", "pdf")
CURVE_FILES = [f"{plot}.{suffix}" for plot in PLOTS for suffix in FORMATS]
THUMBNAIL = 160  # pixels along the longer side


class Example(NamedTuple):
    """A row of a sheet: photo, mask and maps (1,h,w) under a caption."""

    pair: Pair
    caption: str
    maps: Sequence[Tensor]


def draw_curves(out: Path, methods: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
    """Plot every method's PR, ROC and F curves."""
    for plot, (x, y, x_label, y_label) in PLOTS.items():
        figure = Figure((6, 4.8))
        axes = figure.subplots()
        lines = [axes.plot(curves[x] if x else range(256), curves[y])[0] for curves in methods.values()]
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1 if x else 255), ylim=(0, 1.01))
        axes.grid(alpha=0.3)
        axes.legend(lines, map(_literal, methods), loc="lower center", fontsize="small")
        for suffix in FORMATS:
            _save(figure, out / f"{plot}.{suffix}")


def draw_sheet(path: Path, title: str, columns: Sequence[Sequence[Example]], ignore: int | None) -> None:
    """Show columns of examples. A mask's pixels of the level ``ignore`` are grey."""
    rows, panels = max(map(len, columns)), 2 + len(columns[0][0].maps)
    figure = Figure((5 / 3 * panels * len(columns), 1.6 * rows + 0.7))
    height = figure.get_figheight()
    figure.suptitle(_literal(title), y=1 - 0.1 / height)
    grid = figure.add_gridspec(
        rows,
        len(columns),
        left=0.01,
        right=0.99,
        bottom=0.05 / height,
        top=1 - 0.7 / height,
        wspace=0.06,
        hspace=0.25,
    )
    for column, examples in enumerate(columns):
        for row, example in enumerate(examples):
            axes = figure.add_subplot(grid[row, column])
            axes.imshow(_strip(example, ignore).permute(1, 2, 0).numpy())
            axes.set_title(_literal(example.caption), fontsize="small", pad=3)
            axes.set_axis_off()
    _save(figure, path)


def _strip(example: Example, ignore: int | None) -> Tensor:
    pair = example.pair
    mask, ignored = read_labels(pair.mask, ignore)
    size = [max(round(side * THUMBNAIL / max(mask.shape)), 1) for side in mask.shape[1:]]
    truth = mask.float() if ignored is None else mask.float().masked_fill(ignored, 0.5)
    panels = [*([read_image(pair.image)] if pair.image else []), truth, *example.maps]
    small = [F.interpolate(panel[None], size, mode="bilinear", antialias=True)[0] for panel in panels]
    return torch.cat([F.pad(panel.expand(3, -1, -1), (1, 1), value=1) for panel in small], -1).clamp(0, 1)


def _literal(text: str) -> str:
    """Text that matplotlib shows as it is, never as mathematics."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _save(figure: Figure, path: Path) -> None:
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(path, dpi=100)
