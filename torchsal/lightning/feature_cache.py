"""Running a frozen backbone once for each image instead of once an epoch."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from torchsal.data.files.finding import expand_home
from torchsal.data.files.folders import save_whole
from torchsal.lightning.datamodule import SaliencyDataModule
from torchsal.models.deep.backbone_detector import BackboneDetector
from torchsal.models.parts.backbone import Backbone

MEMORY = 1_000_000_000  # the most bytes of features that ``fit`` holds unasked


class FeatureCache(Callback):
    """Keeps the features of the model's frozen ``Backbone`` in ``folder``, in half precision.

    Files are named by a hash of the backbone's weights, the precision and the image's pixels, so runs can
    share the folder. Flips double the cache. Other augmentation never repeats, and is refused. Without a
    folder, the features are kept in memory as they are. With ``optional``, as ``fit`` adds it by itself,
    it works only where it pays and can.
    """

    def __init__(self, folder: str | None = None, optional: bool = False) -> None:
        self.folder, self.optional = None if folder is None else expand_home(folder), optional
        self.replaced: dict[str, Backbone] = {}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        obstacle = _obstacle(trainer, pl_module)
        if self.optional and (obstacle or not _pays(trainer, pl_module)):
            return
        if obstacle:
            raise ValueError(f"FeatureCache expected {obstacle}")
        self.replaced = _backbones(pl_module)
        for name, backbone in self.replaced.items():
            pl_module.set_submodule(name, cached(backbone, self.folder))

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        while self.replaced:
            pl_module.set_submodule(*self.replaced.popitem())

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.on_fit_end(trainer, pl_module)


class CachedBackbone(Backbone):
    """A backbone that keeps its results. ``cached`` makes one."""

    folder: Path | None
    features: dict[str, list[Tensor]]

    def forward(self, images: Tensor) -> list[Tensor]:
        if images.requires_grad:
            raise ValueError("FeatureCache cannot pass gradients to the layers before the backbone")
        each = [[self.like_weights(maps) for maps in self._recall(image)] for image in images]
        return [torch.stack(maps).permute(0, 3, 1, 2) for maps in zip(*each, strict=True)]

    def _recall(self, image: Tensor) -> list[Tensor]:
        device, usual = image.device.type, next(self.parameters()).dtype
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else usual
        key = hashlib.sha256(image.float().cpu().numpy().tobytes() + str(precision).encode()).hexdigest()[:32]
        if self.folder is None:
            if key not in self.features:
                self.features[key] = self._compute(image)
            return self.features[key]
        path = self.folder / f"{key}.pt"
        if path.exists():
            return torch.load(path, weights_only=True)
        stored = [maps.half() for maps in self._compute(image)]
        save_whole(stored, path)
        return stored

    def _compute(self, image: Tensor) -> list[Tensor]:
        return [maps[0].permute(1, 2, 0).contiguous().cpu() for maps in super().forward(image[None])]


def cached(backbone: Backbone, folder: Path | None) -> CachedBackbone:
    """A stand-in that shares the backbone's parts, so that a model's state dict is the same with either."""
    stand_in = CachedBackbone.__new__(CachedBackbone)
    vars(stand_in).update(vars(backbone), folder=folder and folder / backbone.fingerprint()[:32], features={})
    return stand_in


def _backbones(module: LightningModule) -> dict[str, Backbone]:
    return {
        name: part
        for name, part in module.named_modules(remove_duplicate=False)
        if isinstance(part, Backbone)
    }


def _pays(trainer: Trainer, module: LightningModule) -> bool:
    """Whether this is a deep model on a CPU, whose features of every photo fit in ``MEMORY``."""
    model, data = module.model, getattr(trainer, "datamodule", None)
    if not (isinstance(model, BackboneDetector) and type(data) is SaliencyDataModule):
        return False
    photos = sum(len(data.pairs.get(part, ())) for part in ("train", "train", "val"))  # with their flips
    numbers = sum(c * side**2 for c, side in zip(model.backbone.channels, model.backbone.sides, strict=True))
    return module.device.type == "cpu" and trainer.max_epochs != 1 and 4 * numbers * photos <= MEMORY


def _obstacle(trainer: Trainer, module: LightningModule) -> str | None:
    """What the run would need for its features to repeat."""
    backbones = _backbones(module).values()
    if not backbones:
        return "a model with a Backbone, such as 'deep'"
    if any(weight.requires_grad for backbone in backbones for weight in backbone.parameters()):
        return "a frozen backbone; remove it from trainer.callbacks"
    augment = getattr(getattr(trainer, "datamodule", None), "augment", None)
    if augment and any(value for name, value in asdict(augment).items() if name != "flip"):
        return f"no augmentation but flips, got {augment}"
    return None
