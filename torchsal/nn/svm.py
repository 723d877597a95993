"""The LS-SVM layer."""

from typing import Literal

from torch import Tensor, nn

from torchsal._ops.padding import without_padding
from torchsal.functional.li.svm import check_samples, in_solver_dtype, ls_svm_decisions
from torchsal.nn.constrained import Positive


class LSSVM(nn.Module):
    r"""Fit a weighted least-squares SVM to each set of samples, and score them with it (Li eq. 1-2).

    The decision $f(x) = w \cdot x + b$ minimises

    $$\frac{1}{2} \|w\|^2 + \frac{C}{2} \sum_l \nu_l \left(y_l - w \cdot x_l - b\right)^2$$

    A sample of weight 0 is scored without being fitted. Practical up to a few thousand samples. Features so
    large that float64 would lose the answer, from about 1e5 at ``c=1``, give NaN.

    Args:
        c: the learnable C; a larger one fits the labels more closely.
        kernel: how samples are compared: ``"linear"`` or ``"rbf"``.
        gamma: the learnable bandwidth of the RBF kernel.

    >>> import torch
    >>> LSSVM(c=2.0)(torch.tensor([[1.0], [-1.0]]), torch.tensor([1.0, -1.0]), torch.ones(2)).detach()
    tensor([ 0.8000, -0.8000])
    """

    def __init__(
        self, c: float = 1.0, kernel: Literal["linear", "rbf"] = "linear", gamma: float = 1.0
    ) -> None:
        super().__init__()
        if kernel not in ("linear", "rbf"):
            raise ValueError(f"expected kernel to be 'linear' or 'rbf', got {kernel!r}")
        self.c = Positive(c)
        self.gamma = Positive(gamma) if kernel == "rbf" else None
        self.bounded = kernel == "rbf"  # whether float32 can hold the kernel

    def forward(
        self, features: Tensor, labels: Tensor, weights: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        """Give each sample's decision (...,N), near +1 or -1 where it is like that class.

        Args:
            features: the samples x, (...,N,D).
            labels: their classes y as +1 and -1, (...,N).
            weights: how much each sample counts, nu >= 0, (...,N). One of weight 0 is not fitted.
            valid: bool (...,N), false for samples that only fill the batch. They have no effect.
        """
        check_samples(features, labels, weights)
        points = without_padding(in_solver_dtype(features, self.bounded), valid)
        costs = self.c().to(points.dtype) * (weights if valid is None else weights * valid).to(points.dtype)
        bandwidth = self.gamma() if self.gamma is not None else None
        decisions = ls_svm_decisions(points, labels.to(points.dtype), costs, bandwidth).to(features.dtype)
        return decisions if valid is None else decisions * valid
