"""The pictures of a report."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional as F

from torchsal.data import atomic_write, read_image, read_mask
from torchsal.data.pairs import Pair

PLOTS = {
    "pr_curve.png": ("recall", "precision", "Recall", "Precision"),
    "roc_curve.png": ("false_positive_rate", "recall", "False positive rate", "True positive rate"),
    "f_curve.png": (None, "f", "Threshold", "F-measure"),
}
THUMBNAIL = 160  # pixels along the longer side


def draw_curves(out: Path, methods: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
    """Plot every method's PR, ROC and F curves."""
    for file, (x, y, x_label, y_label) in PLOTS.items():
        figure = Figure((6, 4.8))
        axes = figure.subplots()
        lines = [axes.plot(curves[x] if x else range(256), curves[y])[0] for curves in methods.values()]
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1 if x else 255), ylim=(0, 1.01))
        axes.grid(alpha=0.3)
        axes.legend(lines, map(_literal, methods), loc="lower center", fontsize="small")
        _save(figure, out / file)


def draw_sheet(path: Path, title: str, columns: Mapping[str, Sequence[tuple[Pair, str, Tensor]]]) -> None:
    """Show photo, mask and map for each (pair, caption, map), in titled columns."""
    rows = max(map(len, columns.values()))
    figure = Figure((5 * len(columns), 1.6 * rows + 0.7))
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
    for column, (heading, examples) in enumerate(columns.items()):
        for row, (pair, caption, saliency) in enumerate(examples):
            axes = figure.add_subplot(grid[row, column])
            axes.imshow(_strip(pair, saliency).permute(1, 2, 0).numpy())
            axes.set_title(_literal(f"{heading}: {pair.name[-40:]}, {caption}"), fontsize="small", pad=3)
            axes.set_axis_off()
    _save(figure, path)


def _strip(pair: Pair, saliency: Tensor) -> Tensor:
    mask = read_mask(pair.mask).float()
    size = [max(round(side * THUMBNAIL / max(mask.shape)), 1) for side in mask.shape[1:]]
    panels = [*([read_image(pair.image)] if pair.image else []), mask, saliency]
    small = [F.interpolate(panel[None], size, mode="bilinear", antialias=True)[0] for panel in panels]
    return torch.cat([F.pad(panel.expand(3, -1, -1), (1, 1), value=1) for panel in small], -1).clamp(0, 1)


def _literal(text: str) -> str:
    """Text that matplotlib shows as it is, never as mathematics."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _save(figure: Figure, path: Path) -> None:
    with atomic_write(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(temporary, dpi=100)
