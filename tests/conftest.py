import gc
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

gc.set_threshold(100_000)  # tracing for an export makes millions of objects, and each collection is slow


@pytest.fixture(scope="session")
def data_folder():
    """The folder that holds the public data sets."""
    if not os.environ.get("TORCHSAL_DATA"):
        pytest.skip("TORCHSAL_DATA is not set")
    return Path(os.environ["TORCHSAL_DATA"])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def photos():
    """Three public-domain photos, (3,3,120,160)."""
    originals = [data.chelsea(), data.astronaut(), data.coffee()]
    small = [np.array(Image.fromarray(photo).resize((160, 120))) for photo in originals]
    return torch.from_numpy(np.stack(small)).permute(0, 3, 1, 2).contiguous() / 255
