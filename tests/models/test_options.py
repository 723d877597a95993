import inspect
from typing import Literal

import pytest
import torch

import torchsal
from torchsal.models.options import check_options
from torchsal.models.registry import MODELS
from torchsal.models.weights.format import pack_weights


def defaults(name):
    return {key: value.default for key, value in inspect.signature(MODELS[name].build).parameters.items()}


def inflated(value):
    """The same shape of value, with 20000 for each whole number."""
    return [inflated(part) for part in value] if isinstance(value, tuple) else 20000


def counts(value):
    return all(map(counts, value)) if isinstance(value, tuple) else type(value) is int


@pytest.mark.parametrize("name", torchsal.list_models())
def test_every_option_is_in_the_signature_with_a_type_that_its_default_has(name):
    for parameter in inspect.signature(MODELS[name].build).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and parameter.default is not parameter.empty
        with pytest.raises(ValueError, match=f"option {parameter.name} to be"):
            torchsal.create_model(name, weights="untrained", **{parameter.name: {"a": 1}})
    check_options(name, MODELS[name].build, defaults(name))


@pytest.mark.parametrize("name", torchsal.list_models())
def test_no_count_and_no_list_can_be_huge(name):
    huge = [(key, inflated(value)) for key, value in defaults(name).items() if counts(value)]
    huge += [(key, value * 100) for key, value in defaults(name).items() if isinstance(value, tuple)]
    assert huge
    for key, value in huge:
        with pytest.raises(ValueError, match=f"option {key} to be"):
            torchsal.create_model(name, weights="untrained", **{key: value})


@pytest.mark.parametrize("size", [20000, "a", 0, -112, 112.0, None, [112], float("nan")])
def test_a_weight_files_options_are_checked_too(size, tmp_path):
    torch.save(
        pack_weights(torchsal.create_model("fused-fast")) | {"options": {"size": size}}, tmp_path / "w.pt"
    )
    with pytest.raises(ValueError, match="size to be a whole number from 8 to 1024, got"):
        torchsal.load_model(tmp_path / "w.pt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 17}, "depth to be a whole number from 0 to 16, got 17"),
        ({"grid": 2000}, "grid to be a whole number from 1 to 64 or None, got 2000"),
        ({"heads": (1, 5000)}, "heads to be a list of at most 16, each a whole number from 0 to 1024"),
        ({"gain": float("inf")}, "gain to be a number from 0 to"),
        ({"edge": "wrap"}, "edge to be 'zero' or 'mirror', got 'wrap'"),
        ({"dept": 1}, "unknown option 'dept'; expected one of new's: depth, grid, heads, gain, edge"),
    ],
)
def test_a_new_model_needs_only_annotations(options, message):
    type Edge = Literal["zero", "mirror"]

    def build(depth: int, grid: int | None, heads: tuple[int, ...], gain: float, edge: Edge):
        pass

    check_options("new", build, {"depth": 16, "grid": None, "heads": [1, 2], "gain": 3, "edge": "zero"})
    with pytest.raises(ValueError, match=message):
        check_options("new", build, options)


def test_an_option_wins_over_the_preset_even_at_its_default_value():
    assert torchsal.create_model("svm", preset="paper").windows.stride == 2
    assert torchsal.create_model("svm", preset="paper", stride=4).windows.stride == 4
