"""What the training of ``deep`` and of ``deep-fast`` share."""

import torch
from torch import nn

import torchsal
from torchsal.models.deep.deep import Deep
from torchsal.models.registry import SHIPPED
from torchsal.nn import Positive

GAIN = 1.4  # the refiner doubts a good head more than it need


def head_of(model: Deep, **helpers: nn.Module) -> nn.ModuleDict:
    """The parts that learn, with any that only training uses."""
    head = nn.ModuleDict({"context": model.context, "detail": model.detail, **helpers})
    return head.to(memory_format=torch.channels_last)


def ship(name: str, head: nn.ModuleDict, dropout: float) -> None:
    """Write the head into the package. The dropout is for those who fine-tune it, often on few photos."""
    shipped = torchsal.create_model(name, weights="untrained", refine=True, dropout=dropout)
    for key in ("context", "detail"):
        shipped.get_submodule(key).half().load_state_dict(head[key].state_dict())
    shipped.refiner.gain = Positive(GAIN)
    torchsal.save_weights(shipped, SHIPPED / f"{name}.pt")
