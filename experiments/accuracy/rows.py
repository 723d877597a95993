"""Tables whose rows are detectors and whose columns are their scores on data sets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

import torchsal
from experiments.accuracy.scoring import Scorer
from experiments.common.tables import table

type Row = tuple[str, Callable[[], nn.Module]]
UNTRAINED = ["svm", "svm-global", "hypergraph", "chm", "submodular"]
VAL = [("DUTS-val", "max_f"), ("DUTS-val", "mae"), ("DUTS-val", "voc_overlap")]


def model(name: str, **options: Any) -> Row:
    label = ", ".join([f"`{name}`", *(f"`{key}={value}`" for key, value in options.items())])
    return label, partial(torchsal.create_model, name, **options)


def every_model() -> list[Row]:
    """The papers' methods, then their tuned forms, then the rest from the least accurate to the most."""
    order = ["fused-fast", "fused", "compact", "deep-fast", "deep-labelfree", "deep"]
    tuned = [model(name, weights="tuned") for name in torchsal.list_models("tuned")]
    return [*map(model, UNTRAINED), *tuned, *map(model, order)]


def scores_table(score: Scorer, columns: list[tuple[str, str]], rows: list[Row]) -> str:
    header = ["", *(f"{data} {key}" for data, key in columns)]
    return table(
        header, ([label, *(score(label, build, data)[key] for data, key in columns)] for label, build in rows)
    )
