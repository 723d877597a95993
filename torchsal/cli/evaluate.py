"""``torchsal evaluate``: score models and saved maps against masks."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from jsonargparse import Namespace
from torch import nn

from torchsal.cli.configuration import SHIPPED, ConfigParser, required_path, trainer_options
from torchsal.cli.model_arguments import DEFAULT_MODEL, build_model, parse_option
from torchsal.cli.parser import parse_path
from torchsal.lightning import evaluate
from torchsal.models import list_models


def main(argv: list[str]) -> int:
    """Run the command."""
    config = _parser().parse([f"--config={SHIPPED / 'evaluate.yaml'}", *argv])
    if config.data is None and config.masks is None:
        raise ValueError("expected a data set: add --data FOLDER")
    scores = evaluate(
        dict(_methods(config)),
        parse_path(config.data or config.masks),
        required_path(config, "out"),
        masks=parse_path(config.masks),
        keys=config.scores,
        workers=config.workers,
        **trainer_options(config),
    )
    if scores:
        print(f"{format_table(scores)}\n\nwrote the report to {config.out}")
    return 0


def format_table(scores: Mapping[str, Mapping[str, float]]) -> str:
    """A column for each method and a row for each score."""
    rows = [["", *scores]]
    for key in next(iter(scores.values())):
        values = [column[key] for column in scores.values()]
        rows.append([key, *(f"{value:.4f}" if isinstance(value, float) else str(value) for value in values)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([key.ljust(first), *map(str.rjust, cells, widths)]) for key, *cells in rows)


def _parser() -> ConfigParser:
    parser = ConfigParser(
        "evaluate", "Score models and saved maps against masks. Repeat an option to compare."
    )
    parser.add_argument("--data", type=str | None, metavar="DIR", help="the data set: photos and masks")
    parser.add_argument(
        "--masks", type=str | None, metavar="DIR", help="the masks, if --data has only photos"
    )
    for name, metavar, text in (
        (
            "model",
            "NAME[,KEY=VALUE]",
            f"one of {', '.join(list_models())}, or a weight file; with options of its own, such as"
            f" chm,preset=paper or chm,weights=tuned. Without any method, {DEFAULT_MODEL} is scored",
        ),
        (
            "weights",
            "FILE|tuned",
            "a weight file or checkpoint; beside a single --model, that model's weights",
        ),
        ("maps", "DIR", "another method's saved maps, named as the masks"),
    ):
        parser.add_list(name, metavar, text)
    parser.add_argument("--out", type=str, metavar="DIR", help="the report's folder")
    parser.add_argument("--scores", type=list[str] | None, help="compute only these, such as [max_f,mae]")
    parser.add_argument("--workers", type=int, help="loading processes")
    return parser


def _methods(config: Namespace) -> Iterator[tuple[str, nn.Module | Path]]:
    """Each method, under the name that the user gave it."""
    models, weights, maps, options = config.model, config.weights, config.maps, config.option
    if models and weights:
        if len(models) > 1:
            raise ValueError("cannot tell which model --weights is for: write --model NAME,weights=FILE")
        models = [f"{models[0]},weights={path}" for path in weights]
    elif weights or not (models or maps):
        models = weights or [DEFAULT_MODEL]
    for text in models:
        name, *own = re.split(r",(?=\w+=)", text)
        settings = dict(map(parse_option, [*options, *own]))
        if name in list_models() or not (name in weights or Path(name).suffix):
            stored = settings.pop("weights", None)
            yield text, build_model(name, stored and str(stored), settings)
        else:
            yield text, build_model(None, name, settings)
    names = [parse_path(folder).resolve().name for folder in maps]
    for folder, name in zip(maps, names, strict=True):
        yield name if [*models, *names].count(name) == 1 else f"{folder.rstrip('/')}/", parse_path(folder)
