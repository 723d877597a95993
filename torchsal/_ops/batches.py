"""Large batches on a CPU."""

import torch
from torch import Tensor


def split_on_cpu(batch: Tensor, count: int = 4) -> list[Tensor]:
    """The batch in parts of ``count``; or whole, on an accelerator and in a compiled or exported graph.

    A large batch's temporaries outgrow the CPU allocator's pool, and each operation then waits for new pages.
    """
    if torch.compiler.is_compiling() or not batch.is_cpu or batch.size(0) <= count:
        return [batch]
    return list(batch.split(count))


def join(parts: list[Tensor]) -> Tensor:
    """The results of ``split_on_cpu``'s parts as one batch, without copying a lone one."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)
