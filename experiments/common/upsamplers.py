"""The refiner and its peers, each from logits (1,C,h,w) and a photo (1,3,H,W) to beliefs (1,C,H,W).

One channel is an object, whose belief is a matte. The guided filter comes with the ``benchmark`` extra.
CONTRIBUTING.md says how to install the other peers.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from torchsal._ops.resampling import enlarge
from torchsal.nn import HarmonicRefiner

type Upsampler = Callable[[Tensor, Tensor], Tensor]
_refiner = cache(HarmonicRefiner)


def beliefs(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.size(1) == 1 else logits.softmax(1)


def bilinear(logits: Tensor, image: Tensor) -> Tensor:
    return beliefs(enlarge(logits, *image.shape[-2:]))


def refiner(logits: Tensor, image: Tensor, **options: Any) -> Tensor:
    return beliefs(_refiner(**options)(logits, image))


def guided_filter(logits: Tensor, image: Tensor, radius: float, eps: float) -> Tensor:
    """``radius`` is a share of the long side."""
    pixels = max(round(radius * max(image.shape)), 1)
    guide = _pixels(image * 255)  # on a scale of 0 to 1, OpenCV takes most windows for singular
    smooth = cv2.ximgproc.createGuidedFilter(guide, pixels, eps * 255**2).filter
    return torch.from_numpy(np.stack([*map(smooth, bilinear(logits, image)[0].numpy())])).clamp(0, 1)[None]


def dense_crf(logits: Tensor, image: Tensor, reach: float, levels: float) -> Tensor:
    """Five steps. The bilateral kernel spans ``reach`` of the long side and so many grey ``levels``."""
    from pydensecrf import densecrf

    given = bilinear(logits, image)
    belief = (torch.cat([1 - given, given], 1) if logits.size(1) == 1 else given)[0].flatten(1)
    field = densecrf.DenseCRF2D(image.size(3), image.size(2), len(belief))
    field.setUnaryEnergy(-belief.clamp(min=1e-5).log().contiguous().numpy())
    field.addPairwiseGaussian(3, 3)
    field.addPairwiseBilateral(reach * max(image.shape), levels, _pixels(image.mul(255).round().byte()), 5)
    return torch.from_numpy(np.array(field.inference(5))[-logits.size(1) :]).reshape(given.shape)


def closed_form(logits: Tensor, image: Tensor, sure: float) -> Tensor:
    """Matting wherever the enlarged map lies between ``sure`` and 1 - ``sure``."""
    from pymatting import estimate_alpha_cf

    belief = bilinear(logits, image)
    trimap = torch.where(belief < sure, 0.0, torch.where(belief > 1 - sure, 1.0, 0.5))[0, 0].double()
    if trimap.min() > 0 or trimap.max() < 1:  # it needs examples of both classes
        return belief
    return torch.from_numpy(estimate_alpha_cf(_pixels(image.double()), trimap.numpy())).float()[None, None]


def _pixels(image: Tensor) -> np.ndarray:
    return image[0].permute(1, 2, 0).contiguous().numpy()


OPTIONAL_PACKAGES = {"DenseCRF": "pydensecrf", "closed-form matting": "pymatting"}
SETTINGS: dict[str, list[Upsampler]] = {
    "bilinear": [partial(bilinear)],
    "guided filter": [
        partial(guided_filter, radius=radius, eps=eps)
        for radius in (0.005, 0.01, 0.02)
        for eps in (1e-4, 1e-3)
    ],
    "DenseCRF": [
        partial(dense_crf, reach=reach, levels=levels) for reach in (0.015, 0.04) for levels in (5, 10)
    ],
    "closed-form matting": [partial(closed_form, sure=sure) for sure in (0.02, 0.1)],
    "`HarmonicRefiner`, `detail=False`": [partial(refiner, detail=False)],
    "`HarmonicRefiner`": [partial(refiner)],
}
