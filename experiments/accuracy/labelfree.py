"""What each of the four layers adds to ``deep-labelfree`` and its teacher, and the model's peers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import torchsal
from experiments.accuracy.rows import model
from experiments.accuracy.scoring import Scorer
from experiments.common.datasets import dataset
from experiments.common.tables import table
from torchsal._ops.maps import stretch_maps
from torchsal._ops.resampling import enlarge
from torchsal.metrics import SaliencyScores
from torchsal.models import DeepLabelFree
from torchsal.nn import FacilityLocation2d, HypergraphSaliency2d

KEYS = ["mae", "iou"]
VOTE = 2.0  # the range, in logits, of a further layer's vote
COLUMNS = [
    ("ECSSD", "adaptive_f"),
    ("ECSSD", "mae"),
    ("ECSSD", "iou"),
    ("DUTS-TE", "adaptive_f"),
    ("DUTS-TE", "mae"),
]
PUBLISHED = [["SelfMask", 0.856, 0.058, 0.818, 0.714, 0.063], ["A2S-v2", 0.916, 0.044, "", 0.810, 0.047]]


def beside_peers(score: Scorer) -> str:
    label, build = model("deep-labelfree")
    ours = [label, *(score(label, build, data)[key] for data, key in COLUMNS)]
    return table(["", *(" ".join(column) for column in COLUMNS)], [*PUBLISHED, ours])


def stages(
    detector: DeepLabelFree, guess: Tensor, features: list[Tensor], working: Tensor
) -> Iterator[tuple[str, Tensor]]:
    cells, coarse = features[detector.last], detector.coarse_logits(features, working)

    def with_vote(cue: Tensor) -> Tensor:
        return detector.refiner(
            coarse + VOTE * (enlarge(stretch_maps(cue), *coarse.shape[2:]) - 0.5), working
        )

    yield "the guess alone", guess
    yield "with the LS-SVM", coarse * detector.refiner.gain()
    yield "with the harmonic solve too, which is the model", detector.refiner(coarse, working)
    yield "the model and a vote by the hypergraph", with_vote(HypergraphSaliency2d()(cells))
    yield (
        "the model and a vote by facility location",
        with_vote(FacilityLocation2d()(cells, coarse.sigmoid())),
    )


@torch.inference_mode()
def ablate() -> str:
    student, teacher = (torchsal.create_model("deep-labelfree", weights=each) for each in (None, "untrained"))
    scores = defaultdict(partial(defaultdict, partial(SaliencyScores, KEYS)))
    for image, mask in dataset("DUTS-val"):
        working = student.working_copy(image[None])
        features = student.backbone(working)
        attention = 12 * (stretch_maps(features[-1].exp().mean(1, keepdim=True).log()) - 0.6)
        runs = [(teacher, attention, features[-2:]), (student, student.head(features, working), features)]
        for detector, guess, seen in runs:
            for label, logits in stages(detector, guess, seen, working):
                scores[label][detector].update(enlarge(logits, 308, 308).sigmoid(), mask[None])
    rows = (
        [label, *(each.compute()[key].item() for each in both.values() for key in KEYS)]
        for label, both in scores.items()
    )
    return table(["on DUTS-val", *(f"{who} {key}" for who in ("teacher", "shipped") for key in KEYS)], rows)
