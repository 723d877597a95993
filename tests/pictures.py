"""Four public-domain photos, and a model's maps of them as one small picture that can be stored."""

from functools import cache

import numpy as np
import torch
from PIL import Image
from skimage import data
from torch.nn.functional import avg_pool2d

import torchsal


@cache
def four_photos():
    """(4,3,150,200)"""
    originals = [data.chelsea(), data.astronaut(), data.coffee(), data.rocket()]
    small = [np.array(Image.fromarray(photo).resize((200, 150))) for photo in originals]
    return torch.from_numpy(np.stack(small)).permute(0, 3, 1, 2).contiguous() / 255


@torch.no_grad()
def strip_of_maps(model):
    """The maps at half size, side by side: (1,75,400)."""
    return torch.cat(list(avg_pool2d(model(four_photos()), 2)), -1)


def difference(model, path):
    """The mean difference from a stored strip, on the photo where it is largest."""
    gaps = (strip_of_maps(model) - torchsal.read_map(path)).abs()
    return max(gap.mean().item() for gap in gaps.chunk(4, -1))
