"""Li's centre-surround LS-SVM on image patches (section 2)."""

import torch
from torch import Tensor
from torch.nn.functional import pad, unfold

from torchsal._ops.linalg import matmul
from torchsal._ops.relaxation import step
from torchsal.functional.li.svm import solve_ls_svm


def patches(images: Tensor, stride: int, margin: int = 0) -> Tensor:
    """The 8x8 patches (B,rows,columns,64*C) centred on each ``stride`` x ``stride`` block of (B,C,H,W).

    ``margin`` adds rings of patches beyond the image, whose border pixels repeat.
    """
    overhang = margin * stride + (8 - stride) // 2
    padded = pad(images, [overhang, overhang, overhang, overhang], mode="replicate")
    return unfold(padded, 8, stride=stride).mT.unflatten(1, [images.size(-2) // stride + 2 * margin, -1])


def centre_surround_saliency(
    images: Tensor, c: Tensor, stride: int, reach: int, temperature: float
) -> Tensor:
    r"""Score each 8x8 patch by how well an LS-SVM tells it from the patches around it (Li eq. 3).

    With $f$ fitted to +1 at the centre $x_1$ and to -1 at the other patches, the score is

    $$\mathrm{SSa}(x_1) = \frac{1}{N - 1} \sum_{l=2}^N \frac{1 - \operatorname{sgn} f(x_l)}{2}$$

    The centre has weight 0.5 and each surround patch 0.01. All pairs of patches are compared once, so this
    suits images up to about 100 x 100.

    Args:
        images: the pixels (B,C,H,W) that the patches are cut from.
        c: the scalar C of eq. 1; a larger one fits the labels more closely.
        stride: the distance in pixels between patches; even, and at most 8.
        reach: the surround is the patches up to so many strides away; at most 3.
        temperature: the width of the relaxed sign in eq. 3; 0 is exact.

    Returns:
        (B,1,H/stride,W/stride), 0 in a flat area.
    """
    centre_nu, surround_nu = 0.5, 0.01
    side = 2 * reach + 1
    surround = side * side - 1
    # From 50 negatives on, a flat area would score 1.
    if stride not in [2, 4, 6, 8] or reach not in [1, 2, 3]:
        raise ValueError(f"expected a stride of 2, 4, 6 or 8 and a reach of 1 to 3, got {stride} and {reach}")
    lattice = patches(images - images.detach().mean([-2, -1], keepdim=True), stride, reach)
    rows, columns = lattice.size(1), lattice.size(2)
    # Neighbouring windows share nearly all their Gram entries, so each is picked from one product.
    gram = matmul(lattice.flatten(1, 2), lattice.flatten(1, 2).mT).flatten(1)
    members = torch.arange(rows * columns, device=images.device).view(rows, columns)
    members = members.unfold(0, side, 1).unfold(1, side, 1).flatten(2)
    pairs = members.unsqueeze(-1) * (rows * columns) + members.unsqueeze(-2)
    kernels = gram.gather(1, pairs.view(1, -1).expand(gram.size(0), -1)).unflatten(1, pairs.shape)

    is_centre = (torch.arange(side * side, device=images.device) == surround // 2).to(images.dtype)
    labels = 2 * is_centre - 1
    costs = c.to(images.dtype) * (centre_nu * is_centre + surround_nu * (1 - is_centre))
    decisions = labels - solve_ls_svm(kernels, labels.unsqueeze(-1), costs)[0].squeeze(-1) / costs
    correct = (step(-decisions, temperature) * (1 - is_centre)).sum(-1) / surround
    # A flat area lies close to the hyperplane, where the relaxed sign is far from 0.
    flat = step(
        images.new_full([], (surround_nu * surround - centre_nu) / (surround_nu * surround + centre_nu)),
        temperature,
    )
    return ((correct - flat) / (1 - flat)).unsqueeze(1)
