"""What an evaluation is to score, with every fault found before the work starts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from torchsal.data.files.finding import expand_home
from torchsal.data.labelled_sets import LabelledSet
from torchsal.data.pairs import Pair
from torchsal.evaluation.tables import TABLES
from torchsal.models.registry import described

type Method = nn.Module | str | PathLike[str]
SET_NAME = "{set}"  # in the path of saved maps


class Task(NamedTuple):
    """One set to score. ``Pair.maps`` follow the methods that are folders."""

    pairs: Sequence[Pair]
    ignore: int | None
    keys: Sequence[str]
    min_max: bool
    folder: str  # of its report, within the whole one
    protocol: Mapping[str, Any]


def plan_tasks(
    methods: Mapping[str, Method],
    sets: Sequence[LabelledSet],
    out: Path,
    keys: Sequence[str],
    min_max: bool,
    precision: str,
) -> dict[str, Task]:
    """Each set's task, under the set's name."""
    named, tasks = _by_name(sets), {}
    for (name, data), folder in zip(named.items(), _sub_folders(list(named)), strict=True):
        saved = {
            label: _saved_maps(method, data, alone=not folder)
            for label, method in methods.items()
            if not isinstance(method, nn.Module)
        }
        pairs = data.pairs(list(saved.values()), need_images=len(saved) < len(methods))
        inputs = {path.parent for pair in pairs for path in (pair.image, pair.mask, *pair.maps) if path}
        if any((out / folder).resolve().is_relative_to(place.resolve()) for place in inputs):
            raise ValueError(
                f"the report's pictures would land among the inputs: choose another folder than {out}"
            )
        sources = {
            label: {"maps": saved[label]} if label in saved else _described(methods[label])
            for label in methods
        }
        protocol = {"precision": precision, "data": data.folder, "masks": data.masks, "methods": sources}
        only = {} if data.only is None else {"only": sorted(data.only)}
        tasks[name] = Task(pairs, data.ignore, keys, min_max, folder, protocol | only)
    return tasks


def _by_name(sets: Sequence[LabelledSet]) -> dict[str, LabelledSet]:
    """By label, or by the folder's name, after its parent's if that is needed to tell them apart."""
    if not sets:
        raise ValueError("expected at least one data set")
    plain = Counter(one.label or one.place.name for one in sets)
    named: dict[str, LabelledSet] = {}
    for one in sets:
        name = one.label or "-".join(one.place.parts[-1 if plain[one.place.name] == 1 else -2 :])
        if name in named:
            raise ValueError(f"two data sets are named {name!r}: give one a label, as in FOLDER,label=NAME")
        named[name] = one
    return named


def _sub_folders(names: Sequence[str]) -> list[str]:
    """Where each set's report goes: a label is text, and may not lead elsewhere."""
    if len(names) == 1:
        return [""]
    folders = [re.sub(r'^[. ]|[. ]$|[\x00-\x1f/\\:*?"<>|]', "_", name[:60]) for name in names]
    taken = Counter(name.casefold() for name in [*folders, *TABLES])
    for name, folder in zip(names, folders, strict=True):
        if taken[folder.casefold()] > 1:
            raise ValueError(f"the report of {name!r} would share the name {folder}: give it another label")
    return folders


def _saved_maps(method: str | PathLike[str], data: LabelledSet, alone: bool) -> Path:
    """A method's folder for this set. Stems recur across sets, so one folder never serves several."""
    folder = expand_home(method)
    pattern = str(folder if SET_NAME in str(folder) else folder / SET_NAME)
    names = dict.fromkeys(filter(None, [data.place.name, data.label]))
    candidates = [Path(pattern.replace(SET_NAME, name)) for name in reversed(names)]
    for candidate in [*candidates, *([folder] if alone else [])]:
        if candidate.is_dir():
            return candidate
    expected = folder if alone and SET_NAME not in str(folder) else " or ".join(map(str, candidates))
    raise FileNotFoundError(f"found no saved maps for {data.folder}: expected the folder {expected}")


def _described(model: Any) -> dict[str, Any]:
    name, options = described(*getattr(model, "recipe", (type(model).__qualname__, {})))
    return {"model": name, "options": options}
