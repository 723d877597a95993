"""The Python examples of the README and the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
import torch

import torchsal
from tests import toys

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torchsal.write_image(photos[1], "photo.jpg")
    toys.make_data(tmp_path / "data", count=4)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)
    promised = re.findall(r'(?:write_image|export)\(.*, "([^"]+)"\)', "".join(examples(page)))
    assert [name for name in promised if not Path(name).stat().st_size] == []
    tensors = {name: value for name, value in names.items() if isinstance(value, torch.Tensor)}
    assert tensors and [name for name, value in tensors.items() if not value.isfinite().all()] == []


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    public = [*torchsal.__all__, *torchsal.nn.__all__, *torchsal.functional.__all__, *torchsal.list_models()]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", text)] == []
