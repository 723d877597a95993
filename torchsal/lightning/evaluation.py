"""Scoring several methods on several data sets, with everything checked before the work starts."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer
from torch import nn

import torchsal
from torchsal.data.labelled_sets import Data, LabelledSet, at_home
from torchsal.lightning.folders import STAGE, check_replaceable, held, staged
from torchsal.lightning.report import METRICS, SIZES, report_files
from torchsal.lightning.scoring import Scoring, Task
from torchsal.lightning.tables import TABLES, USUAL_KEYS, write_tables
from torchsal.lightning.trainer import running_trainer
from torchsal.metrics import bootstrap, boundary, thresholds
from torchsal.metrics.scores import check_keys
from torchsal.models.registry import described

type Method = nn.Module | str | PathLike[str]
SET_NAME = "{set}"  # in the path of saved maps


def evaluate(
    methods: Mapping[str, Method],
    data: Data | Sequence[Data] | Mapping[str, Data],
    out: str | PathLike[str],
    *,
    masks: str | PathLike[str] | None = None,
    ignore: int | None = None,
    keys: Iterable[str] | None = None,
    min_max: bool = True,
    workers: int = 0,
    overwrite: bool = False,
    **trainer_options: Any,
) -> dict[str, Any]:
    """Score methods on data sets, and write the report.

    Args:
        methods: by name, a module that maps images to maps, or a folder of saved maps. With several sets,
            that folder has a sub-folder for each, or ``{set}`` in its path stands for the set's name.
        data: a data set, a list of them, or several by label.
        out: the report's folder. With several sets, each gets a sub-folder, beside the tables.
        masks: the folder of masks, if ``data`` holds the photos alone.
        ignore: the grey level or palette index of the mask pixels to leave out, for sets that name none.
        keys: the scores to compute and to put in the tables. By default, all are computed.
        min_max: scale each map to fill [0,1], as the field does.
        workers: the number of processes that load the files; 0 loads them in the main one.
        overwrite: also replace files that are not an earlier report's.
        **trainer_options: those of ``pytorch_lightning.Trainer``.

    Returns:
        The scores by method; for a list or mapping of sets, by set and then by method. Of several processes,
        only the first gets them, and the others get an empty dict.
    """
    chosen, out = check_keys(keys), at_home(out)
    if not (methods and chosen and workers >= 0):
        raise ValueError(
            "expected at least one model or folder of maps, at least one score and workers >= 0,"
            f" got {len(methods)}, {len(chosen)} and {workers}"
        )
    single = isinstance(data, (LabelledSet, str, PathLike))
    sets = _by_name(LabelledSet.parse_all(data, masks, ignore))
    places = dict(zip(sets, _sub_folders(list(sets)), strict=True))
    options = {"logger": False, "enable_checkpointing": False} | trainer_options
    with running_trainer(**options) as trainer, ExitStack() as stack:
        settings = _protocol(min_max, trainer)
        tasks = {name: _task(sets[name], methods, out, places[name], settings) for name in sets}
        if trainer.is_global_zero:
            stack.enter_context(held(out))
            check_replaceable(out, [] if overwrite else TABLES)
            for place in places.values():
                check_replaceable(out / place, [] if overwrite else report_files(list(methods)))
            stack.enter_context(staged(out))
        models = {name: stack.enter_context(_borrowed(method, trainer)) for name, method in methods.items()}
        for task in tasks.values():
            trainer.test(Scoring(models, task, chosen, min_max, workers), verbose=False)
        if not trainer.is_global_zero:
            return {}
        scores = {name: _read_scores(task.out, list(methods)) for name, task in tasks.items()}
        write_tables(out / STAGE, scores, USUAL_KEYS if keys is None else chosen)
    return scores.popitem()[1] if single else scores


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


def _task(
    data: LabelledSet, methods: Mapping[str, Method], out: Path, place: str, settings: dict[str, Any]
) -> Task:
    saved = {
        name: _saved_maps(method, data, alone=not place)
        for name, method in methods.items()
        if not isinstance(method, nn.Module)
    }
    pairs = data.pairs(list(saved.values()), need_images=len(saved) < len(methods))
    inputs = {path.parent for pair in pairs for path in (pair.image, pair.mask, *pair.maps) if path}
    if any((out / place).resolve().is_relative_to(folder.resolve()) for folder in inputs):
        raise ValueError(
            f"the report's pictures would land among the inputs: choose another folder than {out}"
        )
    sources = {
        name: {"maps": saved[name]} if name in saved else _described(methods[name]) for name in methods
    }
    own: dict[str, Any] = {
        "data": data.folder,
        "masks": data.masks,
        "ignore": data.ignore,
        "methods": sources,
    }
    if data.only is not None:
        own["only"] = sorted(data.only)
    return Task(pairs, data.ignore, settings | own, out / STAGE / place)


def _saved_maps(method: str | PathLike[str], data: LabelledSet, alone: bool) -> Path:
    """A method's folder for this set. Stems recur across sets, so one folder never serves several."""
    folder = at_home(method)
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


def _protocol(min_max: bool, trainer: Trainer) -> dict[str, Any]:
    return {
        "torchsal_version": torchsal.__version__,
        "precision": trainer.precision,
        "resizing": "each map bilinearly to its mask, then rounded to 8 bits",
        "min_max": min_max,
        "averaging": "per image, then over the images",
        "beta_squared": thresholds.BETA_SQUARED,
        "boundary_band": boundary.BAND,
        "largest_foreground_share": {size: high for size, (_, high) in SIZES.items()},
        "bootstrap": {"resamples": bootstrap.RESAMPLES, "confidence": bootstrap.CONFIDENCE},
    }


@contextmanager
def _borrowed(method: Method, trainer: Trainer) -> Iterator[nn.Module | None]:
    """A model for the Trainer, which leaves the caller's as it was."""
    if not isinstance(method, nn.Module):
        yield None
        return
    casts = trainer.precision not in ("32-true", "16-mixed", "bf16-mixed")
    tensors = [*method.parameters(), *method.buffers()]
    if casts or trainer.strategy.root_device.type != "cpu" or not all(tensor.is_cpu for tensor in tensors):
        yield deepcopy(method)
        return
    modes = {part: part.training for part in method.modules()}
    try:
        yield method
    finally:  # Lightning restores them only if the test succeeds
        for part, training in modes.items():
            part.training = training


def _read_scores(folder: Path, methods: Sequence[str]) -> dict[str, dict[str, float]]:
    scores = json.loads((folder / METRICS).read_bytes())  # a spawned process cannot hand them back otherwise
    return scores if len(methods) > 1 else dict.fromkeys(methods, scores)
