import inspect
import pydoc
from functools import partial
from typing import Literal

import pytest
import torch

import torchsal
from torchsal.models.limits import check_options
from torchsal.models.registry import MODELS
from torchsal.models.weights.format import pack_weights
from torchsal.nn import paper_parameters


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
    huge = [(key, inflated(value)) for key, value in defaults(name).items() if counts(value) and value != ()]
    huge += [
        (key, (value or (1,)) * 100) for key, value in defaults(name).items() if isinstance(value, tuple)
    ]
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

    check_options("theirs", build, {"depth": 50, "gain": -1.0})
    build.__module__ = "torchsal.models.new"
    check_options("new", build, {"depth": 16, "grid": None, "heads": [1, 2], "gain": 3, "edge": "zero"})
    with pytest.raises(ValueError, match=message):
        check_options("new", build, options)


def test_an_option_wins_over_the_preset_even_at_its_default_value():
    assert torchsal.create_model("svm", preset="paper").windows.stride == 2
    assert torchsal.create_model("svm", preset="paper", stride=4).windows.stride == 4


def test_help_shows_each_option_with_its_printed_value():
    text = pydoc.render_doc(torchsal.models.Submodular, renderer=pydoc.plaintext)
    assert "cost: float = 0.1" in text and "cost: the price lambda of opening a facility. Paper: 5.0." in text


def test_a_given_constant_replaces_its_tuned_value_and_no_other():
    tuned = paper_parameters(torchsal.create_model("submodular", weights="tuned"))
    given = paper_parameters(
        torchsal.create_model("submodular", weights="tuned", theta=0.05, texture_scale=0.07)
    )
    assert [name for name in tuned if not tuned[name].equal(given[name])] == [
        "colour_scales",
        "profits.theta",
    ]
    assert given["profits.theta"].item() == pytest.approx(0.05)
    assert given["colour_scales"].tolist() == pytest.approx([*tuned["colour_scales"][:3].tolist(), 0.07])


def test_a_preset_wins_over_a_weight_files_defaults(tmp_path):
    torchsal.save_weights(torchsal.create_model("svm", reach=2), tmp_path / "w.pt")
    windows = torchsal.load_model(tmp_path / "w.pt", preset="paper").windows
    assert (windows.stride, windows.reach) == (2, 2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("chm", {"preset": "paper", "novelty": 0.2}),
        ("submodular", {"hard": True, "temperature": 0.5}),
        ("submodular", {"candidate": "ties"}),
        ("svm-global", {"kernel": "linear", "gamma": 1}),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(name, options):
    for build in (partial(torchsal.create_model, name), MODELS[name].build):
        with pytest.raises(ValueError, match=f"option {list(options)[-1]} has no effect"):
            build(**options)
    assert torchsal.create_model(name, release="0.2.0", **options).recipe[1].items() >= options.items()
