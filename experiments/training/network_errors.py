"""Real networks' logits on DUTS, from which the refiner learns what such networks get wrong."""

import random
import subprocess
from collections.abc import Sequence
from pathlib import Path

import timm
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

import torchsal
from experiments.common.datasets import dataset
from experiments.training.loop import kept
from torchsal._ops.resampling import enlarge, resize
from torchsal.data.pairs import Pair

FOLDER = Path("runs/refiner")
EARLY_MODEL = "e7b2053:torchsal/models/shipped/deep-fast.pt"  # release 0.1.0, in git's history
BRIEFLY_TRAINED = Path(__file__).parents[2] / "tests/release/stored/0.2.0/deep-fast.pt"
KINDS = 12  # of object, beside the background
BACKBONES = {  # each with the side of its input
    "vit": ("vit_small_patch14_dinov2.lvd142m", 224, {"img_size": 224, "out_indices": [11]}),
    "cnn": ("mobilenetv3_large_100.ra_in1k", 320, {"out_indices": [2, 3, 4]}),
}


def training_pairs() -> Sequence[Pair]:
    return dataset("DUTS-train").pairs[::2]


def validation_pairs() -> Sequence[Pair]:
    return dataset("DUTS-val").pairs[::4]


@torch.no_grad()
def object_logits() -> list[dict[str, Tensor]]:
    """For each training photo, an early model's ``blurred`` logits (1,h,w), and a later one's ``sharp``.

    A model errs on the photos that it was trained on as it does on new ones only if they are upside down.
    """

    def make() -> list[dict[str, Tensor]]:
        FOLDER.mkdir(parents=True, exist_ok=True)
        (FOLDER / "early.pt").write_bytes(subprocess.check_output(["git", "show", EARLY_MODEL]))
        early = torchsal.load_model(FOLDER / "early.pt")
        later = [torchsal.create_model(name) for name in ("compact", "deep-fast", "deep")]
        later.append(torchsal.load_model(BRIEFLY_TRAINED))
        for model in [early, *later]:  # only the coarse logits are needed
            model.refiner.register_forward_pre_hook(lambda _, given: (given[0], resize(given[1], 8, 8)))
        found = []
        for pair in tqdm(training_pairs()):
            photo, dims = torchsal.read_image(pair.image)[None], [2] * (random.random() < 0.5)
            sharp = random.choices(later, [4, 4, 1, 4])[0].explain(photo.flip(dims))["coarse"].flip(dims)
            found.append({"blurred": early.explain(photo)["coarse"][0].half(), "sharp": sharp[0].half()})
        return found

    return kept(FOLDER / "object_logits.pt", make)


def class_logits() -> dict[str, Tensor]:
    """DUTS as a task with classes, for every second training photo and then the validation photos.

    Each object's ``kind`` (N,) is its cluster among DINOv2's features. ``vit`` and ``cnn`` are the logits
    (N,1+KINDS,h,w) of linear heads on two backbones, fitted to the training photos.
    """

    def make() -> dict[str, Tensor]:
        pairs, count = [*training_pairs()[::2], *validation_pairs()], len(training_pairs()[::2])
        masks = torch.cat([resize(torchsal.read_mask(pair.mask)[None].float(), 40, 40) for pair in pairs])
        features = {name: backbone_features(name, pairs) for name in BACKBONES}
        objects = torch.einsum("ndhw,nhw->nd", features["vit"][0].float(), resize(masks, 16, 16)[:, 0])
        kinds = torch.from_numpy(
            kmeans2(F.normalize(objects).numpy(), KINDS, 30, minit="++", rng=0)[1]
        ).long()
        shares = torch.cat([1 - masks, masks * F.one_hot(kinds)[..., None, None]], 1)
        return {"kind": kinds + 1} | {name: linear_head(features[name], shares[:count]) for name in features}

    return kept(FOLDER / "class_logits.pt", make)


@torch.no_grad()
def backbone_features(name: str, pairs: Sequence[Pair]) -> list[Tensor]:
    """Each stage's features (N,D,h,w), from fine to coarse."""
    model, side, options = BACKBONES[name]
    backbone = timm.create_model(model, pretrained=True, features_only=True, **options).eval()
    mean, std = (torch.tensor(backbone.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    photos = (
        (resize(torchsal.read_image(pair.image)[None], side, side) - mean) / std for pair in tqdm(pairs)
    )
    found = [[F.group_norm(maps, 1).half() for maps in backbone(photo)] for photo in photos]
    return [torch.cat(stage) for stage in zip(*found, strict=True)]


@torch.enable_grad()
def linear_head(features: list[Tensor], shares: Tensor, steps: int = 600) -> Tensor:
    """The logits of all the photos, from a head fitted to the classes' ``shares`` of the first ones."""
    heads = nn.ModuleList(nn.Conv2d(stage.size(1), shares.size(1), 1) for stage in features)
    size, optimiser = features[0].shape[2:], torch.optim.Adam(heads.parameters())

    def logits(chosen: Tensor) -> Tensor:
        return sum(
            enlarge(head(maps[chosen].float()), *size) for head, maps in zip(heads, features, strict=True)
        )

    for step in range(steps):
        chosen = torch.randint(len(shares), (16,))
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        optimiser.zero_grad()
        F.cross_entropy(logits(chosen), resize(shares[chosen], *size)).backward()
        optimiser.step()
    return torch.cat([logits(part).detach().half() for part in torch.arange(len(features[0])).split(64)])
