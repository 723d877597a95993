"""Files that version 0.1.0 wrote, in weight format 1, open and give the maps that they gave then.

Nothing in stored/ may be made again or edited: a later version has to read it as it is.
"""

import shutil
from pathlib import Path

import pytest
import torch
from torch.nn.functional import avg_pool2d

import torchsal
from tests import toys
from tests.pictures import difference
from torchsal.cli import main
from torchsal.nn import HarmonicRefiner

STORED = Path(__file__).parent / "stored"
WEIGHT_FILES = sorted(path.stem for path in STORED.glob("*.pt") if path.stem != "refiner")


def reddish(refiner):
    """A model whose coarse logits say how red the photo is."""
    return lambda images: refiner(avg_pool2d(images[:, :1] - images[:, 2:], 10) * 20 - 5, images).sigmoid()


@pytest.mark.parametrize("name", WEIGHT_FILES)
def test_a_weight_file(name):
    assert difference(torchsal.load_model(STORED / f"{name}.pt"), STORED / f"{name}.png") < 0.005


def test_a_refiners_state_dict():
    refiner = HarmonicRefiner()
    refiner.load_state_dict(torch.load(STORED / "refiner.pt"), strict=True)
    assert difference(reddish(refiner), STORED / "refiner.png") < 0.005


def test_a_checkpoint():
    assert difference(torchsal.load_model(STORED / "last.ckpt"), STORED / "last.png") < 0.005


def test_a_run_resumes_from_its_config_and_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.make_data(tmp_path / "data", count=4)
    (tmp_path / "run").mkdir()
    shutil.copy(STORED / "last.ckpt", "run")
    assert (
        main(["fit", "--config", str(STORED / "config.yaml"), "--resume", "--trainer.max_epochs", "2"]) == 0
    )
    before, after = (torch.load(folder / "last.ckpt") for folder in (STORED, tmp_path / "run"))
    assert (before["global_step"], after["global_step"]) == (2, 4)
    changed = [
        key for key, value in before["state_dict"].items() if not value.equal(after["state_dict"][key])
    ]
    assert changed == ["model.hypergraph.saliency.omega_e.raw"]
