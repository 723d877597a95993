"""Running a frozen backbone once for each image instead of once an epoch."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from torchsal.data.atomic import atomic_write
from torchsal.models.backbone import Backbone


class FeatureCache(Callback):
    """Keeps the features of the model's frozen ``Backbone`` in ``folder``, in half precision.

    Files are named by a hash of the backbone's weights, the precision and the image's pixels, so runs can
    share the folder. Flips double the cache. Other augmentation never repeats, and is refused.
    """

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.backbones: list[Backbone] = []

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        backbones = [part for part in pl_module.modules() if isinstance(part, Backbone)]
        if not backbones:
            raise ValueError("FeatureCache expected a model with a Backbone, such as 'deep'")
        if any(weight.requires_grad for backbone in backbones for weight in backbone.parameters()):
            raise ValueError("FeatureCache expected a frozen backbone; remove it from trainer.callbacks")
        augment = getattr(getattr(trainer, "datamodule", None), "augment", None)
        if augment and any(value for name, value in asdict(augment).items() if name != "flip"):
            raise ValueError(f"FeatureCache expected no augmentation but flips, got {augment}")
        self.backbones = backbones
        for backbone in backbones:
            vars(backbone)["forward"] = cached(backbone, self.folder)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        while self.backbones:
            del vars(self.backbones.pop())["forward"]

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.on_fit_end(trainer, pl_module)


def cached(backbone: Backbone, folder: Path) -> Callable[[Tensor], list[Tensor]]:
    """``backbone`` with its present weights, as a function that keeps its results in ``folder``."""
    return partial(_features, backbone, folder / backbone.fingerprint()[:32])


def _features(backbone: Backbone, folder: Path, images: Tensor) -> list[Tensor]:
    if images.requires_grad:
        raise ValueError("FeatureCache cannot pass gradients to the layers before the backbone")
    each = [[maps.to(backbone.mean) for maps in _read_or_compute(backbone, folder, one)] for one in images]
    return [torch.stack(maps).permute(0, 3, 1, 2) for maps in zip(*each, strict=True)]


def _read_or_compute(backbone: Backbone, folder: Path, image: Tensor) -> list[Tensor]:
    device = image.device.type
    precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else backbone.mean.dtype
    key = image.float().cpu().numpy().tobytes() + str(precision).encode()
    path = folder / f"{hashlib.sha256(key).hexdigest()[:32]}.pt"
    if path.exists():
        return torch.load(path, weights_only=True)
    features = Backbone.forward(backbone, image[None])
    stored = [maps[0].permute(1, 2, 0).contiguous().half().cpu() for maps in features]
    with atomic_write(path) as temporary:
        torch.save(stored, temporary)
    return stored
