"""``torch.export`` programs, the ``.pt2`` format."""

from io import BytesIO

import torch
from torch import nn

from torchsal.exporting.check import EXAMPLE_SHAPE, scenes


def to_program(model: nn.Module) -> bytes:
    buffer, free = BytesIO(), dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, (scenes(model, *EXAMPLE_SHAPE),), dynamic_shapes=(free,))
    torch.export.save(program, buffer)
    return buffer.getvalue()


def read_program(content: bytes) -> nn.Module:
    return torch.export.load(BytesIO(content)).module()
