import sys

import pytest
import torch
from skimage import data
from torch import nn

from torchsal.apps import WithFaces, detect_faces


class FacePrior(nn.Module):
    def forward(self, images, faces=None):
        return faces


def astronaut():
    return torch.from_numpy(data.astronaut()[:256, 96:352]).permute(2, 0, 1) / 255


@pytest.mark.parametrize("zoom", [1, 4])
def test_the_face_is_found_and_nothing_else(zoom):
    pytest.importorskip("cv2")
    images = torch.stack([astronaut(), torch.zeros(3, 256, 256)])
    faces = WithFaces(FacePrior())(nn.functional.interpolate(images, scale_factor=zoom))
    assert faces.shape == (2, 1, 256 * zoom, 256 * zoom)
    face, nothing = faces[:, 0, ::zoom, ::zoom]
    assert face[95:150, 100:155].all()
    assert face.sum() == face[50:185, 65:195].sum()
    assert not nothing.any()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ImportError, match=r"pip install .\.\[faces\]"):
        detect_faces(torch.zeros(1, 3, 8, 8))


def test_a_model_without_a_face_prior_is_refused():
    with pytest.raises(ValueError, match="Identity has no face prior"):
        WithFaces(nn.Identity())
