"""The Python examples of the README and the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
import torch

import torchsal
from experiments.common import pages
from tests import toys
from torchsal.models import registry

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", list(filter(pages.examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))  # an example registers one
    torchsal.write_image(photos[1], "photo.jpg")
    toys.make_data(tmp_path / "data", count=4)
    program = re.sub(r"(?<=SIDE, SCENES, EPOCHS = ).*", "64, 2, 1", pages.examples(page))  # a short tutorial
    names = pages.run(program)
    promised = re.findall(r'(?:write_image|export)\(.*, "([^"]+)"\)', program)
    assert [name for name in promised if not Path(name).stat().st_size] == []
    tensors = {name: value for name, value in names.items() if isinstance(value, torch.Tensor)}
    assert tensors and [name for name, value in tensors.items() if not value.isfinite().all()] == []


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api.md", [*torchsal.__all__, *torchsal.nn.__all__, *torchsal.functional.__all__]),
        ("models.md", torchsal.list_models()),
    ],
    ids=["api", "models"],
)
def test_the_lists_are_complete(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


def test_every_layer_has_a_picture():
    text = (ROOT / "docs" / "layers.md").read_text("utf-8")
    layers = set(torchsal.nn.__all__) - {"Fraction", "Positive", "paper_parameters"}
    assert set(re.findall(r"pictures/layers/(\w+)\.jpg", text)) == layers
