"""How far a refiner's outlines are off, on the batches of ``outline_cases``."""

import random

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from experiments.training.mattes import SIDE
from experiments.training.outline_cases import IGNORED, Batch
from torchsal._ops.resampling import enlarge, resize, resize_nearest
from torchsal.nn.refiner.colours import differences
from torchsal.nn.refiner.layer import HarmonicRefiner
from torchsal.nn.refiner.network import OutlineNetwork


class Student(HarmonicRefiner):
    """A refiner that sees parts of photos as it would the whole, and keeps its first stages' logits."""

    def __init__(self) -> None:
        super().__init__(trainable=True)
        self.requires_grad_(False).network.requires_grad_(True)
        self.drafts: list[Tensor] = []
        for stage in (self.network.coarse, self.network.middle):
            stage.register_forward_hook(
                lambda _, given, poll: self.drafts.append(
                    poll.change + resize(given[0].logits, *poll.change.shape[2:])
                )
            )

    def forget(self) -> None:
        for name, weight in self.network.named_parameters():
            scale = 0 if name.endswith("bias") else 0.05 if name.endswith("out.weight") else 0.7
            nn.init.normal_(weight, std=scale * weight[0].numel() ** -0.5)

    def refine(self, batch: Batch) -> Tensor:
        share = SIDE / batch.side
        # Some are taken for small photos, whose working copies are relatively large.
        zoom = random.uniform(0.78, 1.28) if random.random() < 0.93 else 1.7
        side = 16 * max(round(OutlineNetwork.side(self.network, round(batch.side)) * share * zoom / 16), 4)
        self.network.side, self.drafts = lambda _: side, []
        grid = max(round(share * random.choice([8, 8, 8, 10, 24])), 2)
        self.size, self.superpixels.rows, self.superpixels.columns = 8 * grid, grid, grid
        return self(batch.logits, batch.images / 255)

    def object_loss(self, batch: Batch) -> Tensor:
        """In units of the outline's length, so that small objects count."""
        refined, alpha = self.refine(batch), batch.truth / 255
        mask = (alpha > 0.5).float()
        length = _mean(alpha * (1 - alpha)) + _mean(mask.diff(dim=2).abs()) + _mean(mask.diff(dim=3).abs())
        wrong = ((enlarge(batch.logits, SIDE, SIDE) > 0).float() - mask).abs()
        cells = max(round(45 * SIDE / batch.side), 2)
        far = (enlarge(resize(mask, cells, cells), SIDE, SIDE) - mask).abs() < 0.01  # from 3% of the side on
        counted = 1 - 0.7 * wrong * far  # little can be mended there

        errors = _matte_error(refined, alpha) * counted
        clear = (enlarge(resize(alpha, SIDE // 3, SIDE // 3), SIDE, SIDE) - mask).abs() < 0.02
        specks = F.max_pool2d(errors * clear, 8)  # one stray pixel spoils a whole patch
        error = _mean(errors * (1 + 16 * alpha * (1 - alpha))) + 0.2 * _mean(specks)
        for draft in self.drafts:
            target, weight = resize(torch.cat([alpha, counted], 1), *draft.shape[2:]).split(1, 1)
            error = error + 0.1 * _mean(_matte_error(draft, target) * weight)
        loss = (error / (length * batch.side / 160 + 0.005)).log1p() + 10 * _mean(errors * far)
        if batch.trusted:  # ending with more wrong pixels than bilinear enlargement costs extra
            decided = ((3 * refined).sigmoid() - mask).abs()
            harm = _mean((decided - wrong) * (2 * alpha - 1).square()).relu()
            loss = loss + 0.6 * (harm / (_mean(wrong) + 0.05 * length + 1e-4)).log1p()
        return loss.mean()

    def class_loss(self, batch: Batch) -> Tensor:
        """Against the errors of bilinear enlargement, with more weight on outlines and on small classes."""
        refined, known = self.refine(batch), batch.truth != IGNORED
        labels = batch.truth.long() * known
        areas = torch.zeros_like(refined[..., 0, 0]).scatter_add_(
            1, labels.flatten(1), known.flatten(1).float()
        )
        rarity = (areas / SIDE**2 + 0.01).rsqrt().gather(1, labels.flatten(1)).view_as(labels)
        edges = sum(steps.abs() for steps in differences(labels.float()))
        band = enlarge(F.avg_pool2d(edges, 2), SIDE, SIDE) > 0
        weight = known * rarity * (1 + 2 * band)
        bilinear = enlarge(batch.logits, SIDE, SIDE)
        wrong = bilinear.gather(1, labels) < bilinear.amax(1, keepdim=True)

        error = _mean(_class_error(refined, labels) * weight)
        for draft in self.drafts:
            target, share = (resize_nearest(each, *draft.shape[2:]) for each in (labels.float(), weight))
            error = error + 0.1 * _mean(_class_error(draft, target.long()) * share)
        return (error / (_mean(wrong * weight) + 0.2 * _mean(band * weight) + 0.01)).mean()


def _matte_error(logits: Tensor, alpha: Tensor) -> Tensor:
    entropy = F.binary_cross_entropy_with_logits(logits, alpha, reduction="none")
    return (logits.sigmoid() - alpha).abs() + 0.4 * entropy


def _class_error(logits: Tensor, labels: Tensor) -> Tensor:
    """It is bounded, as a class that the logits miss altogether cannot be brought back."""
    belief = logits.softmax(1).gather(1, labels)
    return 1 - belief - 0.25 * ((belief + 0.003) / 1.003).log()


def _mean(maps: Tensor) -> Tensor:
    return maps.mean((1, 2, 3))
