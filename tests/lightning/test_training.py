import pytest
import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.callbacks import LambdaCallback
from torch.utils.data import TensorDataset

from tests.toys import Toy, make_data
from torchsal.lightning import SaliencyDataModule, SaliencyModule, evaluate, fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def train(data, out, **options):
    return fit(
        SaliencyModule(Toy(), lr=0.1), data, out, **{"max_epochs": 1, "enable_progress_bar": False} | options
    )


def test_a_folder_in_use_is_refused_at_once(tmp_path):
    folder, out, refused = make_data(tmp_path / "data", 2), tmp_path / "run", []
    data = SaliencyDataModule(folder, size=(8, 8))

    def start_others(*_):
        for other in (lambda: train(data, out, resume=True), lambda: evaluate({"toy": Toy()}, folder, out)):
            with pytest.raises(FileExistsError, match="in use by another run") as raised:
                other()
            refused.append(raised)

    assert train(data, out, callbacks=LambdaCallback(on_train_start=start_others)).exists()
    assert len(refused) == 2


def test_another_validation_set_is_noticed_without_knowing_its_files(tmp_path):
    images = torch.rand(4, 3, 8, 8)
    reddish = images[:, :1] > 0.5

    def data(masks):
        return LightningDataModule.from_datasets(TensorDataset(images, reddish), TensorDataset(images, masks))

    train(data(reddish), tmp_path)
    with pytest.raises(ValueError, match="another validation set"):
        train(data(images[:, :1] < 0.1), tmp_path, resume=True, max_epochs=2)
    train(data(reddish), tmp_path, resume=True, max_epochs=2)
    assert torch.load(tmp_path / "last.ckpt")["global_step"] == 8


def test_a_held_out_part_is_never_trained_on_and_is_the_same_for_any_seed(tmp_path):
    folder = make_data(tmp_path, 10)
    first, second = (SaliencyDataModule(folder, holdout=0.3).pairs for _ in range(2))
    assert first == second and len(first["val"]) == 3
    assert sorted(pair.name for pair in first["train"] + first["val"]) == list("0123456789")


def test_sets_with_and_without_ignored_pixels_train_together(tmp_path):
    sets = [make_data(tmp_path / "whole", 2), f"{make_data(tmp_path / 'strokes', 3)},ignore=0"]
    ((_, masks, ignored),) = SaliencyDataModule(sets, size=(8, 8)).train_dataloader()
    assert len(masks) == 5 and ignored.flatten(1).any(1).sum() == 3
