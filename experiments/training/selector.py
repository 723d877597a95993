"""Train the network under ``Selector``: python -m experiments.training.selector OUT.pt"""

import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, dropout2d, pad, softplus
from tqdm import tqdm

from experiments.common.datasets import dataset
from experiments.training.muon import MuonAndAdamW
from experiments.training.selection_cases import groups, scenes, training_cases
from torchsal._ops.resampling import resize
from torchsal.apps.selection.cues import at_points
from torchsal.apps.selection.evidence import SIDE, SURE, Evidence
from torchsal.apps.selection.network import Prompts, SelectionNetwork
from torchsal.apps.selection.window import Window

STAGES = [(2200, 0, 3200, 3e-3), (500, 500, 1700, 1.5e-3)]  # photos, groups, steps and the learning rate
BATCH = 6
POOL = 96  # episodes under way; each gains a click whenever it is drawn, so no pass is spent on simulation
MOST_CLICKS = 12

type Case = dict[str, Tensor]


@dataclass
class Episode:
    """One user's attempt at one object."""

    evidence: Evidence  # a batch of one, which is not turned yet
    target: Tensor  # (1,SIDE,SIDE)
    hidden: Tensor | None  # where the prior is wiped out, as for an object that is not salient
    turn: tuple[bool, list[int]]  # whether it is transposed, and the flipped dimensions
    box: list[float] = field(default_factory=lambda: [0.0] * 4)
    clicks: list[tuple[float, float, int]] = field(default_factory=list)

    def click_on_error(self, chosen: Tensor) -> bool:
        """Click in the deeper kind of error, at its innermost pixel or near it. False if there is none."""
        wanted, chosen = avg_pool2d(self.target, 2)[0], avg_pool2d(chosen.float(), 2)[0] > 0.5
        errors = [(wanted > 0.6) & ~chosen, (wanted < 0.4) & chosen]
        depths = [ndimage.distance_transform_edt(pad(error, [1] * 4).numpy())[1:-1, 1:-1] for error in errors]
        depth = torch.stack([torch.from_numpy(each) for each in depths])
        if not depth.any():
            return False
        least = depth.max() * (0.999 if random.random() < 0.6 else 0.35)
        kind, row, column = random.choice((depth >= least).nonzero()).tolist()
        self.clicks.append(((2 * column + 1) / SIDE, (2 * row + 1) / SIDE, 1 - 2 * kind))
        return True


def new_episode(case: Case, with_features: bool) -> Episode:
    """Mostly one object, from a click or a box; sometimes several, or all but the one that is dropped.

    Half the time it is seen through the window of a second look.
    """
    turn = random.random() < 0.1, [dim for dim, chance in ((-1, 0.5), (-2, 0.05)) if random.random() < chance]
    objects, style = case["objects"][torch.randperm(len(case["objects"]))], random.random()
    is_removal = style < 0.15 and len(objects) > 1
    wanted = (objects[1:] if is_removal else objects[: 2 if style > 0.94 else 1]).any(0)
    image = case["image"].float()
    window = Window.around(_loosened(wanted) & (random.random() < 0.5), *wanted.shape)
    features = case["features"].float() if with_features else None
    evidence = window.evidence(
        Evidence(image, case["prior" if with_features else "weak_prior"].float(), features), image
    )
    target, unwanted = _turned(
        resize(window.of(torch.stack([wanted, objects[0]]))[None].float(), SIDE, SIDE)[0], turn
    ).split(1)
    hidden = None
    if not is_removal and random.random() < 0.1:
        hidden = torch.from_numpy(ndimage.maximum_filter(target.numpy(), (1, 15, 15)))
    episode = Episode(evidence, target, hidden, turn)
    if is_removal:
        episode.click_on_error(target + unwanted > 0.5)
    elif random.random() < 0.25:
        episode.box = _box_around(target)
    else:
        episode.click_on_error(torch.zeros_like(target))
    return episode


def as_batch(episodes: list[Episode], with_features: bool) -> tuple[Evidence, Prompts]:
    def stacked(name: str) -> Tensor:
        return torch.cat([_turned(getattr(episode.evidence, name), episode.turn) for episode in episodes])

    prior = stacked("prior")
    for logits, episode in zip(prior, episodes, strict=True):
        if episode.hidden is not None:
            logits.lerp_(torch.tensor(-SURE), episode.hidden)
    colours = stacked("colours")[:, torch.randperm(3)]
    count = max(1, *(len(episode.clicks) for episode in episodes))
    clicks = torch.tensor([each.clicks + [(0.0, 0.0, 0)] * (count - len(each.clicks)) for each in episodes])
    prompts = Prompts(clicks[..., :2], clicks[..., 2], torch.tensor([episode.box for episode in episodes]))
    return Evidence(colours, prior, dropout2d(stacked("features"), 0.2) if with_features else None), prompts


