"""``torchsal evaluate``: score models and saved maps against masks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from jsonargparse import Namespace

from torchsal.cli.configuration import SHIPPED, ConfigParser, parse_set, trainer_options
from torchsal.cli.model_arguments import DEFAULT_MODEL, build_model, parse_option
from torchsal.cli.parser import parse_path
from torchsal.data.labelled_sets import LabelledSet, split_settings
from torchsal.evaluation.tables import Scores
from torchsal.evaluation.tasks import SET_NAME, Method
from torchsal.lightning import evaluate
from torchsal.models import list_models


def main(argv: list[str]) -> int:
    """Run the command."""
    config = _parser().parse([f"--config={SHIPPED / 'evaluate.yaml'}", *argv])
    out = parse_path(config.out)
    scores = evaluate(
        _methods(config),
        _sets(config),
        out,
        ignore=config.ignore,
        keys=config.scores,
        min_max=config.min_max,
        workers=config.workers,
        overwrite=config.overwrite,
        **trainer_options(config),
    )
    if scores:
        print(f"{format_tables(scores)}\n\nwrote the report to {out}")
    return 0


def format_tables(scores: Scores) -> str:
    """For each set, a column for each method and a row for each score."""
    return "\n\n".join(_format_table(name if len(scores) > 1 else "", own) for name, own in scores.items())


def _format_table(title: str, scores: Mapping[str, Mapping[str, float]]) -> str:
    rows = [[title, *scores]]
    for key in next(iter(scores.values())):
        values = [column[key] for column in scores.values()]
        rows.append([key, *(f"{value:.4f}" if isinstance(value, float) else str(value) for value in values)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([key.ljust(first), *map(str.rjust, cells, widths, strict=True)]) for key, *cells in rows
    )


def _parser() -> ConfigParser:
    parser = ConfigParser(
        "evaluate", "Score models and saved maps against masks. Repeat an option to compare."
    )
    parser.add_list(
        "data",
        "DIR[,KEY=VALUE]",
        "a data set, with its own label=NAME, masks=DIR or ignore=LEVEL",
        replaces=True,
    )
    parser.add_list("masks", "DIR", "the masks, for each --data that has only photos", replaces=True)
    parser.add_list(
        "model",
        "NAME[,KEY=VALUE]",
        f"one of {', '.join(list_models())}, or a weight file; with options of its own, such as"
        f" chm,preset=paper or chm,weights=tuned,label=Li. Without any method, {DEFAULT_MODEL} is scored",
    )
    parser.add_list("weights", "FILE|tuned", "a weight file or checkpoint; beside one --model, its weights")
    summary = "saved maps, named as the masks; for several sets, in DIR/SET or at {set} in DIR"
    parser.add_list("maps", "DIR[,label=NAME]", summary)
    parser.add_argument("--out", type=str, default="runs/evaluate", metavar="DIR", help="the report's folder")
    parser.add_argument(
        "--scores", type=list[str] | str | None, help="compute only these, such as [max_f,mae]"
    )
    parser.add_argument(
        "--ignore", type=int | None, metavar="LEVEL", help="leave out mask pixels of this level"
    )
    parser.add_argument("--min_max", type=bool, default=True, help="scale each map to fill [0,1]")
    parser.add_argument("--overwrite", action="store_true", help="also replace files not written by torchsal")
    parser.add_argument("--workers", type=int, default=0, help="loading processes")
    return parser


def _sets(config: Namespace) -> list[LabelledSet]:
    if not (config.data or config.masks):
        raise ValueError("expected a data set: add --data FOLDER")
    if not config.masks:
        return [parse_set(text) for text in config.data]
    if config.data and len(config.data) != len(config.masks):
        raise ValueError("expected a --masks for each --data; for one set alone, write PHOTOS,masks=FOLDER")
    masks = [parse_set(text) for text in config.masks]
    if not config.data:
        return [replace(own, masks=own.folder) for own in masks]
    return [parse_set(text, masks=own.folder) for text, own in zip(config.data, masks, strict=True)]


def _methods(config: Namespace) -> dict[str, Method]:
    """Each method, under its label, or else as the user wrote it."""
    methods: dict[str, Method] = {}
    for name, method in chain(_models(config), _saved_maps(config.maps, config.model + config.weights)):
        if name in methods or not name.strip():
            raise ValueError(f"expected a name of its own for each method, got {name!r}: add ,label=NAME")
        methods[name] = method
    return methods


def _models(config: Namespace) -> Iterator[tuple[str, Method]]:
    models, weights = config.model, config.weights
    if models and weights:
        if len(models) > 1:
            raise ValueError("cannot tell which model --weights is for: write --model NAME,weights=FILE")
        models = [f"{models[0]},weights={path}" for path in weights]
    elif weights or not (models or config.maps):
        models = weights or [DEFAULT_MODEL]
    for text in dict.fromkeys(models):
        name, own = split_settings(text, r"\w+")
        label, stored = own.pop("label", text), own.pop("weights", None)
        settings = dict(map(parse_option, [*config.option, *map("=".join, own.items())]))
        if name in list_models() or not (text in weights or Path(name).suffix):
            yield label, build_model(name, stored, settings)
        else:
            yield label, build_model(None, name, settings)


def _saved_maps(texts: list[str], taken: list[str]) -> Iterator[tuple[str, Method]]:
    folders = [split_settings(text, "label") for text in dict.fromkeys(texts)]
    names = [parse_path(folder.replace(SET_NAME, "") or ".").resolve().name for folder, _ in folders]
    for (folder, settings), name in zip(folders, names, strict=True):
        unique = name if [*taken, *names].count(name) == 1 else f"{folder.rstrip('/')}/"
        yield settings.get("label", unique), parse_path(folder)
