"""Scoring several methods on several data sets under a Trainer."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.utils.data import DataLoader, get_worker_info

from torchsal.apps.batching import BATCH_PHOTOS, PIXELS_IN_FLIGHT, batches, side_by_side
from torchsal.data.files.finding import expand_home
from torchsal.data.files.folders import STAGE, check_replaceable, locked, staged
from torchsal.data.labelled_sets import Data, LabelledSet
from torchsal.evaluation.report import METRICS, report_files
from torchsal.evaluation.scoring import Sample, Scorer, read_sample
from torchsal.evaluation.tables import TABLES, USUAL_KEYS, write_tables
from torchsal.evaluation.tasks import Method, Task, plan_tasks
from torchsal.lightning.trainer import running_trainer
from torchsal.lightning.workers import ShareSampler, worker_options
from torchsal.metrics.scores import check_keys
from torchsal.models.detector import Detector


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
    chosen, out = check_keys(keys), expand_home(out)
    if not (methods and chosen and workers >= 0):
        raise ValueError(
            "expected at least one model or folder of maps, at least one score and workers >= 0,"
            f" got {len(methods)}, {len(chosen)} and {workers}"
        )
    single = isinstance(data, (LabelledSet, str, PathLike))
    sets = LabelledSet.parse_all(data, masks, ignore)
    options = {"logger": False, "enable_checkpointing": False} | trainer_options
    with running_trainer(**options) as trainer, ExitStack() as stack:
        tasks = plan_tasks(methods, sets, out, chosen, min_max, trainer.precision)
        if trainer.is_global_zero:
            stack.enter_context(locked(out))
            check_replaceable(out, [] if overwrite else TABLES)
            for task in tasks.values():
                check_replaceable(out / task.folder, [] if overwrite else report_files(list(methods)))
            stack.enter_context(staged(out))
        models = {name: stack.enter_context(_borrowed(method, trainer)) for name, method in methods.items()}
        for task in tasks.values():
            trainer.test(_Scoring(models, task, out / STAGE / task.folder, workers), verbose=False)
        if not trainer.is_global_zero:
            return {}
        scores = {
            name: _read_scores(out / STAGE / task.folder, list(methods)) for name, task in tasks.items()
        }
        write_tables(out / STAGE, scores, USUAL_KEYS if keys is None else chosen)
    return scores.popitem()[1] if single else scores


class _Scoring(LightningModule):
    """Writes the report of ``task`` into ``out``."""

    def __init__(self, methods: Mapping[str, nn.Module | None], task: Task, out: Path, workers: int) -> None:
        super().__init__()
        self.scorer, self.out, self.workers = Scorer(methods, task, self._prepared), out, workers
        self.models = nn.ModuleList(model for model in methods.values() if model is not None)

    def test_dataloader(self) -> DataLoader[Any]:
        trainer, task = self.trainer, self.scorer.task
        whole = isinstance(trainer.limit_test_batches, float)  # else the limit counts images
        batched = whole and all(isinstance(model, Detector) for model in self.models)
        # The batches do not depend on the processes or threads, so neither does any rounding.
        photos = enumerate(pair.image or pair.mask for pair in task.pairs)
        sized: Any = list(batches(photos, BATCH_PHOTOS if batched else 1))
        sized += [([], 0)] * (trainer.world_size - len(sized))
        # Autocast is set for one thread, and another module may not be safe to share.
        shared = batched and trainer.strategy.root_device.type == "cpu" and trainer.precision == "32-true"
        fitting = max(PIXELS_IN_FLIGHT // max(pixels for _, pixels in sized), 1)
        return DataLoader(
            sized,
            min(torch.get_num_threads(), fitting) if shared else 1,
            sampler=ShareSampler(sized, trainer.world_size, trainer.global_rank),
            collate_fn=partial(_Step, partial(read_sample, task, len(self.models) > 0)),
            **worker_options(self.workers),
        )

    def test_step(self, step: _Step) -> None:
        list(side_by_side(self.scorer.score, step.sized, len(step.sized)))

    def on_test_epoch_end(self) -> None:
        report = self.scorer.report(self._total)
        if self.trainer.is_global_zero:
            report.write(self.out, self._map_again)

    def _prepared(self, photo: Tensor) -> Tensor:
        return self.trainer.precision_plugin.convert_input(photo.to(self.device))

    def _map_again(self, *arguments: Any) -> Tensor:
        with self.trainer.precision_plugin.forward_context():
            return self.scorer.map_again(*arguments)

    def _total(self, rows: Tensor) -> Tensor:
        if self.trainer.world_size == 1:
            return rows
        return self.trainer.strategy.reduce(rows.to(self.device, copy=True), reduce_op="sum").cpu()


class _Step:
    """Batches of samples, in a form that Lightning neither moves nor casts: only the photos need that."""

    def __init__(self, read: Callable[[int], Sample], sized: Iterable[tuple[list[int], int]]) -> None:
        # Unless this is a loading process, the thread that scores a batch reads it.
        gather: Any = list if get_worker_info() else iter
        self.sized = [(gather(map(read, rows)), pixels) for rows, pixels in sized]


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
