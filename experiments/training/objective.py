"""The loss of the shipped networks."""

from torch import Tensor
from torch.nn import functional as F

from torchsal.lightning.losses import SaliencyLoss


def mask_loss(logits: Tensor, guess: Tensor, masks: Tensor) -> Tensor:
    """``SaliencyLoss`` at the size of the logits, plus the cross-entropy of a coarser first guess."""
    fine, coarse = (F.adaptive_avg_pool2d(masks, each.shape[2:]) for each in (logits, guess))
    return SaliencyLoss()(logits, fine, logits=True) + SaliencyLoss(0.3, 0)(guess, coarse, logits=True)
