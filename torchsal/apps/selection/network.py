"""The differentiable module under ``Selector``."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pixel_shuffle, pixel_unshuffle, softplus

from torchsal._ops.linalg import decay, squared_distances
from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, resize
from torchsal.apps.selection.cues import at_points, box_cues, click_cues, nearer_class
from torchsal.apps.selection.evidence import FEATURES, GRID, SIDE, SURE, Evidence
from torchsal.nn import LSSVM, HarmonicSolve, Positive

WEIGHTS = Path(__file__).parent / "network.pt"
WIDE, MIDDLE, FINE = 64, 32, 16  # channels at 1, 2 and 4 times the grid
STORED_NAMES = {"looks": "embed_pixels", "meanings": "embed_cells"}  # in the state dicts of 0.2.0


class Prompts(NamedTuple):
    """What a user said, in coordinates from 0 to 1."""

    points: Tensor  # x and y, (B,K,2) with K >= 1
    labels: Tensor  # (B,K); +1 keeps, -1 drops and 0 only fills the batch
    box: Tensor  # left, top, right and bottom, (B,4); zeros for none


class Encoded(NamedTuple):
    """All that does not depend on the prompts."""

    prior: Tensor
    fine: Tensor
    middle: Tensor
    cells: Tensor
    pixel_embedding: Tensor
    cell_embedding: Tensor
    affinity: Tensor  # between the cells, (B,N,N)


class SelectionNetwork(nn.Module):
    """The logits (B,1,176,176) of the object that some prompts point at.

    From the prompts and the saliency, a few convolutions make a first guess on a grid of cells. An LS-SVM
    learns this photo's object from the guess and the clicks, a harmonic solve spreads its decisions among
    neighbouring cells that are alike, and two finer stages bring them to the photo's colours.
    """

    def __init__(self) -> None:
        super().__init__()
        self.see_fine = nn.Sequential(nn.Conv2d(4, FINE, 4, 2, 1), _Residual(FINE, [1]))
        self.see_middle = nn.Sequential(nn.Conv2d(FINE, MIDDLE, 2, 2), _Residual(MIDDLE, [1]))
        self.see_cells = nn.Conv2d(MIDDLE, WIDE, 2, 2)
        self.project = nn.Conv2d(FEATURES, WIDE, 1)
        self.describe = _Residual(WIDE, [1])
        self.embed_pixels, self.embed_cells = nn.Conv2d(FINE, 3, 1), nn.Conv2d(WIDE, 32, 1)
        self.links = nn.Conv2d(WIDE, 16, 1)
        self.reach = Positive(1.5)  # of a link, in cells

        self.read_prompts = nn.Conv2d(6 + 3 + 1 + 6, WIDE, 1)
        self.guess = _Residual(WIDE, [1, 2, 4], pooled=True)
        self.examples = nn.Conv2d(WIDE, 2, 1)
        self.svm = LSSVM(c=0.3, kernel="rbf", gamma=1.0)
        self.read_svm = nn.Conv2d(2, WIDE, 1)
        self.weigh = _Residual(WIDE, [1])
        self.seeds = nn.Conv2d(WIDE, 2, 1)
        self.solve = HarmonicSolve()
        self.click_weights = Positive([30.0, 30.0])  # in the LS-SVM and in the solve
        self.read_solve = nn.Conv2d(5, WIDE, 1)
        self.decide = _Residual(WIDE, [2, 1], pooled=True)

        self.unfold_cells = nn.Conv2d(WIDE, 4 * (MIDDLE + 1), 1)
        self.read_middle = nn.Conv2d(6 + 3 + 2, MIDDLE, 1)
        self.draw_middle = _Residual(MIDDLE, [1, 2])
        self.unfold_middle = nn.Conv2d(MIDDLE, 4 * (FINE + 1), 1)
        self.read_fine = nn.Conv2d(6 + 3 + 2 + 4, FINE, 1)
        self.draw_fine = _Residual(FINE, [1, 1])
        self.out = nn.Conv2d(FINE, 4 + 1, 1)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def shipped(cls) -> Self:
        """The network with its trained weights."""
        network = cls()
        network.load_state_dict(torch.load(WEIGHTS, weights_only=True))
        return network

    def forward(self, evidence: Evidence, prompts: Prompts) -> Tensor:
        return self.explain(self.encode(evidence), prompts)["logits"]

    def encode(self, evidence: Evidence) -> Encoded:
        """The part to run once a photo."""
        colours = evidence.colours * 4 - 2
        fine = self.see_fine(_joined([colours, evidence.prior / SURE]))
        middle = self.see_middle(fine)
        cells = self.see_cells(middle)
        if evidence.features is not None:
            cells = cells + _normalised(self.project(_joined([evidence.features])))
        cells = _normalised(self.describe(cells))
        pixels = torch.cat([resize(colours, SIDE // 2, SIDE // 2), self.embed_pixels(fine).float()], 1)
        places = pixel_positions(pixels[..., :GRID, :GRID]) * (GRID / self.reach())
        nodes = torch.cat([self.links(cells).float() / 2, places], 1)
        affinity = decay(squared_distances(_rows(nodes)), 20.0)
        return Encoded(
            evidence.prior, fine, middle, cells, pixels, self.embed_cells(cells).float() / 3, affinity
        )

    def explain(self, photo: Encoded, prompts: Prompts) -> dict[str, Tensor]:
        """The part to run for each click: ``logits``, and on the way ``guess``, ``svm`` and ``solved``."""
        clicks = click_cues(photo.cell_embedding, prompts.points, prompts.labels, 1 / GRID, 0.25)
        box, salient = box_cues(prompts.box, clicks), resize(photo.prior.sigmoid(), GRID, GRID)
        summary = _summary(photo.prior, salient, box, prompts).expand(-1, -1, GRID, GRID)
        state = self.guess(
            photo.cells + self.read_prompts(_joined([clicks * 2, box * 2, salient * 2, summary]))
        )
        kept, dropped = clicks[:, :1].square(), clicks[:, 3:4].square()
        svm_weight, solve_weight = self.click_weights().unbind()

        guess, trust = self.examples(state).float().split(1, 1)
        weights = softplus(trust) * (guess / 2).tanh().square() + 1e-3
        labels, weights = _with_clicks((guess / 2).tanh(), weights, svm_weight * kept, svm_weight * dropped)
        svm = self.svm(_rows(photo.cell_embedding), labels.flatten(1), weights.flatten(1)).view_as(guess)
        state = self.weigh(state + self.read_svm(_joined([2 * svm, guess / 4])))

        change, trust = self.seeds(state).float().split(1, 1)
        weights = softplus(trust - 2) + 1e-3
        values, total = _with_clicks(svm + change / 4, weights, solve_weight * kept, solve_weight * dropped)
        sources = torch.cat([values, solve_weight * kept / total, solve_weight * dropped / total], 1)
        solved = self.solve(photo.affinity, _rows(sources), total.flatten(1)).mT.unflatten(2, [GRID, GRID])
        heard = (solved[:, 1:].clamp(min=0) + 1e-4).log() / 4 + 1  # how far each kind of click carries
        state = self.decide(state + self.read_solve(_joined([2 * solved, heard])))

        found = self._draw(state, 4 * solved[:, :1], photo, prompts)
        return found | {"guess": guess, "svm": svm, "solved": solved[:, :1]}

    def _draw(self, state: Tensor, logits: Tensor, photo: Encoded, prompts: Prompts) -> dict[str, Tensor]:
        state, rough = _unfolded(self.unfold_cells(state), logits)
        cues = _local_cues(resize(photo.pixel_embedding, 2 * GRID, 2 * GRID), rough, prompts)
        state = self.draw_middle(state + photo.middle + self.read_middle(_joined(cues)))
        state, finer = _unfolded(self.unfold_middle(state), rough)
        cues = [*_local_cues(photo.pixel_embedding, finer, prompts), pixel_unshuffle(photo.prior / SURE, 2)]
        state = self.draw_fine(state + photo.fine + self.read_fine(_joined(cues)))
        change, follow = self.out(state).float().split([4, 1], 1)
        # Where the saliency's own outline is the right one, it is followed rather than drawn again.
        logits = enlarge(finer, SIDE, SIDE).lerp(photo.prior, enlarge((follow - 1).sigmoid(), SIDE, SIDE))
        return {"logits": logits + pixel_shuffle(change, 2), "rough": rough}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        for stored, name in STORED_NAMES.items():
            for key in [key for key in state_dict if key.startswith(f"{prefix}{stored}.")]:
                state_dict[prefix + name + key.removeprefix(prefix + stored)] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _Residual(nn.Module):
    """Dilated 3x3 convolutions, each added to its input; with ``pooled``, after a look at the whole map."""

    def __init__(self, width: int, dilations: list[int], pooled: bool = False) -> None:
        super().__init__()
        self.whole = nn.Linear(2 * width, width) if pooled else None
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=each, dilation=each) for each in dilations
        )

    def forward(self, maps: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            if index == 1 and self.whole is not None:
                maps = (
                    maps
                    + self.whole(torch.cat([maps.mean([2, 3]), maps.amax([2, 3]) / 4], 1))[..., None, None]
                )
            maps = maps + layer(maps.relu())
        return maps


def _summary(prior: Tensor, salient: Tensor, box: Tensor, prompts: Prompts) -> Tensor:
    """(B,6,1,1): which kinds of prompt there are, and how far each agrees with the saliency."""
    agreement = at_points(prior / SURE, prompts.points).squeeze(2) * prompts.labels
    facts = []
    for label in [1, -1]:
        chosen = prompts.labels == label
        facts += [chosen.any(1).to(prior.dtype), (agreement * chosen).sum(1) / chosen.sum(1).clamp(min=1)]
    outside = (salient * box[:, :1]).sum([1, 2, 3]) / (salient.sum([1, 2, 3]) + 1)
    return torch.stack([*facts, box.amax([1, 2, 3]), outside], 1)[..., None, None]


def _with_clicks(values: Tensor, weights: Tensor, kept: Tensor, dropped: Tensor) -> tuple[Tensor, Tensor]:
    """Under a squared loss, several examples in one cell count as one with their mean label."""
    total = weights + kept + dropped
    return (values * weights + kept - dropped) / total, total


def _local_cues(pixel_embedding: Tensor, logits: Tensor, prompts: Prompts) -> list[Tensor]:
    side = pixel_embedding.size(-1)
    clicks = click_cues(pixel_embedding, prompts.points, prompts.labels, 1.5 / side, 6 / side)
    vote = nearer_class(pixel_embedding, logits.detach().sigmoid(), side // 8)
    return [2 * clicks, box_cues(prompts.box, pixel_embedding), vote, (logits / 4).tanh()]


def _unfolded(maps: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The state and the logits at twice the side."""
    maps = pixel_shuffle(maps, 2)
    return maps[:, 1:], enlarge(logits, maps.size(2), maps.size(3)) + maps[:, :1]


def _joined(maps: list[Tensor]) -> Tensor:
    return torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)


def _normalised(maps: Tensor) -> Tensor:
    return layer_norm(maps.permute(0, 2, 3, 1), [maps.size(1)]).permute(0, 3, 1, 2)


def _rows(maps: Tensor) -> Tensor:
    return maps.flatten(2).mT
