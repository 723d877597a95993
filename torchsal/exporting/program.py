"""``torch.export`` programs, the ``.pt2`` format."""

from io import BytesIO

import torch
from torch import nn

from torchsal.exporting.check import Example


def record(model: nn.Module, example: Example) -> torch.export.ExportedProgram:
    config = torch.fx.config
    before, config.do_not_emit_stack_traces = config.do_not_emit_stack_traces, True  # they name local folders
    try:
        return torch.export.export(model, example.inputs, dynamic_shapes=example.free)
    finally:
        config.do_not_emit_stack_traces = before


def to_program(model: nn.Module, example: Example) -> bytes:
    program = record(model, example)
    program.example_inputs = (tuple(map(torch.zeros_like, example.inputs)), {})  # the file holds these too
    torch.export.save(program, buffer := BytesIO())
    return buffer.getvalue()


def read_program(content: bytes) -> nn.Module:
    return torch.export.load(BytesIO(content)).module()
