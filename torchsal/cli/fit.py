"""``torchsal fit``: train or fine-tune a model."""

from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer, seed_everything
from pytorch_lightning.utilities import rank_zero_only

from torchsal.cli.configuration import ConfigParser, required_path, trainer_options
from torchsal.cli.model_arguments import build_model, parse_option
from torchsal.lightning import SaliencyDataModule, SaliencyModule, fit
from torchsal.lightning.training import as_list, check_run_folder


def main(argv: list[str]) -> int:
    """Run the command."""
    parser = _parser()
    config = parser.parse(argv)
    if config.data.train is None:
        raise ValueError("expected a training set: add --data.train FOLDER")
    if config.model is None and config.weights is None:
        raise ValueError("expected a model to train: add --config, --model NAME or --weights FILE")
    for key in ("out", "data.train", *(["data.val"] if config.data.val is not None else [])):
        config[key] = str(required_path(config, key))
    config.options, config.option = (config.options or {}) | dict(map(parse_option, config.option)), []
    check_run_folder(Path(config.out), config.resume)
    options = trainer_options(config)
    callbacks = as_list(options.pop("callbacks", None))
    recorded = config.clone()
    recorded.resume = False

    seed_everything(config.seed, verbose=False)
    built = parser.instantiate(config)
    module = SaliencyModule(build_model(config.model, config.weights, config.options), **built.train)
    weights = fit(
        module,
        SaliencyDataModule(**built.data),
        config.out,
        monitor=config.monitor,
        seed=config.seed,
        resume=config.resume,
        callbacks=[_RecordConfig(parser.dump(recorded, skip_unset=False)), *callbacks],
        **options,
    )
    rank_zero_only(print)(f"wrote {weights}")
    return 0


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
    parser.add_argument("--monitor", type=str, default="max_f", help="the score that chooses the best epoch")
    parser.add_class_arguments(SaliencyModule, "train", skip={"model"}, instantiate=False)
    parser.add_class_arguments(SaliencyDataModule, "data", skip={"test"}, instantiate=False)
    return parser


class _RecordConfig(Callback):
    def __init__(self, text: str) -> None:
        self.text = text

    @rank_zero_only
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.logger and trainer.logger.log_dir:
            folder = Path(trainer.logger.log_dir)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "config.yaml").write_text(self.text, encoding="utf-8")
