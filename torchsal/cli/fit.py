"""``torchsal fit``: train or fine-tune a model."""

from copy import deepcopy
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer, seed_everything
from pytorch_lightning.utilities import rank_zero_only
from torch import nn

from torchsal.cli.configuration import ConfigParser, parse_set, trainer_options
from torchsal.cli.evaluate import format_tables
from torchsal.cli.model_arguments import build_model, parse_option
from torchsal.cli.parser import parse_path
from torchsal.data import atomic_write
from torchsal.data.files.folders import locked
from torchsal.data.files.results import Results
from torchsal.evaluation.publishing import check_replaceable, report_origin
from torchsal.evaluation.tasks import report_folders
from torchsal.evaluation.unlabelled import SHEET, SHEET_ORIGIN, draw_comparison
from torchsal.lightning import SaliencyDataModule, SaliencyModule, evaluate, fit
from torchsal.lightning.callbacks import BestWeights, outcome
from torchsal.lightning.self_training import PhotoDataModule, SelfTraining, teacher_of
from torchsal.lightning.training import CHECKPOINT, as_list, check_run_folder
from torchsal.models import load_model
from torchsal.models.registry import model_to_resume
from torchsal.models.weights.format import read_archive

REPORT, COMPARED = "report", ("before", "after")
FEATURES = "features"
ADVICE = "move it away, or pass --report false"


def main(argv: list[str]) -> int:
    """Run the command."""
    parser = _parser()
    config = parser.parse(argv)
    if not config.data.train:
        raise ValueError("expected a training set: add --data.train FOLDER")
    if config.model is None and config.weights is None:
        raise ValueError("expected a model to train: add --config, --model NAME or --weights FILE")
    if config.report and not (config.self_train or config.data.val or config.data.holdout):
        raise ValueError("a report needs a validation set: add --data.val FOLDER or --data.holdout 0.2")
    out = parse_path(config.out)
    _check_out(out, config.resume)
    config.options, config.option = (config.options or {}) | dict(map(parse_option, config.option)), []
    options = trainer_options(config)
    callbacks = as_list(options.pop("callbacks", None))
    recorded = config.clone()
    recorded.resume = False

    seed_everything(config.seed, verbose=False)
    built = parser.instantiate(config)
    model = build_model(config.model, config.weights, config.options)
    model = model_to_resume(model, config.options, out / CHECKPOINT)
    train, val = (list(map(parse_set, built.data.pop(part))) for part in ("train", "val"))
    settings: dict[str, Any] = dict(built.data) | {"val": val, "masks": parse_path(built.data.masks)}
    if config.self_train:
        module: SaliencyModule = SelfTraining(model, out / FEATURES, _side(built.data.size), **built.train)
        data: SaliencyDataModule = PhotoDataModule(train, **settings)
    else:
        module, data = SaliencyModule(model, **built.train), SaliencyDataModule(train, **settings)
    before = (teacher_of if config.self_train else deepcopy)(model) if config.report else None
    if config.report:
        _check_report(out / REPORT, data)
    weights = fit(
        module,
        data,
        out,
        monitor=config.monitor,
        seed=config.seed,
        resume=config.resume,
        callbacks=[_RecordConfig(parser.dump(recorded, skip_unset=False)), *callbacks],
        **options,
    )
    if before is not None:
        shared = {key: options[key] for key in options.keys() & {"accelerator", "precision"}}
        _report(before, weights, data, shared)
    return 0


def _side(size: tuple[int, int]) -> int:
    if size[0] != size[1]:
        raise ValueError(f"self-training expected a square data.size, got {list(size)}")
    return size[0]


@rank_zero_only
def _check_out(out: Path, resume: bool) -> None:
    """``fit`` checks too, but only once the model is built and every photo is read."""
    if out.exists():
        with locked(out):
            check_run_folder(out, resume)


@rank_zero_only
def _check_report(out: Path, data: SaliencyDataModule) -> None:
    """``evaluate`` checks too, but only once the training is over."""
    sets = data.sets["val"]
    if not sets:
        Results(out).check(SHEET, SHEET_ORIGIN, ADVICE)
        return
    folders = list(report_folders(list(sets)).values())
    origin = report_origin(list(sets.values()))
    check_replaceable(out, folders, COMPARED, origin, ADVICE)


@rank_zero_only
def _report(before: nn.Module, weights: Path, data: SaliencyDataModule, options: dict[str, Any]) -> None:
    methods, out = dict(zip(COMPARED, (before, load_model(weights)), strict=True)), weights.with_name(REPORT)
    if isinstance(data, PhotoDataModule) and not data.sets["val"]:
        draw_comparison(out, data.unlabelled, *methods.values())
        print(f"wrote {out / SHEET}")
        return
    scores = evaluate(methods, list(data.sets["val"]), out, enable_progress_bar=False, **options)
    gained = outcome(read_archive(weights.with_name(CHECKPOINT))["callbacks"][BestWeights.KEY])
    if isinstance(data, PhotoDataModule):  # the run began with a fresh head
        gained = '; "before" is the teacher'
    print(f"\n{format_tables(scores)}\n\nwrote {out}, on {weights}{gained}")


def _parser() -> ConfigParser:
    parser = ConfigParser("fit", "Train or fine-tune a model. Any setting of a config can be overridden.")
    parser.add_argument("--model", type=str | None, metavar="NAME", help="the model to train")
    parser.add_argument(
        "--weights", type=str | None, metavar="FILE|tuned|untrained", help="where its parameters start"
    )
    parser.add_argument(
        "--options",
        type=dict[str, Any],
        default={},
        metavar=".OPTION VALUE",
        help="the model's options, such as --options.preset paper",
    )
    parser.add_argument("--out", type=str, default="runs/fit", metavar="DIR", help="the run's folder")
    parser.add_argument("--resume", action="store_true", help="continue the run in that folder")
    parser.add_argument("--seed", type=int, default=0, help="for initialisation, order and augmentation")
    parser.add_argument(
        "--self_train", type=bool, default=False, help="learn from photos alone; see --config self-train"
    )
    parser.add_argument("--monitor", type=str, default="max_f", help="the score that chooses the best epoch")
    parser.add_argument(
        "--report",
        type=bool,
        default=False,
        help="compare before and after on the validation set, in OUT/report",
    )
    parser.add_class_arguments(SaliencyModule, "train", skip={"model"}, instantiate=False)
    parser.add_class_arguments(
        SaliencyDataModule, "data", skip={"train", "val", "test", "predict", "masks"}, instantiate=False
    )
    parser.add_argument(
        "--data.masks", type=str | None, metavar="DIR", help="the masks, if --data.train has only photos"
    )
    for part, summary in (("train", "the training set"), ("val", "the validation set")):
        summary += ", with its own masks=DIR or ignore=LEVEL; may be repeated"
        parser.add_list(f"data.{part}", "DIR[,KEY=VALUE]", summary, replaces=True)
    return parser


class _RecordConfig(Callback):
    def __init__(self, text: str) -> None:
        self.text = text

    @rank_zero_only
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.logger and trainer.logger.log_dir:
            with atomic_write(Path(trainer.logger.log_dir) / "config.yaml") as temporary:
                temporary.write_text(self.text, encoding="utf-8")
