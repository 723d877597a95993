"""tests/release holds format 1 to its maps. These hold what then happens to such a model."""

import shutil
from functools import partial
from pathlib import Path

import pytest
import torch

import torchsal
from torchsal.models.registry import MODELS, Registered, model_to_resume
from torchsal.models.weights.format import pack_weights, read_weights
from torchsal.models.weights.upgrade import upgrade

STORED = Path(__file__).parents[1] / "release" / "stored" / "0.1.0"


@pytest.mark.parametrize("name", ["hypergraph", "chm-tuned", "submodular-paper"])
@torch.no_grad()
def test_an_old_file_saved_again_keeps_its_maps(name, photos, tmp_path):
    old = torchsal.load_model(STORED / f"{name}.pt")
    torchsal.save_weights(old, tmp_path / "w.pt")
    assert torch.load(tmp_path / "w.pt")["format_version"] == 3
    assert torch.equal(torchsal.load_model(tmp_path / "w.pt")(photos[:1]), old(photos[:1]))


def test_stored_and_given_options_win_over_the_old_defaults(tmp_path):
    torch.save(torch.load(STORED / "chm.pt") | {"options": {"queries": 12, "grid": 9}}, tmp_path / "w.pt")
    model = torchsal.load_model(tmp_path / "w.pt", grid=11, fidelity=0.3)
    assert (model.hypergraph.incidence.queries, model.grid, model.steps) == (12, 11, 3)
    assert model.propagate.fidelity().item() == pytest.approx(0.3)


def test_an_old_run_goes_on_under_its_own_defaults_however_often_it_stops(tmp_path):
    checkpoint = Path(shutil.copy(STORED / "last.ckpt", tmp_path))
    for _ in range(2):
        resumed = model_to_resume(torchsal.create_model("chm"), {}, checkpoint)
        assert resumed.hypergraph.incidence.queries == 40
        torch.save({"torchsal": pack_weights(resumed)}, checkpoint)
    other = torchsal.create_model("chm", grid=9)
    assert model_to_resume(other, {"grid": 9}, checkpoint) is other  # which fit then refuses


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "today"])
@torch.no_grad()
def test_a_changed_default_changes_no_stored_model(release, photos, tmp_path, monkeypatch):
    path = STORED.parent / release / "chm.pt"
    if release == "today":
        torchsal.save_weights(torchsal.create_model("chm"), path := tmp_path / "w.pt")
    before = torchsal.load_model(path)(photos[:1])
    changed = partial(torchsal.models.CHM, sign_temperature=0.5, stride=8, temperature=0.02, requery=True)
    monkeypatch.setitem(MODELS, "chm", Registered(changed))
    assert torch.equal(torchsal.load_model(path)(photos[:1]), before)


def test_an_upgrade_leaves_its_record_alone_and_is_done_once():
    record = torch.load(STORED / "deep-fast.pt")
    given, upgraded = dict(record["options"]), read_weights(STORED / "deep-fast.pt")
    assert upgrade(record)["options"] == upgrade(upgraded)["options"] == upgraded["options"]
    assert (record["format_version"], record["options"]) == (1, given)


@torch.no_grad()
def test_a_head_of_the_first_release_is_refined_on_its_working_copy(photos):
    assert torchsal.load_model(STORED / "deep-fast.pt").explain(photos[:1])["score"].shape[2:] == (128, 128)
