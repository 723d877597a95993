import pytest
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, TensorDataset

from tests.toys import Toy, make_data
from torchsal.lightning import SaliencyDataModule, SaliencyModule, fit
from torchsal.metrics import KEYS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}


def train(module, images, masks, steps):
    trainer = Trainer(
        max_steps=steps, max_epochs=-1, enable_model_summary=False, limit_val_batches=0, **QUIET
    )
    trainer.fit(module, DataLoader(TensorDataset(images, masks), len(images)))


def test_any_module_trains_and_is_scored(tmp_path):
    torch.manual_seed(0)
    folder = str(make_data(tmp_path / "data"))
    data = SaliencyDataModule(folder, folder, folder, size=(16, 16), batch_size=2)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1), torch.nn.Sigmoid())
    module = SaliencyModule(model, lr=0.3)
    weights = fit(module, data, tmp_path / "run", max_epochs=6, enable_progress_bar=False)
    model.load_state_dict(torch.load(weights, weights_only=True))
    (scores,) = Trainer(**QUIET).test(module, data, verbose=False)
    assert set(scores) == {f"test/{key}" for key in ("images", *KEYS)}
    assert scores["test/max_f"] > 0.85


def test_training_maps_take_the_place_of_forward():
    class Auxiliary(Toy):
        def training_maps(self, images):
            return torch.cat([self(images), self(images) / (1 + self.unused())], 1)

    model = Auxiliary()
    train(SaliencyModule(model, ["unused"]), torch.rand(2, 3, 4, 4), torch.ones(2, 1, 4, 4), 2)
    assert model.unused() < 1


def test_what_the_model_froze_stays_frozen():
    model = torch.nn.ModuleDict({"backbone": Toy().requires_grad_(False), "head": Toy()})
    SaliencyModule(model, ["mix.weight", "theta"])
    trained = [name for name, parameter in model.named_parameters() if parameter.requires_grad]
    assert trained == ["head.mix.weight", "head.theta.raw"]


def test_a_step_with_a_non_finite_gradient_is_skipped():
    model = Toy()
    with pytest.warns(UserWarning, match="skipped step 0"):
        train(SaliencyModule(model), torch.full((2, 3, 4, 4), torch.nan), torch.ones(2, 1, 4, 4), 1)
    torch.testing.assert_close(list(model.parameters()), list(Toy().parameters()))
