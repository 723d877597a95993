import pytest
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, TensorDataset

from tests.toys import Toy, make_data
from torchsal import create_model, read_image
from torchsal.lightning import SaliencyDataModule, SaliencyLoss, SaliencyModule, fit
from torchsal.metrics import KEYS, saliency_scores
from torchsal.models.registry import MODELS, Registered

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


class Returns(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.mix, self.shape = torch.nn.Conv2d(3, 1, 1), shape

    def forward(self, images):
        return self.shape(self.mix(images) + 10 * images[:, :1] - 5)


@pytest.mark.parametrize("validated", [False, True])
@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (lambda logits: logits, "logits=True"),
        (lambda logits: logits.sigmoid().expand(-1, 21, -1, -1), "21 channels"),
        (lambda logits: (logits.sigmoid(),) * 2, "got a tuple"),
        (lambda logits: {"out": logits.sigmoid()}, "got a dict"),
        (lambda logits: logits.sigmoid()[:, 0], r"got shape \(\d, \d+, \d+\)"),
        (lambda logits: logits * torch.nan, "nan"),
    ],
)
@pytest.mark.filterwarnings("ignore:skipped step")
def test_what_is_no_map_stops_the_run_before_anything_is_saved(shape, cause, validated, tmp_path):
    folder = make_data(tmp_path / "data", 2)
    data = SaliencyDataModule(folder, folder if validated else None, size=(16, 16))
    with pytest.raises(ValueError, match=cause):
        fit(SaliencyModule(Returns(shape)), data, tmp_path / "run", enable_progress_bar=False)
    assert not list(tmp_path.glob("run/*.*pt"))


@pytest.mark.parametrize(
    "shape",
    [lambda x: (x, x[..., ::2, ::2]), lambda x: {"aux": -x, "out": x}, lambda x: torch.cat([x, -x], 1)],
)
def test_logits_and_auxiliary_outputs_on_request(shape):
    model, images = Returns(shape), torch.rand(2, 3, 8, 8)
    module, before = SaliencyModule(model, logits=True, auxiliary=True), model.mix.bias.item()
    train(module, images, torch.ones(2, 1, 8, 8), 2)
    assert model.mix.bias.item() != before
    for batches in (DataLoader(images, 2), DataLoader(TensorDataset(images, images), 2)):
        (maps,) = Trainer(**QUIET).predict(module, batches)
        torch.testing.assert_close(maps, (model.mix(images) + 10 * images[:, :1] - 5).sigmoid())


def test_several_validation_loaders_with_float_masks_and_ignored_pixels():
    model, images = Toy().eval(), torch.rand(3, 3, 8, 8)
    soft, ignore = torch.rand(3, 1, 8, 8), torch.rand(3, 1, 8, 8) < 0.3
    loaders = [DataLoader(TensorDataset(images, *labels), 2) for labels in ([soft], [1 - soft, ignore])]
    first = saliency_scores(model(images), soft > 0.5)["mae"].item()
    second = saliency_scores(model(images), soft < 0.5, ignore=ignore)["mae"].item()
    module, trainer = SaliencyModule(model), Trainer(**QUIET)
    for _ in range(2):
        trainer.validate(module, loaders, verbose=False)
        names = ["mae/dataloader_idx_0", "mae/dataloader_idx_1", "mae", "images"]
        logged = [trainer.callback_metrics[f"val/{name}"].item() for name in names]
        assert logged == pytest.approx([first, second, (first + second) / 2, 6])


def test_hparams_rebuild_the_module_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "toy", Registered(Toy))
    folder = make_data(tmp_path / "data", 2)
    data = SaliencyDataModule(folder, size=(8, 8), predict=folder / "images")
    module = SaliencyModule(create_model("toy"), ["theta"], SaliencyLoss(iou=2), lr=0.2)
    fit(module, data, tmp_path / "run", max_epochs=1, enable_progress_bar=False)
    loaded = SaliencyModule.load_from_checkpoint(tmp_path / "run" / "last.ckpt", weights_only=True)
    assert (loaded.hparams.lr, loaded.loss, loaded.hparams) == (0.2, module.loss, module.hparams)
    expected = [module.eval()(read_image(path)[None]) for path in sorted(folder.glob("images/*"))]
    torch.testing.assert_close(Trainer(**QUIET).predict(loaded, data), expected)
