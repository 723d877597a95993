"""Many classes as a few groups, so that drawing their outlines costs the same for any number of them."""

import torch
from torch import Tensor

from torchsal._ops.linalg import matmul
from torchsal._ops.resampling import enlarge


def colour_classes(logits: Tensor, groups: int = 4, ranked: int = 32) -> Tensor:
    """Give each class of (B,C,h,w) one of ``groups`` colours, (B,C), so that neighbours mostly differ.

    As a map is coloured: from the largest class down, each takes the colour that it touches least. Those
    after the first ``ranked`` choose together.
    """
    batch, classes = logits.size(0), logits.size(1)
    if classes <= groups:
        return torch.arange(classes, device=logits.device).expand(batch, classes)
    beliefs = enlarge(logits.detach(), 49, 49).softmax(1).clamp(min=1e-12)
    here = beliefs[..., :-1, :-1].flatten(2)
    contacts = matmul(here, (beliefs[..., 1:, :-1] + beliefs[..., :-1, 1:]).flatten(2).mT)
    contacts = (contacts + contacts.mT) * (1 - torch.eye(classes, device=logits.device))
    order = here.sum(-1).topk(min(ranked, classes))[1]
    clashes = contacts.new_zeros(batch, classes, groups)
    palette = torch.arange(groups, device=logits.device)
    chosen = []
    for rank in range(order.size(1)):
        index = order[:, rank].view(-1, 1, 1)
        colour = clashes.gather(1, index.expand(-1, 1, groups)).argmin(-1, keepdim=True)
        clashes = clashes + contacts.gather(2, index.expand(-1, classes, 1)) * (colour == palette)
        chosen.append(colour.flatten(1))
    return clashes.argmin(-1).scatter(1, order, torch.cat(chosen, 1))


def group_margins(logits: Tensor, colours: Tensor, groups: int) -> Tensor:
    """By how much each group's best class leads those of the other groups, (B,groups,h,w).

    Adding a number to all the logits of a pixel, as ``log_softmax`` does, changes nothing.
    """
    index = colours.view(colours.size(0), -1, 1, 1).expand_as(logits)
    lowest = torch.full_like(logits[:, :groups], -1e9)
    with torch.no_grad():  # the backward pass of a gather is far cheaper than that of a maximum
        best = lowest.scatter_reduce(1, index, logits, "amax")
        numbers = torch.arange(logits.size(1), device=logits.device, dtype=logits.dtype).view(-1, 1, 1)
        leaders = lowest.scatter_reduce(1, index, (logits == best.gather(1, index)) * numbers, "amax")
    best = torch.where(leaders < 0, lowest, logits.gather(1, leaders.clamp(min=0).long()))
    rivals = torch.stack([best.roll(shift, 1) for shift in range(1, groups)]).amax(0)
    return best - rivals
