"""The pictures of a report."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import matplotlib
import torch
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional as F

from torchsal.data import read_image
from torchsal.data.masks import read_labels

PLOTS = {
    "pr_curve": ("recall", "precision", "Recall", "Precision"),
    "roc_curve": ("false_positive_rate", "recall", "False positive rate", "True positive rate"),
    "f_curve": (None, "f", "Threshold", "F-measure"),
}
FORMATS = ("png", "pdf")
CURVE_FILES = [f"{plot}.{suffix}" for plot in PLOTS for suffix in FORMATS]
THUMBNAIL = 160  # pixels along the longer side
LINE = 18  # pixels for a line of text
PAPER = 220  # grey, so that a white mask shows where it ends


class Example(NamedTuple):
    """A row of a sheet: photo, mask and maps (1,h,w) under a caption."""

    photo: Path | None
    mask: Path | None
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
    title = _one_line(title)
    cells = [
        [(_one_line(example.caption), _strip(example, ignore)) for example in column] for column in columns
    ]
    widest = max(max(strip.width, _font().getlength(text)) for column in cells for text, strip in column)
    width = round(widest) + LINE
    height = max(strip.height for column in cells for _, strip in column) + 2 * LINE
    size = (
        max(width * len(cells), round(_font().getlength(title))) + LINE,
        height * max(map(len, cells)) + 2 * LINE,
    )
    sheet = Image.new("RGB", size, (PAPER,) * 3)
    write = partial(ImageDraw.Draw(sheet).text, fill="black", font=_font())
    write((LINE, LINE // 2), title)
    for across, column in enumerate(cells):
        for down, (caption, strip) in enumerate(column):
            left, top = LINE + across * width, 2 * LINE + down * height
            write((left, top), caption)
            sheet.paste(strip, (left, top + LINE))
    sheet.save(path, "PNG", compress_level=1)


def thumbnail_size(picture: Tensor) -> list[int]:
    """The height and width at which a sheet shows (...,H,W)."""
    return [max(round(side * THUMBNAIL / max(picture.shape[-2:])), 1) for side in picture.shape[-2:]]


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 13)


def _strip(example: Example, ignore: int | None) -> Image.Image:
    panels = [read_image(example.photo)] if example.photo else []
    if example.mask:
        mask, ignored = read_labels(example.mask, ignore)
        panels.append(mask.float() if ignored is None else mask.float().masked_fill(ignored, 0.5))
    size = thumbnail_size(panels[-1])
    panels += example.maps
    small = [F.interpolate(panel[None], size, mode="bilinear", antialias=True)[0] for panel in panels]
    strip = torch.cat([F.pad(panel.expand(3, -1, -1), (0, 2), value=PAPER / 255) for panel in small], -1)
    return Image.fromarray(strip.clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).numpy())


def _literal(text: str) -> str:
    """Text that matplotlib shows as it is, never as mathematics."""
    return _one_line(text).replace("$", r"\$")


def _one_line(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().split())


def _save(figure: Figure, path: Path) -> None:
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(path, dpi=100)
