"""Learning from photos that have no masks."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset
from torchvision.transforms import v2

from torchsal._ops.linalg import decay
from torchsal._ops.resampling import resize
from torchsal.data import Augment, read_image
from torchsal.data.files.finding import expand_home
from torchsal.data.labelled_sets import Data, LabelledSet
from torchsal.data.pairs import find_photos
from torchsal.lightning.datamodule import SaliencyDataModule
from torchsal.lightning.feature_cache import cached
from torchsal.lightning.module import SaliencyModule
from torchsal.models import DeepLabelFree, create_model

ROUND = 2400  # the fewest photos that an epoch shows; a smaller folder is repeated
DROPOUT = 0.15  # of the backbone's channels
TRUSTED = 0.75  # the share of each batch that is learned from, those maps that the head agrees with best
WARM_UP = 200  # steps before that, in which all are
SMOOTHNESS = 12.0  # the weight of the harmonic energy
NEIGHBOURS = ((0, 1), (1, 0), (2, 2), (2, -2), (0, 3), (3, 0))
COLOUR_SIGMA = 0.06


class SelfTraining(SaliencyModule):
    """Teach the head of ``deep-labelfree`` from model-labelled maps. Each epoch is one round.

    In the first round the papers' layers label the photos. In each later one the whole model does, as the
    round before left it. Its LS-SVM and harmonic solve mend the head's maps, so the labels keep improving.

    Args:
        model: ``deep-labelfree`` with a ``head`` and a frozen backbone. Only the head is trained.
        features: a folder that keeps the backbone's features, so that it runs once for each photo.
        size: the side of the training photos. The head serves any size, so a smaller one saves time.
        **settings: those of ``SaliencyModule``.
    """

    def __init__(
        self, model: nn.Module, features: str | PathLike[str], size: int = 224, **settings: Any
    ) -> None:
        if not isinstance(model, DeepLabelFree) or model.head is None or not model.recipe[1]["freeze"]:  # type: ignore[index]
            raise ValueError(
                "self-training expected the model deep-labelfree with a frozen backbone and a head,"
                " such as head=[5, 8, 11]"
            )
        settings["parameters"] = settings.get("parameters") or ["head"]
        super().__init__(model, **settings)
        self.hparams.update(features=str(features), size=size)
        teacher, earlier = teacher_of(model, size=size), _resized(model, size)
        earlier.backbone = cached(earlier.backbone, expand_home(features))
        self.labellers = teacher, earlier  # in a tuple, which keeps them out of checkpoints
        self.labels: dict[int, Tensor] = {}

    def on_train_epoch_start(self) -> None:
        for labeller in self.labellers:
            labeller.to(self.device, self.dtype).requires_grad_(False)
        self.labellers[1].head.load_state_dict(self.model.get_submodule("head").state_dict())
        self.labels.clear()

    def training_step(self, batch: Any) -> Tensor:
        images, numbers = batch
        with self.labellers[1].in_precision(images):
            features = self.labellers[1].backbone(images)
        masks = self._masks(features, images, numbers.tolist())
        if torch.rand(()) < 0.5:  # mirrored features stand in for those of the mirrored photo
            images, masks, *features = (maps.flip(-1) for maps in (images, masks, *features))
        thinned = [nn.functional.dropout2d(maps, DROPOUT) for maps in features]
        logits = self.model.get_submodule("head")(thinned, images).float()
        masks = resize(masks.float(), *logits.shape[2:]) > 0.5
        pairs = zip(logits.split(1), masks.split(1), strict=True)
        errors = torch.stack([self.loss(*pair, logits=True) for pair in pairs])
        energies = harmonic_energy(logits.sigmoid(), resize(images.float(), *logits.shape[2:]))
        # A constant map has no energy either, so it counts only as far as the map is right already.
        smoothing = SMOOTHNESS * (energies * (1 - errors.detach()).relu()).mean()
        if self.global_step >= WARM_UP:
            errors = errors.sort().values[: round(TRUSTED * len(errors))]
        loss = errors.mean() + smoothing
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(images), sync_dist=True)
        return loss

    @torch.no_grad()
    def _masks(self, features: list[Tensor], images: Tensor, numbers: list[int]) -> Tensor:
        teacher, earlier = self.labellers
        labeller, seen = (earlier, features) if self.current_epoch else (teacher, features[earlier.last :])
        for row, number in enumerate(numbers):
            if number not in self.labels:
                image = images[row : row + 1]
                coarse = labeller.coarse_logits([maps[row : row + 1] for maps in seen], image)
                self.labels[number] = (labeller.refiner(coarse, image) > 0).cpu()
        return torch.cat([self.labels[number] for number in numbers]).to(images.device)


class PhotoDataModule(SaliencyDataModule):
    """Folders of photos for ``SelfTraining``. Any masks beside them are never read.

    Args:
        train: the folder, or several.
        **settings: those of ``SaliencyDataModule``, such as a validation set with masks.
    """

    def __init__(self, train: Data | Sequence[Data], **settings: Any) -> None:
        super().__init__(**settings)
        sets = LabelledSet.parse_all(train, settings.get("masks"), None)
        if settings.get("holdout") or any(one.masks for one in sets):
            raise ValueError("self-training reads no masks, so it takes neither masks nor a holdout")
        if self.augment != Augment():
            raise ValueError("self-training mirrors the photos itself, and takes no other augmentation")
        self.unlabelled = [path for one in sets for path in find_photos(expand_home(one.folder))]

    def training_set(self) -> Dataset[Any]:
        return _NumberedPhotos(self.unlabelled, self.size)


def teacher_of(model: Any, **changes: Any) -> Any:
    """The untrained form of ``deep-labelfree``, on the last stage that the model's head reads."""
    name, options = model.recipe
    return create_model(
        name, weights="untrained", **options | {"head": [], "stage": options["head"][-1]} | changes
    )


def harmonic_energy(maps: Tensor, images: Tensor) -> Tensor:
    """The mean (B,) of Jiang's ``w_ij (h_i - h_j)^2`` over nearby pixels, if ``maps`` are chances of h = 1.

    An outline costs nothing only where the colours differ, so it is drawn to the photo's edges.
    """
    total, inner = maps.new_zeros(len(maps)), (..., slice(3, -3), slice(3, -3))
    for offset in NEIGHBOURS:
        gaps = (images - images.roll(offset, (2, 3))).square().sum(1, keepdim=True)
        other = maps.roll(offset, (2, 3))
        total = total + (decay(gaps / (2 * COLOUR_SIGMA**2)) * (maps + other - 2 * maps * other))[inner].mean(
            (1, 2, 3)
        )
    return total / len(NEIGHBOURS)


def _resized(model: Any, size: int) -> Any:
    """A copy that works at another size, for which only a transformer's positions differ."""
    name, options = model.recipe
    copy = create_model(name, weights="untrained", **options | {"size": size})
    state, stored = copy.state_dict(), model.state_dict()
    copy.load_state_dict(state | {key: stored[key] for key in state if stored[key].shape == state[key].shape})
    return copy


class _NumberedPhotos(Dataset[tuple[Tensor, int]]):
    def __init__(self, paths: Sequence[Path], size: tuple[int, int]) -> None:
        self.paths, self.size = paths, list(size)
        self.held: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return max(len(self.paths), ROUND)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        number = index % len(self.paths)
        photo = self.held.get(number)
        if photo is None:
            photo = v2.functional.resize(read_image(self.paths[number]).mul_(255).round_().byte(), self.size)
            if len(self.paths) < ROUND:  # then it is shown again soon
                self.held[number] = photo
        return photo / 255, number
