"""Train the network inside ``HarmonicRefiner``."""

import random
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import torchsal
from experiments.common.datasets import dataset
from experiments.training.loop import kept, run
from experiments.training.mattes import SIDE
from experiments.training.outline_cases import Cases, draw_batch, make_cases
from torchsal._ops.resampling import enlarge, resize
from torchsal.nn import HarmonicRefiner
from torchsal.nn.refiner.network import WEIGHTS, OutlineNetwork

LR, WEIGHT_DECAY = 0.003, 0.02


class Recipe(NamedTuple):
    photos: int
    steps: int
    models: list[str]  # whose errors it learns to mend
    upside_down: float
    sharp: bool  # whether it learns from sharp logits alone
    grids: list[tuple[int, int]]  # of the superpixels, each with the side of the first stage


RECIPES = {  # by the number of stages
    3: Recipe(1500, 10_000, ["deep-fast"], 0, False, [(24, 96), (24, 96), (20, 80), (12, 64)]),
    1: Recipe(800, 3700, ["compact", "deep-fast"], 0.6, True, [(10, 40), (10, 40), (12, 48), (24, 96)]),
}


def train(stages: int) -> None:
    """Train, and write the weights into the package."""
    recipe, folder = RECIPES[stages], Path(f"runs/refiner-{stages}")
    pairs, models = dataset("DUTS-train-all").pairs, list(map(torchsal.create_model, recipe.models))
    cases = kept(
        folder / "cases.pt",
        lambda: make_cases(random.sample(pairs, recipe.photos), models, recipe.upside_down),
    )
    torch.manual_seed(0)
    student = Student(stages)

    def loss_at(_: int) -> Tensor:
        return sum(student.loss(cases, 3) for _ in range(2)) / 2

    run(student, loss_at, recipe.steps, LR, WEIGHT_DECAY, folder / "last.pt")
    torch.save(student.state_dict(), WEIGHTS[stages])


class Student(OutlineNetwork):
    """The network with parameters for buffers, which sees parts of photos as it would the whole."""

    def __init__(self, stages: int) -> None:
        super().__init__(stages=stages)
        self.recipe, self.side, self.outlines = RECIPES[stages], SIDE, []
        for name, buffer in self.state_dict().items():
            owner, _, kind = name.rpartition(".")
            if kind == "weight":
                nn.init.normal_(
                    buffer, std=buffer[0].numel() ** -0.5 * (0.05 if owner.endswith("out") else 0.8)
                )
            setattr(self.get_submodule(owner), kind, nn.Parameter(buffer))
        for stage in self.stages[:-1]:
            stage.register_forward_hook(lambda _, __, outline: self.outlines.append(outline))
        self.to(memory_format=torch.channels_last)

    def last_side(self, length: int) -> int:
        return 2 * round(super().last_side(self.side) * length / self.side / 2)

    def loss(self, cases: Cases, count: int) -> Tensor:
        """How far the outline is off, in units of the whole photo's side, at the end and after each stage."""
        images, alpha, logits, self.side, trusted = draw_batch(cases, count, self.recipe.sharp)
        logits, share = logits.clamp(-32, 32), SIDE / self.side
        grid, first = random.choice(self.recipe.grids)
        self.first, self.outlines = 4 * max(round(first * share / 4), 2), []
        with torch.no_grad():
            start = _harmonic(max(round(grid * share), 2)).harmonic_change(logits, images)
        change = self(logits, start, images, torch.zeros(()))
        bilinear, mask = enlarge(logits, SIDE, SIDE), (alpha > 0.5).float()
        length = _mean(alpha * (1 - alpha)) + _mean(mask.diff(dim=2).abs()) + _mean(mask.diff(dim=3).abs())
        wrong = ((bilinear > 0).float() - mask).abs()
        far = _far_from_outline(mask, self.side)
        # No refiner can mend what is wrong far from the outline, but one of sharp logits must not harden it.
        counted = torch.ones_like(mask) if self.recipe.sharp else 1 - wrong * far

        errors = _error(bilinear + change, alpha) * counted
        clear = (enlarge(resize(alpha, SIDE // 3, SIDE // 3), SIDE, SIDE) - mask).abs() < 0.02
        specks = F.max_pool2d(errors * clear, 8)  # one stray pixel spoils a whole patch
        error = _mean(errors * (1 + 16 * alpha * (1 - alpha))) + 0.2 * _mean(specks)
        for each in self.outlines:
            target, weight = resize(torch.cat([alpha, counted], 1), *each.base.shape[2:]).split(1, 1)
            error = error + 0.15 * _mean(_error(each.base + each.change, target) * weight)
        loss = (error / (length * self.side / 160 + 0.005)).log1p() + 15 * _mean(errors * far)
        if trusted:  # ending with more wrong pixels than bilinear enlargement costs extra
            decided = ((3 * (bilinear + change)).sigmoid() - mask).abs()
            harm = _mean((decided - wrong) * (2 * alpha - 1).square()).relu()
            loss = loss + 0.3 * (harm / (_mean(wrong) + 0.05 * length + 1e-4)).log1p()
        return loss.mean()


def _error(logits: Tensor, alpha: Tensor) -> Tensor:
    return (logits.sigmoid() - alpha).abs() + 0.4 * F.binary_cross_entropy_with_logits(
        logits, alpha, reduction="none"
    )


def _far_from_outline(mask: Tensor, side: int) -> Tensor:
    """1 from about 3% of the photo's side on."""
    cells = max(round(45 * SIDE / side), 2)
    return (enlarge(resize(mask, cells, cells), SIDE, SIDE) - mask).abs() < 0.01


def _mean(maps: Tensor) -> Tensor:
    return maps.mean((1, 2, 3))


@cache
def _harmonic(grid: int) -> HarmonicRefiner:
    return HarmonicRefiner(size=10 * grid, grid=grid, detail=False)
