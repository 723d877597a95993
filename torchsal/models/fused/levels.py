"""Making a dark or washed-out photo look like a well-lit one."""

from torch import Tensor


def levelled(images: Tensor) -> Tensor:
    """Stretch each image (B,3,H,W) to the range of a usual photo, by a factor of at most 9."""
    low, high = images.amin([1, 2, 3], keepdim=True), images.amax([1, 2, 3], keepdim=True)
    return 0.5 + (images - (low + high) / 2) * (0.95 / (high - low).clamp(min=0.105))
