"""The LS-SVM layer."""

from typing import Literal

from torch import Tensor, nn

from torchsal._ops.checks import check_float, check_size
from torchsal._ops.padding import without_padding
from torchsal.functional.li.svm import check_samples, in_solver_dtype, linear_decisions, rbf_decisions
from torchsal.nn.constrained import Positive


class LSSVM(nn.Module):
    r"""Fit a weighted least-squares SVM to each set of samples, and score them with it (Li eq. 1-2).

    The decision $f(x) = w \cdot x + b$ minimises

    $$\frac{1}{2} \|w\|^2 + \frac{C}{2} \sum_l \nu_l \left(y_l - w \cdot x_l - b\right)^2$$

    With K columns of labels, one for each class, it fits K decisions for about the cost of one. A linear
    kernel is solved among the features or among the samples, whichever are fewer, so only memory limits the
    samples. An RBF kernel takes up to 8192. Features so large that float64 would lose the answer give NaN.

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
        self,
        features: Tensor,
        labels: Tensor,
        weights: Tensor,
        valid: Tensor | None = None,
        queries: Tensor | None = None,
    ) -> Tensor:
        """Give the decisions, in the layout of ``labels``, for each query or else for each sample.

        Args:
            features: the samples x, (...,N,D).
            labels: their classes y as +1 and -1, (...,N); or (...,N,K), with +1 in a sample's own class.
            weights: how much each sample counts, nu >= 0, (...,N). One of weight 0 is not fitted.
            valid: bool (...,N), false for samples that only fill the batch. They have no effect.
            queries: other points to score, (...,M,D). A batch of them may share one set of samples.
        """
        has_classes = labels.dim() > max(features.dim() - 1, weights.dim())
        if labels.dim() > 1 and features.dim() > 1 and not has_classes:  # they may be shared by a batch
            has_classes = labels.size(-1) != features.size(-2) and labels.size(-2) == features.size(-2)
        labels = labels if has_classes else labels.unsqueeze(-1)
        check_samples(features, labels, weights)
        points = without_padding(in_solver_dtype(features, self.bounded), valid)
        labels = without_padding(labels.to(points.dtype), valid)
        costs = self.c().to(points.dtype) * without_padding(weights.unsqueeze(-1), valid).squeeze(-1).to(
            points.dtype
        )
        if queries is not None:
            check_float(queries, "queries", "(...,M,D)", 2)
            check_size(queries, "queries", "(...,M,D)", -1, features.size(-1))
        if self.gamma is not None:
            decisions = rbf_decisions(points, labels, costs, queries, self.gamma())
        else:
            decisions = linear_decisions(points, labels, costs, queries)
        decisions = without_padding(decisions, valid if queries is None else None).to(features.dtype)
        return decisions if has_classes else decisions.squeeze(-1)
