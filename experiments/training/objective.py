"""The loss of the shipped networks."""

from torch import Tensor
from torch.nn import functional as F

from experiments.training.views import Views
from torchsal.lightning.losses import SaliencyLoss


def mask_loss(logits: Tensor, guess: Tensor, masks: Tensor) -> Tensor:
    """``SaliencyLoss`` at the size of the logits, plus the cross-entropy of a coarser first guess."""
    fine, coarse = (F.adaptive_avg_pool2d(masks, each.shape[2:]) for each in (logits, guess))
    return SaliencyLoss()(logits, fine, logits=True) + SaliencyLoss(0.3, 0)(guess, coarse, logits=True)


def hole_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """The cross-entropy of each object's inside, which unlike its rim can be stressed without swelling it."""
    fine = F.adaptive_avg_pool2d(masks, logits.shape[2:])
    inside = (F.avg_pool2d(fine, 5, 1, 2, count_include_pad=False) > 0.98).float()
    return ((F.softplus(-logits) * inside).mean((1, 2, 3)) / (inside.mean((1, 2, 3)) + 0.05)).mean()


def agreement_loss(logits: Tensor, earlier: Tensor) -> Tensor:
    """How far the logits have strayed from earlier ones, above all where those were in doubt."""
    return ((logits / 4).tanh() - (earlier / 4).tanh()).square().mean() * 4


def teacher_loss(learned: Tensor, views: Views) -> Tensor:
    """The squared distance from the teacher's features, where there are any."""
    return ((learned.float() - views.features).square().mean(1, keepdim=True) * views.known).mean()
