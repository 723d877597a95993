import tomllib
from pathlib import Path

import pytest

from torchsal.cli import main
from torchsal.cli.configuration import SHIPPED

ROOT = Path(__file__).parents[2]


def test_a_wheel_would_hold_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "torchsal").rglob("*.py")}
    assert set(listed) == found | {"torchsal.configs"}


@pytest.mark.parametrize("name", sorted({path.stem for path in SHIPPED.glob("*.yaml")} - {"evaluate"}))
def test_a_shipped_config_is_found_anywhere_and_lacks_only_its_data(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["fit", "--config", name]) == 1
    assert "expected a training set" in capsys.readouterr().err
