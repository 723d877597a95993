"""Pictures that may have an alpha channel: (...,3,H,W) RGB, or (...,4,H,W) RGBA that is not premultiplied."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

WHITE = (1.0, 1.0, 1.0)


def flatten(picture: Tensor, background: Sequence[float] | Tensor = WHITE) -> Tensor:
    """Give the RGB that shows when a picture lies on a background.

    Args:
        picture: RGBA (...,4,H,W) in [0,1]. RGB is returned as it is.
        background: a red, green and blue, each in [0,1], or an RGB picture (3,H,W) of the same size.

    >>> flatten(torch.tensor([1.0, 0, 0, 0.25]).view(4, 1, 1), (0, 0, 1)).flatten()
    tensor([0.2500, 0.0000, 0.7500])
    """
    if isinstance(background, Tensor) and background.ndim > 1:
        if background.shape != (3, *picture.shape[-2:]):
            raise ValueError(
                f"expected a background of shape {(3, *picture.shape[-2:])}, got {tuple(background.shape)}"
            )
    elif len(background) != 3 or not all(0 <= value <= 1 for value in background):
        raise ValueError(f"expected a background of red, green and blue from 0 to 1, got {background}")
    if picture.size(-3) == 3:
        return picture
    behind = torch.as_tensor(background, dtype=picture.dtype, device=picture.device)
    return (behind.view(3, 1, 1) if behind.ndim == 1 else behind).lerp(*picture.split([3, 1], -3))


def trim(picture: Tensor, margin: int | float = 0.05) -> Tensor:
    """Crop a cut-out to the part that holds all that is visible. An empty one stays whole.

    Args:
        picture: RGBA (4,H,W).
        margin: what to leave on every side, as far as the picture reaches. An int is pixels, and a float a
            share of the object's longer side.
    """
    if picture.ndim != 3 or len(picture) != 4:
        raise ValueError(f"expected a cut-out of shape (4,H,W), got {tuple(picture.shape)}")
    if not 0 <= margin < float("inf"):
        raise ValueError(f"expected a margin of at least 0, got {margin}")
    rows, columns = (picture[3].amax(dim).nonzero().flatten().tolist() for dim in (1, 0))
    if not rows:
        return picture
    if isinstance(margin, float):
        margin = round(margin * (max(rows[-1] - rows[0], columns[-1] - columns[0]) + 1))
    down, across = (slice(max(seen[0] - margin, 0), seen[-1] + margin + 1) for seen in (rows, columns))
    return picture[:, down, across]


def resample(picture: Tensor, operation: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply an operation that blends the pixels of (C,H,W), such that hidden colours do not bleed."""
    if len(picture) == 3:
        return operation(picture)
    colours, alpha = operation(torch.cat([picture[:3] * picture[3:], picture[3:]])).split([3, 1])
    return torch.cat([(colours / alpha.clamp(min=1e-6)).clamp_(0, 1), alpha])
