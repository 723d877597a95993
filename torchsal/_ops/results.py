"""Named tuples that an exported program may return."""

from dataclasses import dataclass

import torch


def exportable[Result: type](result: Result) -> Result:
    """Let ``torch.export.save`` store a named tuple, as a dataclass: only those can be registered with it."""
    dataclass(result, init=False, repr=False, eq=False)
    torch.export.register_dataclass(result, serialized_type_name=f"torchsal.{result.__name__}")
    return result
