"""Scoring several methods on one data set, reading each photo and mask once."""

import json
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from torchsal.data import read_image, read_map, read_mask
from torchsal.data.pairs import Pair, find_pairs
from torchsal.lightning.datamodule import scoring_loader
from torchsal.lightning.report import METRICS, RANKED_BY, Result, write_report
from torchsal.lightning.trainer import running_trainer
from torchsal.metrics import CURVES, SaliencyScores
from torchsal.metrics.scores import check_keys

Method = nn.Module | str | PathLike[str]
POOLED_ONLY = ("voc_overlap_std", "max_f_of_mean_pr")  # these say nothing about a single image


def evaluate(
    methods: Mapping[str, Method],
    data: str | PathLike[str],
    out: str | PathLike[str],
    *,
    masks: str | PathLike[str] | None = None,
    keys: Iterable[str] | None = None,
    workers: int = 0,
    **trainer_options: Any,
) -> dict[str, dict[str, float]]:
    """Score methods on a data set, write the report, and return each one's scores by its name.

    Of several processes, only the first gets the scores; the others get an empty dict.

    Args:
        methods: by name, a module that maps images to maps, or a folder of saved maps.
        data: the data set's folder.
        out: the folder for metrics.json, per_image.csv, curves.csv and the pictures.
        masks: the folder of masks, if ``data`` holds the photos alone.
        keys: the scores to compute; all by default.
        workers: loading processes.
        **trainer_options: those of ``pytorch_lightning.Trainer``.
    """
    if not methods:
        raise ValueError("expected at least one model or folder of maps to score")
    keys, out = check_keys(keys), Path(out)
    folders = [method for method in methods.values() if not isinstance(method, nn.Module)]
    pairs = find_pairs(data, masks, folders, need_images=len(folders) < len(methods))
    inputs = {path.parent for pair in pairs for path in (pair.image, pair.mask, *pair.maps) if path}
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in inputs):
        raise ValueError(
            f"the report's pictures would land among the inputs: choose another folder than {out}"
        )
    out.mkdir(parents=True, exist_ok=True)

    evaluation = _Evaluation(methods, pairs, keys, workers, out)
    homes = {model: weight.device for model in evaluation.models for weight in model.parameters()}
    try:
        with running_trainer(**{"logger": False, "enable_checkpointing": False} | trainer_options) as trainer:
            trainer.test(evaluation, verbose=False)
    finally:
        for model, device in homes.items():  # Lightning leaves them on the CPU
            model.to(device)
    if not trainer.is_global_zero:
        return {}
    scores = json.loads((out / METRICS).read_text())  # a spawned process cannot hand them back otherwise
    return scores if len(methods) > 1 else dict.fromkeys(methods, scores)


class _Samples(Dataset[dict[str, Any]]):
    def __init__(self, pairs: Sequence[Pair], photos: bool) -> None:
        self.pairs, self.photos = pairs, photos

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = self.pairs[index]
        sample = {
            "index": index,
            "mask": read_mask(pair.mask),
            "maps": [read_map(path) for path in pair.maps],
        }
        return sample | {"image": read_image(pair.image)} if self.photos and pair.image else sample


class _Evaluation(LightningModule):
    def __init__(
        self, methods: Mapping[str, Method], pairs: list[Pair], keys: tuple[str, ...], workers: int, out: Path
    ) -> None:
        super().__init__()
        self.methods, self.pairs, self.keys, self.workers, self.out = methods, pairs, keys, workers, out
        self.models = nn.ModuleList(method for method in methods.values() if isinstance(method, nn.Module))
        self.folders = [name for name, method in methods.items() if not isinstance(method, nn.Module)]
        self.scores: Any = nn.ModuleList(SaliencyScores((RANKED_BY, *keys), curves=True) for _ in methods)
        self.columns = [key for key in dict.fromkeys((RANKED_BY, *keys)) if key not in POOLED_ONLY]
        # Each process fills its own images' rows, so a sum over the processes joins them.
        self.per_image = torch.zeros(len(methods), len(pairs), len(self.columns), dtype=torch.float64)
        self.foreground = torch.zeros(len(pairs), dtype=torch.float64)
        self.seen = torch.zeros(len(pairs))  # the Trainer may be told to stop early

    def test_dataloader(self) -> DataLoader[Any]:
        return scoring_loader(_Samples(self.pairs, photos=len(self.models) > 0), self.trainer, self.workers)

    def test_step(self, batch: dict[str, Any]) -> None:
        index, mask = int(batch["index"]), batch["mask"]
        self.seen[index] = 1
        self.foreground[index] = mask.count_nonzero().item() / mask.numel()
        for name, scores, table in zip(self.methods, self.scores, self.per_image, strict=True):
            try:
                scores.update(self._maps(name, batch), mask)
            except ValueError as error:
                raise ValueError(f"{name}, on {self.pairs[index].name}: {error}") from error
            latest = scores.latest
            table[index] = torch.cat([latest[key] for key in self.columns])

    def on_test_epoch_end(self) -> None:
        totals = [scores.compute() for scores in self.scores]
        per_image, foreground, seen = (
            self.trainer.strategy.reduce(part.to(self.device), reduce_op="sum").cpu()
            for part in (self.per_image.clone(), self.foreground.clone(), self.seen.clone())
        )
        if not self.trainer.is_global_zero:
            return
        scored = seen.nonzero().flatten().tolist()
        results = {
            name: Result(
                scores={key: total[key].item() for key in ("images", *self.keys)},
                curves={curve: total[curve].tolist() for curve in CURVES},
                per_image=dict(zip(self.columns, table[scored].T.tolist(), strict=True)),
            )
            for name, total, table in zip(self.methods, totals, per_image, strict=True)
        }
        pairs = [self.pairs[index] for index in scored]
        write_report(self.out, results, pairs, foreground[scored].tolist(), self._map_again)

    def _maps(self, name: str, batch: dict[str, Any]) -> Tensor:
        method = self.methods[name]
        return (
            method(batch["image"])
            if isinstance(method, nn.Module)
            else batch["maps"][self.folders.index(name)]
        )

    def _map_again(self, name: str, pair: Pair) -> Tensor:
        """The few maps that the report shows are made a second time, so that none has to be kept."""
        batch = torch.utils.data.default_collate([_Samples([pair], photos=True)[0]])
        plugin = self.trainer.precision_plugin
        with plugin.forward_context():
            return (
                self._maps(name, plugin.convert_input(self.trainer.strategy.batch_to_device(batch)))[0]
                .float()
                .cpu()
            )
