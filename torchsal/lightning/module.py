"""Any module that maps images to saliency maps, as a LightningModule."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from torchsal.lightning.losses import SaliencyLoss
from torchsal.lightning.parameters import train_only, trained_constants
from torchsal.metrics import SaliencyScores
from torchsal.models.weights import CHECKPOINT_KEY, pack_weights
from torchsal.nn.constrained import Constrained


class SaliencyModule(LightningModule):
    """Trains with AdamW, a linear warm-up and a cosine decay; scores at each mask's own size.

    Args:
        model: maps images (B,3,H,W) to maps (B,1,h,w) in [0,1]. If it has a method ``training_maps``, which
            gives (B,M,h,w) with the main map first, the loss is taken on that.
        parameters: train only these, each a part of a dotted name, such as omega_e. By default, all that
            are not frozen already.
        loss: the weights of the loss's terms.
        lr: the peak learning rate.
        constants_lr: the peak learning rate of constrained constants such as omega_e; by default, lr.
        weight_decay: applies to matrices and kernels, not to biases or constants.
        warmup: the share of the steps over which the learning rate rises.
        val_keys: the scores of validation.
    """

    def __init__(
        self,
        model: nn.Module,
        parameters: list[str] | None = None,
        loss: SaliencyLoss = SaliencyLoss(),  # noqa: B008 (never changed)
        lr: float = 0.003,
        constants_lr: float | None = None,
        weight_decay: float = 0.01,
        warmup: float = 0.05,
        val_keys: Sequence[str] = ("max_f", "mae", "voc_overlap", "iou"),
    ) -> None:
        super().__init__()
        self.constants_lr = lr if constants_lr is None else constants_lr
        if not (lr > 0 and self.constants_lr >= 0 and weight_decay >= 0 and 0 <= warmup < 1):
            raise ValueError(
                "expected lr > 0, constants_lr >= 0, weight_decay >= 0 and 0 <= warmup < 1,"
                f" got {lr}, {constants_lr}, {weight_decay} and {warmup}"
            )
        if parameters is not None:
            train_only(model, parameters)
        self.model, self.loss = model, loss
        self.lr, self.weight_decay, self.warmup = lr, weight_decay, warmup
        self.val_scores = SaliencyScores(val_keys)
        self.test_scores = SaliencyScores()

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def maps_and_masks(self, batch: Any) -> tuple[Tensor, Tensor]:
        """What the loss compares. Override this for other batches."""
        images, masks = batch
        return getattr(self.model, "training_maps", self.model)(images), masks

    def on_fit_start(self) -> None:
        self.model.train()
        for part in self.model.modules():  # a frozen part must keep its running statistics too
            trained = [parameter.requires_grad for parameter in part.parameters()]
            if trained and not any(trained):
                part.eval()

    def training_step(self, batch: Any) -> Tensor:
        maps, masks = self.maps_and_masks(batch)
        if not maps.requires_grad:
            raise ValueError("the maps do not depend differentiably on any parameter that is being trained")
        loss = self.loss(maps, masks)
        self.log(
            "train/loss",
            loss,
            on_step=False,
            on_epoch=True,
            prog_bar=True,
            sync_dist=True,
            batch_size=len(masks),
        )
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

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        self.val_scores.update(self(batch[0]), batch[1])

    def test_step(self, batch: tuple[Tensor, Tensor]) -> None:
        self.test_scores.update(self(batch[0]), batch[1])

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val", self.val_scores)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test", self.test_scores)

    def configure_optimizers(self) -> Any:
        constants = {part.raw for part in self.modules() if isinstance(part, Constrained)}
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if not trained:
            raise ValueError("the model has no parameters to train")
        others = [parameter for parameter in trained if parameter not in constants]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in others if p.dim() > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in others if p.dim() <= 1]},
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
        checkpoint["rates"] = self._rates()
        if hasattr(self.model, "recipe"):
            checkpoint[CHECKPOINT_KEY] = pack_weights(self.model)

    def check_resumable(self, checkpoint: dict[str, Any]) -> None:
        """Refuse a checkpoint of another model, or with other options, trained parameters or rates."""
        stored = checkpoint.get(CHECKPOINT_KEY)
        for what, before, now in (
            ("model", stored and (stored["model"], stored["options"]), getattr(self.model, "recipe", None)),
            ("trained parameters", checkpoint.get("trained_parameters"), self._trained_names()),
            ("rates", checkpoint.get("rates", self._rates()), self._rates()),  # the stored ones would win
        ):
            if before != now:
                raise ValueError(f"cannot resume with the {what} {now}: the run began with {before}")

    def _rates(self) -> dict[str, float]:
        return {"lr": self.lr, "constants_lr": self.constants_lr, "weight_decay": self.weight_decay}

    def _trained_names(self) -> list[str]:
        return [name for name, parameter in self.model.named_parameters() if parameter.requires_grad]

    def _log_scores(self, stage: str, scores: SaliencyScores) -> None:
        results = {f"{stage}/{key}": value.float() for key, value in scores.compute().items()}
        self.log_dict(results, sync_dist=True)
        scores.reset()
