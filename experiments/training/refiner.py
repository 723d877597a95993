"""Train the network inside ``HarmonicRefiner``."""

import os
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

import torchsal
from experiments.accuracy.classes import street_cases
from experiments.training.loop import run
from experiments.training.network_errors import FOLDER, class_logits, object_logits, training_pairs
from experiments.training.outline_cases import Batch, Example, draw_classes, draw_objects
from experiments.training.refiner_loss import Student
from torchsal.nn.refiner.network import WEIGHTS

STEPS, OBJECTS, CLASSES = 20_000, 24, 16  # each step has a batch of either kind
LR, WEIGHT_DECAY = 0.003, 0.02


def train() -> None:
    """Train, on a GPU if there is one, and write the weights into the package."""
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    torch.manual_seed(0)
    student = Student().to(device)
    student.forget()
    batches = iter(
        DataLoader(Batches(), None, num_workers=os.cpu_count() - 1, multiprocessing_context="fork")
    )

    def loss_at(_: int) -> Tensor:
        objects, classes = (
            Batch(*(part.to(device) for part in each[:3]), *each[3:]) for each in next(batches)
        )
        return student.object_loss(objects) + student.class_loss(classes)

    run(student.network, loss_at, STEPS, LR, WEIGHT_DECAY, FOLDER / "last.pt")
    torch.save(student.network.cpu().state_dict(), WEIGHTS)


class Batches(IterableDataset):
    def __init__(self) -> None:
        self.objects, self.streets = [], []
        classes = class_logits()
        for index, (pair, logits) in enumerate(zip(training_pairs(), object_logits(), strict=True)):
            labels = torchsal.read_mask(pair.mask)
            if index % 2 == 0:
                labels = labels * classes["kind"][index // 2]
                logits |= {name: classes[name][index // 2] for name in ("vit", "cnn")}
            self.objects.append(Example(_bytes(torchsal.read_image(pair.image)), labels.byte(), logits))
        for vit, cnn in zip(*(street_cases("CamVid-train", name) for name in ("vit", "cnn")), strict=True):
            logits = {"vit": vit.logits[0], "cnn": cnn.logits[0]}
            self.streets.append(Example(_bytes(vit.image[0]), vit.labels.byte(), logits))

    def __iter__(self) -> Iterator[tuple[Batch, Batch]]:
        while True:
            yield draw_objects(self.objects, OBJECTS), draw_classes(self.objects, self.streets, CLASSES)


def _bytes(image: Tensor) -> Tensor:
    return image.mul(255).round().byte()