def selection_loss(found: dict[str, Tensor], prompts: Prompts, targets: Tensor) -> Tensor:
    """Overlap and cross-entropy at three stages, and more where the user clicked."""
    loss = torch.zeros(())
    for name, weight in (("logits", 1.0), ("rough", 0.2), ("guess", 0.15)):
        wanted = avg_pool2d(targets, SIDE // found[name].size(-1))
        belief, area = found[name].sigmoid(), wanted.mean((1, 2, 3))
        overlap = (belief * wanted).mean((1, 2, 3))
        missed = 1 - overlap / (area + belief.mean((1, 2, 3)) - overlap)
        entropy = binary_cross_entropy_with_logits(found[name], wanted, reduction="none").mean((1, 2, 3))
        loss = loss + weight * (missed + 0.5 * entropy / (area + 0.05)).mean()
    margins = at_points(found["logits"], prompts.points).squeeze(2) * prompts.labels
    return loss + 0.03 * (softplus(1 - margins) * prompts.labels.abs()).sum(1).mean()


def train(network: SelectionNetwork, cases: list[Case], steps: int, lr: float) -> Iterator[float]:
    """Yield each step's loss. One step in five goes without the backbone's features."""
    optimiser = MuonAndAdamW(network, weight_decay=0.05)
    pools = {kind: [new_episode(random.choice(cases), kind) for _ in range(POOL)] for kind in (True, False)}
    for step in range(steps):
        with_features = step % 5 != 4
        pool, places = pools[with_features], random.sample(range(POOL), BATCH)
        episodes = [pool[place] for place in places]
        evidence, prompts = as_batch(episodes, with_features)
        targets = torch.stack([episode.target for episode in episodes])
        found = network.explain(network.encode(evidence), prompts)
        loss = selection_loss(found, prompts, targets)
        for part in network.project.parameters():  # which a step without features leaves out
            part.grad = torch.zeros_like(part)
        optimiser.step(loss, lr * min((step + 1) / 50, 1, (steps - step) / (0.7 * steps)))
        for place, episode, chosen in zip(places, episodes, found["logits"] > 0, strict=True):
            iou = (chosen * episode.target).sum() / episode.target.maximum(chosen).sum()
            is_done = random.random() < (0.7 if iou > 0.9 else 0.15) or len(episode.clicks) == MOST_CLICKS
            if is_done or not episode.click_on_error(chosen):
                pool[place] = new_episode(random.choice(cases), with_features)
        yield loss.item()


def save(network: SelectionNetwork, path: str) -> None:
    torch.save({name: value.half().contiguous() for name, value in network.state_dict().items()}, path)


def _turned(maps: Tensor, turn: tuple[bool, list[int]]) -> Tensor:
    return (maps.mT if turn[0] else maps).flip(turn[1]).float()


def _loosened(mask: Tensor) -> Tensor:
    """A mask (H,W) with a stray pixel nearby, as a first look may give it."""
    place = random.choice(mask.nonzero()) + (0.12 * torch.randn(2) * torch.tensor(mask.shape)).long()
    return mask.index_put(tuple(place.clamp(min=0).minimum(torch.tensor(mask.shape) - 1)), torch.tensor(True))


def _box_around(target: Tensor) -> list[float]:
    """Tight half the time, and otherwise as loose as a hand draws it."""
    slack = random.choice([0.0, 0.15])
    box = [0.0] * 4
    for axis in (0, 1):
        seen = (target[0].amax(axis) >= 0.5 * target.max()).nonzero().flatten()
        low, high = int(seen[0]) / SIDE, int(seen[-1] + 1) / SIDE
        box[axis] = max(low - random.uniform(0, slack) * (high - low), 0)
        box[axis + 2] = min(high + random.uniform(0, slack) * (high - low), 1)
    return box


def main(path: str) -> None:
    random.seed(0)
    torch.manual_seed(0)
    network = SelectionNetwork()
    for photos, in_groups, steps, lr in STAGES:
        cases = training_cases(
            chain(scenes(dataset("DUTS-train-all").pairs, photos, seed=photos), groups(in_groups))
        )
        for _ in tqdm(train(network, cases, steps, lr), total=steps):
            pass
    save(network, path)


if __name__ == "__main__":
    main(sys.argv[1])
