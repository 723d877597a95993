import inspect
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from torchsal import create_model, load_model, save_weights
from torchsal.models.weights.format import pack_weights, read_weights


@pytest.fixture
def model():
    model = create_model("hypergraph", hard=True)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.25
    return model


def test_a_file_carries_the_name_options_and_state(model, tmp_path):
    save_weights(model, tmp_path / "new" / "w.pt")
    stored = torch.load(tmp_path / "new" / "w.pt", weights_only=True)
    assert (stored["format_version"], stored["model"]) == (3, "hypergraph")
    assert stored["options"].keys() == inspect.signature(type(model)).parameters.keys()
    assert stored["options"]["hard"] and stored["options"]["bandwidths"] == [0.07, 0.12]
    torch.testing.assert_close(load_model(tmp_path / "new" / "w.pt").state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["state_dict"], "not a torchsal weight file"),
        (lambda record: torch.zeros(3), "not a torchsal weight file"),
        (lambda record: torch.nn.Linear(1, 1), "more than tensors and plain values"),
        (lambda record: record | {"format_version": 4}, "upgrade torchsal"),
        (lambda record: record | {"options": None}, "expected a dict under 'options'"),
        (lambda record: record | {"state_dict": {"a": 1}}, "only tensors"),
        (
            lambda record: record | {"state_dict": {"a": torch.tensor(torch.nan)}},
            "NaN or infinite values in a",
        ),
        (lambda record: record | {"state_dict": {"a": torch.ones(1)}}, "do not fit 'hypergraph'"),
        (lambda record: record | {"model": "svm"}, "holds weights for 'svm'"),
    ],
)
def test_a_wrong_file_gets_a_clear_error(model, tmp_path, change, message):
    torch.save(change(pack_weights(model)), tmp_path / "w.pt")
    with pytest.raises(ValueError, match=message):
        create_model("hypergraph", weights=tmp_path / "w.pt")


def test_damage_is_refused_or_harmless(model, tmp_path):
    save_weights(model, tmp_path / "w.pt")
    sound, generator, refused = (tmp_path / "w.pt").read_bytes(), random.Random(0), 0
    for trial in range(200):
        damaged = bytearray(sound[: generator.randrange(len(sound))] if trial < 20 else sound)
        if trial >= 20:
            damaged[generator.randrange(len(sound))] ^= 1 << generator.randrange(8)
        (tmp_path / "w.pt").write_bytes(damaged)
        try:
            state = read_weights(tmp_path / "w.pt")["state_dict"]
        except ValueError as error:
            refused += "w.pt" in str(error)
        else:
            torch.testing.assert_close(state, dict(model.state_dict()), rtol=0, atol=0)
    assert refused > 50


@pytest.mark.parametrize("value", [np.float64(1), Path("a"), [object()]])
def test_what_could_not_be_read_back_is_not_written(model, tmp_path, value):
    model.recipe = ("hypergraph", {"odd": value})
    with pytest.raises(TypeError, match="cannot store odd="):
        save_weights(model, tmp_path / "w.pt")
    assert not list(tmp_path.iterdir())
