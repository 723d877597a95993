"""Any module that maps images to saliency maps, as a LightningModule."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from torchsal.lightning.losses import SaliencyLoss, labelled, probabilities
from torchsal.lightning.outputs import as_maps
from torchsal.lightning.parameters import train_only, trained_constants
from torchsal.metrics import SaliencyScores
from torchsal.models import load_model
from torchsal.models.registry import described
from torchsal.models.weights.format import CHECKPOINT_KEY, pack_weights
from torchsal.models.weights.upgrade import upgrade
from torchsal.nn.constrained import Constrained


class SaliencyModule(LightningModule):
    """Wrap any saliency model as a LightningModule.

    It trains with AdamW, a linear warm-up and a cosine decay, and scores each map at its mask's own size.

    A batch is (images, masks), or (images, masks, ignore) with the unlabelled pixels as bool. Masks are bool
    or in [0,1], and are cut at 0.5 for scoring.

    Args:
        model: maps images (B,3,H,W) to maps (B,1,h,w) in [0,1]. If it has a method ``training_maps``, which
            gives (B,M,h,w) with the main map first, the loss is taken on that.
        parameters: train only these, each a part of a dotted name, such as omega_e. By default, all that
            are not frozen already.
        loss: the weights of the loss's terms.
        lr: the peak learning rate.
        constants_lr: the peak learning rate of constrained constants such as omega_e; by default, lr.
        weight_decay: AdamW's decay, which applies to matrices and kernels but not to biases or constants.
        warmup: the share of the steps over which the learning rate rises.
        val_keys: the scores to compute in validation, from ``torchsal.metrics.KEYS``.
        logits: true if the model returns logits, rather than maps in [0,1].
        auxiliary: true if it returns several maps, as a tuple, a dict or channels, with the main one first.
        anchor: how firmly the constants are held near their start, which helps when photos are few. The loss
            gains this times the sum of their squared changes, each taken in logarithms.
    """

    def __init__(
        self,
        model: nn.Module,
        parameters: list[str] | str | None = None,
        loss: SaliencyLoss = SaliencyLoss(),  # noqa: B008 (never changed)
        lr: float = 0.003,
        constants_lr: float | None = None,
        weight_decay: float = 0.01,
        warmup: float = 0.05,
        val_keys: Sequence[str] | str = ("max_f", "mae", "voc_overlap", "iou"),
        logits: bool = False,
        auxiliary: bool = False,
        anchor: float = 0.0,
    ) -> None:
        super().__init__()
        self.constants_lr = lr if constants_lr is None else constants_lr
        if not (lr > 0 and self.constants_lr >= 0 and weight_decay >= 0 and 0 <= warmup < 1):
            raise ValueError(
                "expected lr > 0, constants_lr >= 0, weight_decay >= 0 and 0 <= warmup < 1,"
                f" got {lr}, {constants_lr}, {weight_decay} and {warmup}"
            )
        if not anchor >= 0:
            raise ValueError(f"expected an anchor of at least 0, got {anchor}")
        if parameters is not None:
            train_only(model, parameters)
        self.model, self.logits, self.auxiliary = model, logits, auxiliary
        self.loss = SaliencyLoss(**loss) if isinstance(loss, dict) else loss  # as hparams holds it
        self.lr, self.weight_decay, self.warmup = lr, weight_decay, warmup
        self.anchor = anchor
        held = trained_constants(model) if anchor else ()
        self._starts = {name: model.get_parameter(f"{name}.raw").detach().clone() for name in held}
        self.val_scores = SaliencyScores(val_keys)
        self.test_scores = SaliencyScores()
        self._further_scores: dict[str, dict[int, SaliencyScores]] = {"val": {}, "test": {}}
        # Plain values only, so that a checkpoint still loads with weights_only=True.
        settings: dict[str, Any] = {"parameters": parameters, "lr": lr, "constants_lr": constants_lr}
        settings |= {"warmup": warmup, "weight_decay": weight_decay, "logits": logits, "auxiliary": auxiliary}
        settings["anchor"] = anchor
        stored_loss = {"loss": asdict(self.loss)} if type(self.loss) is SaliencyLoss else {}
        self.save_hyperparameters(settings | stored_loss | {"val_keys": list(self.val_scores.scores)})

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *arguments: Any, **options: Any) -> Self:
        """As Lightning's. Pass ``model`` unless ``create_model`` made it."""
        if "model" not in options:
            options["model"] = load_model(checkpoint_path)
        return super().load_from_checkpoint(checkpoint_path, *arguments, **options)

    def forward(self, images: Tensor) -> Tensor:
        """Give the main maps (B,1,h,w), in [0,1] whatever the model returns.

        Args:
            images: a batch (B,3,H,W), as the model takes it.
        """
        maps = as_maps(self.model(images), self.auxiliary)[:, :1]
        return maps.sigmoid() if self.logits else probabilities(maps)

    def maps_and_masks(self, batch: Any) -> tuple[Tensor, ...]:
        """What the loss compares, and any pixels to ignore. Override this for other batches."""
        images, *labels = batch
        method = getattr(self.model, "training_maps", None)
        return as_maps((method or self.model)(images), self.auxiliary or method is not None), *labels

    def on_fit_start(self) -> None:
        if any(weight.dtype == torch.float16 for weight in self.parameters() if weight.requires_grad):
            raise ValueError(
                "cannot train float16 parameters, as with precision 16-true: AdamW would turn them to NaN;"
                " use the precision 16-mixed or bf16-mixed"
            )
        constants = (part.raw for part in self.modules() if isinstance(part, Constrained))
        if any(raw.dtype == torch.bfloat16 and raw.requires_grad for raw in constants):
            raise ValueError(
                "cannot train constants in bfloat16, as with precision bf16-true: it rounds their steps away;"
                " use the precision bf16-mixed"
            )
        self.model.train()
        for part in self.model.modules():  # a frozen part must keep its running statistics too
            trained = [parameter.requires_grad for parameter in part.parameters()]
            if trained and not any(trained):
                part.eval()

    def training_step(self, batch: Any) -> Tensor:
        maps, masks, *ignore = self.maps_and_masks(batch)
        if not maps.requires_grad:
            raise ValueError("the maps do not depend differentiably on any parameter that is being trained")
        loss = (partial(self.loss, logits=True) if self.logits else self.loss)(maps, masks, *ignore)
        for name, start in self._starts.items():
            raw = self.model.get_parameter(f"{name}.raw")
            loss = loss + self.anchor * (raw - start.to(raw)).square().sum()
        logging: dict[str, Any] = {"on_step": False, "on_epoch": True, "prog_bar": True, "sync_dist": True}
        self.log("train/loss", loss, batch_size=len(masks), **logging)
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        gradients = [parameter.grad for parameter in self.parameters() if parameter.grad is not None]
        if not nn.utils.get_total_norm(gradients).isfinite():
            warnings.warn(f"skipped step {self.global_step}: its gradient is not finite", stacklevel=1)
            optimizer.zero_grad()

    def on_train_epoch_end(self) -> None:
        for name, values in trained_constants(self.model).items():
            for index, value in enumerate(values):
                self.log(f"{name}/{index}" if len(values) > 1 else name, value, sync_dist=True)

    def validation_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._score("val", self.val_scores, batch, dataloader_idx)

    def test_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._score("test", self.test_scores, batch, dataloader_idx)

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """The maps of a batch of images, or of the images that a labelled batch starts with."""
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val", self.val_scores)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test", self.test_scores)

    def configure_optimizers(self) -> Any:
        constants = {part.raw for part in self.modules() if isinstance(part, Constrained)}
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if not trained:
            raise ValueError("the model has no parameters to train")
        weights = [parameter for parameter in trained if parameter not in constants]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in weights if p.dim() > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in weights if p.dim() <= 1]},
            {"params": [p for p in trained if p in constants], "lr": self.constants_lr},
        ]
        optimizer = torch.optim.AdamW(groups, self.lr, weight_decay=0.0, foreach=True)
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < math.inf:
            raise ValueError("the schedule needs an end: expected max_epochs or max_steps above 0")
        rise = math.ceil(self.warmup * steps)

        def factor(step: int) -> float:
            if step < rise:
                return (step + 1) / rise
            return (1 + math.cos(math.pi * min((step - rise) / max(steps - rise, 1), 1))) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["trained_parameters"] = self._trained_names()
        checkpoint["rates"], checkpoint["starts"] = self._rates(), self._starts
        if hasattr(self.model, "recipe"):
            checkpoint[CHECKPOINT_KEY] = pack_weights(self.model)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._starts |= checkpoint.get("starts", {})

    def check_resumable(self, checkpoint: dict[str, Any]) -> None:
        """Refuse a checkpoint of another model, or with other options, trained parameters or rates."""
        stored = checkpoint.get(CHECKPOINT_KEY)
        recipe = getattr(self.model, "recipe", None)
        began = stored and described(stored["model"], upgrade(stored)["options"])
        for what, before, now in (
            ("model", began, recipe and described(*recipe)),
            ("trained parameters", checkpoint.get("trained_parameters"), self._trained_names()),
            ("rates", checkpoint.get("rates", self._rates()), self._rates()),  # the stored ones would win
        ):
            if before != now:
                raise ValueError(f"cannot resume with the {what} {now}: the run began with {before}")

    def _rates(self) -> dict[str, float]:
        return {"lr": self.lr, "constants_lr": self.constants_lr, "weight_decay": self.weight_decay}

    def _trained_names(self) -> list[str]:
        return [name for name, parameter in self.model.named_parameters() if parameter.requires_grad]

    def _score(self, stage: str, scores: SaliencyScores, batch: Any, loader: int) -> None:
        if loader:
            further = self._further_scores[stage]
            if loader not in further:
                further[loader] = SaliencyScores(scores.scores, min_max=scores.min_max).to(self.device)
            scores = further[loader]
        images, masks, *rest = batch
        ignore = rest[0] if rest else None
        scores.update(self(images), labelled(masks, ignore) > 0.5, ignore)

    def _log_scores(self, stage: str, first: SaliencyScores) -> None:
        """``val/KEY`` is the mean over the loaders. With several, each also gets Lightning's usual suffix."""
        results = {
            index: scores.compute() for index, scores in ({0: first} | self._further_scores[stage]).items()
        }
        for key in results[0]:
            each = {index: result[key].float() for index, result in results.items()}
            total = torch.stack(list(each.values())).sum()
            self.log(f"{stage}/{key}", total if key == "images" else total / len(each), sync_dist=True)
            if len(each) > 1:
                self.log_dict(
                    {f"{stage}/{key}/dataloader_idx_{i}": each[i] for i in each},
                    sync_dist=True,
                    add_dataloader_idx=False,
                )
        first.reset()
        self._further_scores[stage].clear()
