"""Files that each release wrote open and give the maps that they gave then.

Nothing in stored/ may be made again or edited: a later version has to read it as it is. 0.1.0 wrote weight
format 1, 0.2.0 format 2, and 0.3.0 format 3. In the later two, the constants were moved at random or by a
short fit, so that a reader that drops them is noticed; only 0.2.0's compact is as shipped. 0.2.0's two deep
heads are narrow ones, fitted for four epochs to a tenth of DUTS-train at a rate of 0.005.
"""

import shutil
from pathlib import Path

import pytest
import torch

import torchsal
from tests import toys
from tests.pictures import difference
from torchsal.cli import main

STORED = Path(__file__).parent / "stored"
RELEASES = sorted(path.name for path in STORED.iterdir())
SWAPPED = ["0.2.0/compact", "0.2.0/deep-fast", "0.2.0/deep"]  # see test_swapped_network.py
WEIGHT_FILES = sorted(
    f"{path.parent.name}/{path.stem}"
    for path in STORED.glob("*/*.pt")
    if not path.stem.endswith(("refiner", "-state")) and f"{path.parent.name}/{path.stem}" not in SWAPPED
)


@pytest.mark.parametrize("name", WEIGHT_FILES)
def test_a_weight_file(name):
    assert difference(torchsal.load_model(STORED / f"{name}.pt"), STORED / f"{name}.png") < 0.005


@pytest.mark.parametrize("release", RELEASES)
def test_a_checkpoint(release):
    stored = STORED / release
    assert difference(torchsal.load_model(stored / "last.ckpt"), stored / "last.png") < 0.005


@pytest.mark.parametrize("release", RELEASES)
def test_a_run_resumes_from_its_config_and_checkpoint(release, tmp_path, monkeypatch):
    stored = STORED / release
    monkeypatch.chdir(tmp_path)
    toys.make_data(tmp_path / "data", count=4)
    (tmp_path / "run").mkdir()
    shutil.copy(stored / "last.ckpt", "run")
    assert (
        main(["fit", "--config", str(stored / "config.yaml"), "--resume", "--trainer.max_epochs", "2"]) == 0
    )
    before, after = (torch.load(folder / "last.ckpt") for folder in (stored, tmp_path / "run"))
    assert (before["global_step"], after["global_step"]) == (2, 4)
    changed = [
        key for key, value in before["state_dict"].items() if not value.equal(after["state_dict"][key])
    ]
    assert changed == ["model.hypergraph.saliency.omega_e.raw"]
