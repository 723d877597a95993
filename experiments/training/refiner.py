"""Train the network inside ``HarmonicRefiner``."""

import torch
from torch import Tensor

import torchsal
from experiments.accuracy.classes import street_cases
from experiments.training.loop import run
from experiments.training.network_errors import FOLDER, class_logits, object_logits, training_pairs
from experiments.training.outline_cases import Example, draw_classes, draw_objects
from experiments.training.refiner_loss import Student
from torchsal.nn.refiner.network import WEIGHTS

STEPS, LR, WEIGHT_DECAY = 22_000, 0.003, 0.02


def train() -> None:
    """Train, and write the weights into the package."""
    objects, streets = object_examples(), street_examples()
    torch.manual_seed(0)
    student = Student()
    student.forget()

    def loss_at(step: int) -> Tensor:
        loss = student.object_loss(draw_objects(objects, 4))
        return loss + student.class_loss(draw_classes(objects, streets, 2)) if step % 3 else loss

    run(student.network, loss_at, STEPS, LR, WEIGHT_DECAY, FOLDER / "last.pt")
    torch.save(student.network.state_dict(), WEIGHTS)


def object_examples() -> list[Example]:
    examples, classes = [], class_logits()
    for index, (pair, logits) in enumerate(zip(training_pairs(), object_logits(), strict=True)):
        labels = torchsal.read_mask(pair.mask)
        if index % 2 == 0:
            labels = labels * classes["kind"][index // 2]
            logits |= {name: classes[name][index // 2] for name in ("vit", "cnn")}
        examples.append(Example(_bytes(torchsal.read_image(pair.image)), labels.byte(), logits))
    return examples


def street_examples() -> list[Example]:
    both = zip(street_cases("CamVid-train", "vit"), street_cases("CamVid-train", "cnn"), strict=True)
    return [
        Example(_bytes(vit.image[0]), vit.labels.byte(), {"vit": vit.logits[0], "cnn": cnn.logits[0]})
        for vit, cnn in both
    ]


def _bytes(image: Tensor) -> Tensor:
    return image.mul(255).round().byte()
