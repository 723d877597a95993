"""What a saliency map is for: masks, overlays, cut-outs, crops and retargeting, on tensors and on files."""

from torchsal.apps.backgrounds import blurred_background
from torchsal.apps.batch import process_files
from torchsal.apps.cropping import best_window, crop
from torchsal.apps.faces import WithFaces, detect_faces
from torchsal.apps.retargeting import retarget
from torchsal.apps.segmentation import adaptive_mask, cutout, matte, object_mask, overlay
from torchsal.apps.selection.selector import Selector, WithMarks
from torchsal.apps.transparency import flatten, trim

__all__ = [
    "Selector",
    "WithFaces",
    "WithMarks",
    "adaptive_mask",
    "best_window",
    "blurred_background",
    "crop",
    "cutout",
    "detect_faces",
    "flatten",
    "matte",
    "object_mask",
    "overlay",
    "process_files",
    "retarget",
    "trim",
]
