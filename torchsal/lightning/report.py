"""The files that an evaluation writes."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from torchsal.data.atomic import atomic_write
from torchsal.data.pairs import Pair
from torchsal.lightning.pictures import draw_curves, draw_sheet
from torchsal.metrics import CURVES

METRICS = "metrics.json"
RANKED_BY = "max_f"
SHOWN = 6  # of the best images, and of the worst


class Result(NamedTuple):
    """One method on one data set."""

    scores: dict[str, float]
    curves: dict[str, list[float]]
    per_image: dict[str, list[float]]


def write_report(
    out: Path,
    results: Mapping[str, Result],
    pairs: Sequence[Pair],
    foreground: Sequence[float],
    make_map: Callable[[str, Pair], Tensor],
) -> None:
    """Write the tables, then the pictures. ``foreground`` is each mask's share of its image."""
    scores = {name: result.scores | {"empty_masks": foreground.count(0)} for name, result in results.items()}
    with atomic_write(out / METRICS) as temporary:
        temporary.write_text(json.dumps(scores if len(scores) > 1 else scores.popitem()[1], indent=2) + "\n")
    _write_csv(
        out / "per_image.csv",
        ["method", "image", "foreground", *next(iter(results.values())).per_image],
        (
            (name, pair.name, *row)
            for name, result in results.items()
            for pair, *row in zip(pairs, foreground, *result.per_image.values(), strict=True)
        ),
    )
    _write_csv(
        out / "curves.csv",
        ["method", "threshold", *CURVES],
        (
            (name, threshold, *row)
            for name, result in results.items()
            for threshold, row in enumerate(zip(*result.curves.values(), strict=True))
        ),
    )
    draw_curves(out, {name: result.curves for name, result in results.items()})
    for path in out.glob("best_worst*.png"):  # an earlier report may have had other methods
        if re.fullmatch(r"best_worst(_\d+_[A-Za-z0-9-]*)?", path.stem):
            path.unlink()
    for number, (name, result) in enumerate(results.items(), 1):
        merit = result.per_image[RANKED_BY]
        # Every map scores 0 on an empty mask, which says nothing about the method.
        order = sorted([i for i, share in enumerate(foreground) if share] or [0], key=merit.__getitem__)
        columns = {
            title: [
                (pairs[i], f"{RANKED_BY} {merit[i]:.3f}", make_map(name, pairs[i])) for i in chosen[:SHOWN]
            ]
            for title, chosen in (("best", order[::-1]), ("worst", order))
        }
        suffix = (
            f"_{number}_{re.sub(r'[^A-Za-z0-9]+', '-', name)[-60:].strip('-')}" if len(results) > 1 else ""
        )
        draw_sheet(out / f"best_worst{suffix}.png", name, columns)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        atomic_write(path) as temporary,
        temporary.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run a name such as =1+1
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return round(value, 6)
