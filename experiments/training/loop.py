"""A training loop that can be stopped and started again."""

import random
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import trange

from experiments.training.muon import MuonAndAdamW
from torchsal.data import atomic_write


def run(
    network: nn.Module, loss_at: Callable[[int], Tensor], steps: int, lr: float, decay: float, path: Path
) -> None:
    """Go on from the state in ``path``, if any. The rate falls to 0 over the last 70% of them."""
    optimiser, done = MuonAndAdamW(network, decay), 0
    if path.exists():
        weights, moments, done = torch.load(path)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    for step in trange(done, steps, initial=done, total=steps):
        torch.manual_seed(step)
        random.seed(step)
        optimiser.step(loss_at(step), lr * min((step + 1) / 200, 1, (steps - step) / (0.7 * steps)))
        if (step + 1) % 100 == 0 or step + 1 == steps:
            with atomic_write(path) as temporary:
                torch.save((network.state_dict(), optimiser.state_dict(), step + 1), temporary)


def kept(path: Path, make: Callable[[], object]):
    """What ``make`` gives, made once and then read from ``path``."""
    if not path.exists():
        torch.manual_seed(0)
        random.seed(0)
        with atomic_write(path) as temporary:
            torch.save(make(), temporary)
    return torch.load(path, mmap=True)
