"""A face detector for the face prior of Jiang and Davis. It needs the ``faces`` extra."""

import inspect
import threading
from pathlib import Path
from typing import Any

import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor, nn

from torchsal._ops.checks import check_images
from torchsal.apps.scaling import resize_picture
from torchsal.extras import missing_extra

CASCADE = "haarcascade_frontalface_alt2.xml"
SEARCH_SIDE = 640  # larger photos are shrunk to this, so the smallest face found is 1/27 of the long side
MIN_FACE = 24
MIN_NEIGHBOURS = 5

_per_thread = threading.local()  # a cascade keeps the image that it is working on


def detect_faces(images: Tensor, margin: float = 0.0) -> Tensor:
    """Give maps (B,1,H,W) that are 1 inside the box of each upright frontal face, and 0 elsewhere.

    Args:
        images: RGB images (B,3,H,W) in [0,1].
        margin: the share of its size by which each box grows on every side; 0.4 takes in the whole head.
    """
    check_images(images)
    faces = torch.zeros_like(images[:, :1])
    height, width = images.shape[-2:]
    shrink = min(1, SEARCH_SIDE / max(height, width))
    size = max(1, round(height * shrink)), max(1, round(width * shrink))
    for image, face_map in zip(images.detach(), faces, strict=True):
        grey = rgb_to_grayscale(resize_picture(image, *size))[0].float().clamp(0, 1).mul(255).round().byte()
        boxes = face_cascade().detectMultiScale(
            grey.cpu().numpy(), minNeighbors=MIN_NEIGHBOURS, minSize=(MIN_FACE, MIN_FACE)
        )
        for box in boxes:
            left, top, across, down = (round(value / shrink) for value in box)
            more = round(margin * across)
            face_map[
                :, max(top - more, 0) : top + down + more, max(left - more, 0) : left + across + more
            ] = 1
    return faces


class WithFaces(nn.Module):
    """A detector that is given the faces found in its images.

    Args:
        model: a detector that takes a map of ``faces``, such as ``submodular``.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        if not has_face_prior(model):
            raise ValueError(f"{type(model).__name__} has no face prior; the submodular model has one")
        face_cascade()
        self.model = model
        self.map_kind = getattr(model, "map_kind", "coarse")

    def forward(self, images: Tensor) -> Tensor:
        """Give maps (B,1,H,W) in [0,1].

        Args:
            images: RGB images (B,3,H,W) in [0,1].
        """
        return self.model(images, faces=detect_faces(images))


def has_face_prior(model: nn.Module) -> bool:
    """Whether the model takes a map of ``faces``."""
    return "faces" in inspect.signature(model.forward).parameters


def face_cascade() -> Any:
    """This thread's detector. Call it early to learn of a missing extra before any work."""
    try:
        import cv2
        from cv2.data import haarcascades
    except ImportError:
        raise ImportError(missing_extra("face detection", "OpenCV", "faces")) from None
    if not hasattr(_per_thread, "cascade"):
        _per_thread.cascade = cv2.CascadeClassifier(str(Path(haarcascades) / CASCADE))
    return _per_thread.cascade
