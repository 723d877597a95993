"""A student that differs from its teacher in one constant must find the teacher's value from maps alone."""

import pytest
import skimage.data
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import TensorDataset
from torchvision.transforms import v2

from torchsal import create_model, load_model
from torchsal.lightning import SaliencyLoss, SaliencyModule, fit
from torchsal.nn import paper_parameters

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def crops(count):
    """Random 64x64 views of four photos."""
    torch.manual_seed(0)
    names = ("astronaut", "coffee", "chelsea", "rocket")
    photos = [torch.from_numpy(getattr(skimage.data, name)()).permute(2, 0, 1) for name in names]
    crop = v2.RandomResizedCrop(64, scale=(0.15, 1))
    return torch.stack([crop(photos[index % 4]) for index in range(count)]) / 255


def learn(folder, images, name, parameter, planted, epochs, lr, **options):
    with torch.no_grad():
        maps = create_model(name, **options, **{parameter: planted})(images)
    data = LightningDataModule.from_datasets(TensorDataset(images, maps), batch_size=8)
    student = SaliencyModule(create_model(name, **options), [parameter], SaliencyLoss(iou=0, margin=1e-4), lr)
    quiet = {"limit_val_batches": 0, "enable_progress_bar": False}
    learnt = paper_parameters(load_model(fit(student, data, folder, max_epochs=epochs, **quiet)))
    return next(value for key, value in learnt.items() if key.endswith(parameter))


def test_omega_e_is_recovered_up_to_scale(tmp_path):
    planted = [3.0, 1.0, 2.0, 0.5]
    options = {"size": 32, "grid": 8, "queries": 24, "bandwidths": [0.04, 0.07, 0.1, 0.14]}
    found = learn(tmp_path, crops(64), "hypergraph", "omega_e", planted, 15, 0.1, **options)
    assert (found * sum(planted) / found.sum()).tolist() == pytest.approx(planted, abs=0.1)


def test_theta_is_recovered(tmp_path):
    planted = 2.5 * create_model("submodular").profits.theta().item()
    # One photo's loss jumps whenever another site is chosen, so the trend needs many photos.
    found = learn(tmp_path, crops(128), "submodular", "theta", planted, 5, 0.1, size=40, grid=10)
    assert found.item() == pytest.approx(planted, rel=0.15)
