"""Running a frozen backbone once for each image instead of once an epoch."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from torchsal.data.labelled_sets import at_home
from torchsal.lightning.folders import save_whole
from torchsal.models.backbone import Backbone


class FeatureCache(Callback):
    """Keeps the features of the model's frozen ``Backbone`` in ``folder``, in half precision.

    Files are named by a hash of the backbone's weights, the precision and the image's pixels, so runs can
    share the folder. Flips double the cache. Other augmentation never repeats, and is refused.
    """

    def __init__(self, folder: str) -> None:
        self.folder = at_home(folder)
        self.replaced: dict[str, Backbone] = {}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        parts = pl_module.named_modules(remove_duplicate=False)
        backbones = {name: part for name, part in parts if isinstance(part, Backbone)}
        if not backbones:
            raise ValueError("FeatureCache expected a model with a Backbone, such as 'deep'")
        if any(weight.requires_grad for backbone in backbones.values() for weight in backbone.parameters()):
            raise ValueError("FeatureCache expected a frozen backbone; remove it from trainer.callbacks")
        augment = getattr(getattr(trainer, "datamodule", None), "augment", None)
        if augment and any(value for name, value in asdict(augment).items() if name != "flip"):
            raise ValueError(f"FeatureCache expected no augmentation but flips, got {augment}")
        self.replaced = backbones
        for name, backbone in backbones.items():
            pl_module.set_submodule(name, cached(backbone, self.folder))

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        while self.replaced:
            pl_module.set_submodule(*self.replaced.popitem())

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.on_fit_end(trainer, pl_module)


class CachedBackbone(Backbone):
    """A backbone that keeps its results in a folder. ``cached`` makes one."""

    folder: Path

    def forward(self, images: Tensor) -> list[Tensor]:
        if images.requires_grad:
            raise ValueError("FeatureCache cannot pass gradients to the layers before the backbone")
        each = [[maps.to(self.mean) for maps in self._read_or_compute(image)] for image in images]
        return [torch.stack(maps).permute(0, 3, 1, 2) for maps in zip(*each, strict=True)]

    def _read_or_compute(self, image: Tensor) -> list[Tensor]:
        device = image.device.type
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.mean.dtype
        key = image.float().cpu().numpy().tobytes() + str(precision).encode()
        path = self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.pt"
        if path.exists():
            return torch.load(path, weights_only=True)
        stored = [maps[0].permute(1, 2, 0).contiguous().half().cpu() for maps in super().forward(image[None])]
        save_whole(stored, path)
        return stored


def cached(backbone: Backbone, folder: Path) -> CachedBackbone:
    """A stand-in that shares the backbone's parts, so that a model's state dict is the same with either."""
    stand_in = CachedBackbone.__new__(CachedBackbone)
    vars(stand_in).update(vars(backbone), folder=folder / backbone.fingerprint()[:32])
    return stand_in
