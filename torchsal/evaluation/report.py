"""The files that an evaluation writes for one data set."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import torchsal
from torchsal.data.pairs import Pair
from torchsal.evaluation.pictures import CURVE_FILES, Example, draw_curves, draw_sheet
from torchsal.evaluation.tasks import Task
from torchsal.metrics import CURVES, SCORES, bootstrap, boundary, paired_bootstrap, summarise, thresholds

METRICS, PROTOCOL = "metrics.json", "protocol.json"
RANKED_BY = "max_f"
SHOWN = 6  # images in a column of a sheet
# The least and the most that the foreground takes of an image. The upper end is included.
SIZES = {"empty": (-1.0, 0.0), "small": (0.0, 0.1), "medium": (0.1, 0.3), "large": (0.3, 1.0)}


def report_files(methods: Sequence[str]) -> list[str]:
    """The names that ``Report.write`` uses for these methods."""
    comparisons = ["differences.csv", "side_by_side.png"] if len(methods) > 1 else []
    numbers = [METRICS, PROTOCOL, "per_image.csv", "by_size.csv", "curves.csv"]
    return [*numbers, *CURVE_FILES, *_sheet_names(methods), *comparisons]


@dataclass
class Report:
    """Several methods on one data set.

    Args:
        task: the set, with only the pairs that were scored.
        foreground: (N,), the share of each image's labelled pixels that its object takes.
        statistics: by method, the ``image_statistics`` (N,...), which include those of ``RANKED_BY``.
    """

    task: Task
    foreground: Tensor
    statistics: Mapping[str, Mapping[str, Tensor]]

    def write(self, out: Path, make_map: Callable[[str, Pair], Tensor]) -> None:
        """Write ``report_files``. ``make_map`` gives a method's map again, for the few that are shown."""
        out.mkdir(exist_ok=True)
        empty = {"empty_masks": int((self.foreground == 0).sum())}
        scores = {name: self._scores(name, self.foreground >= 0) | empty for name in self.statistics}
        _write_json(out / METRICS, scores if len(scores) > 1 else scores.popitem()[1])
        _write_json(out / PROTOCOL, self._protocol())
        self._write_per_image(out / "per_image.csv")
        self._write_by_size(out / "by_size.csv")
        self._write_curves(out)
        if len(self.statistics) > 1:
            self._write_differences(out / "differences.csv")
        self._draw_sheets(out, cache(make_map))

    def _protocol(self) -> dict[str, Any]:
        return {
            "torchsal_version": torchsal.__version__,
            **self.task.protocol,
            "ignore": self.task.ignore,
            "resizing": "each map bilinearly to its mask, then rounded to 8 bits",
            "min_max": self.task.min_max,
            "averaging": "per image, then over the images",
            "beta_squared": thresholds.BETA_SQUARED,
            "boundary_band": boundary.BAND,
            "largest_foreground_share": {size: high for size, (_, high) in SIZES.items()},
            "bootstrap": {"resamples": bootstrap.RESAMPLES, "confidence": bootstrap.CONFIDENCE},
        }

    def _scores(self, method: str, chosen: Tensor) -> dict[str, float]:
        means = {name: each[chosen].mean(0) for name, each in self.statistics[method].items()}
        scores = {key: value.item() for key, value in summarise(means, self.task.keys).items()}
        return {"images": int(chosen.sum()), **scores}

    def _write_per_image(self, path: Path) -> None:
        keys = [key for key in dict.fromkeys((RANKED_BY, *self.task.keys)) if SCORES[key].per_image]
        rows = []
        for method, statistics in self.statistics.items():
            table = torch.stack([self.foreground, *summarise(statistics, keys).values()], 1).tolist()
            rows += [(method, pair.name, *row) for pair, row in zip(self.task.pairs, table, strict=True)]
        _write_csv(path, ["method", "image", "foreground", *keys], rows)

    def _write_by_size(self, path: Path) -> None:
        groups = {
            size: (self.foreground > low) & (self.foreground <= high) for size, (low, high) in SIZES.items()
        }
        rows = (
            (method, size, *self._scores(method, chosen).values())
            for method in self.statistics
            for size, chosen in groups.items()
            if chosen.any()
        )
        _write_csv(path, ["method", "size", "images", *self.task.keys], rows)

    def _write_differences(self, path: Path) -> None:
        rows = (
            (method, baseline, key, *difference)
            for (baseline, method), differences in paired_bootstrap(self.statistics, self.task.keys).items()
            for key, difference in differences.items()
        )
        _write_csv(path, ["method", "baseline", "score", "difference", "low", "high"], rows)

    def _write_curves(self, out: Path) -> None:
        curves = {
            method: {name: statistics[name].mean(0).tolist() for name in CURVES}
            for method, statistics in self.statistics.items()
        }
        rows = (
            (method, threshold, *row)
            for method, own in curves.items()
            for threshold, row in enumerate(zip(*own.values(), strict=True))
        )
        _write_csv(out / "curves.csv", ["method", "threshold", *CURVES], rows)
        draw_curves(out, curves)

    def _draw_sheets(self, out: Path, make_map: Callable[[str, Pair], Tensor]) -> None:
        merits = {name: summarise(each, [RANKED_BY])[RANKED_BY] for name, each in self.statistics.items()}
        methods = list(merits)
        # Every map scores 0 on an empty mask, which says nothing about the method.
        candidates = self.foreground.nonzero().flatten().tolist() or [0]

        def examples(heading: str, indices: Sequence[int], shown: Sequence[str]) -> list[Example]:
            return [
                Example(
                    self.task.pairs[index].image,
                    self.task.pairs[index].mask,
                    f"{heading}{self.task.pairs[index].name[-40:]}, {RANKED_BY} "
                    + ", ".join(f"{merits[method][index]:.3f}" for method in shown),
                    [make_map(method, self.task.pairs[index]) for method in shown],
                )
                for index in indices[:SHOWN]
            ]

        for method, file in zip(methods, _sheet_names(methods), strict=True):
            order = sorted(candidates, key=merits[method].tolist().__getitem__)
            columns = [examples("best: ", order[::-1], [method]), examples("worst: ", order, [method])]
            draw_sheet(out / file, method, columns, self.task.ignore)
        if len(methods) > 1:
            low, high = torch.stack(list(merits.values())).aminmax(dim=0)
            order = sorted(candidates, key=(low - high).tolist().__getitem__)
            columns = [examples("", order[start::2], methods) for start in range(min(len(order), 2))]
            draw_sheet(
                out / "side_by_side.png", " | ".join(["photo", "mask", *methods]), columns, self.task.ignore
            )


def _sheet_names(methods: Sequence[str]) -> list[str]:
    if len(methods) == 1:
        return ["best_worst.png"]
    slugs = (re.sub(r"[^A-Za-z0-9]+", "-", name)[-60:].strip("-") for name in methods)
    return [f"best_worst_{number}_{slug}.png" for number, slug in enumerate(slugs, 1)]


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, default=str) + "\n", encoding="utf-8")


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run a name such as =1+1
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return round(value, 6)
