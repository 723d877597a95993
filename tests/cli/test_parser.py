import os

import pytest

from tests import toys
from tests.systems import posix_only
from torchsal import __version__, load_model
from torchsal.cli import COMMANDS, main
from torchsal.models.registry import MODELS, Registered

TOY = ["--model", "toy", "--option", "invert=true"]
FIT = ["fit", "--data.size", "[16,16]", "--trainer.max_epochs", "1"]
WRITERS = {
    "predict": ["predict", "~/data/images"],
    "cutout": ["cutout", "~/data/images"],
    "crop": ["crop", "~/data/images", "--aspect", "1:1"],
    "retarget": ["retarget", "~/data/images/0.jpg", "--size", "30x24", "--protect=~/data/masks/0.png"],
    "evaluate": ["evaluate", "--data=~/data", "--scores", "[mae]"],
    "fit": [*FIT, "--data.train=~/data", "--data.val=~/data"],
    "export": ["export"],
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setitem(MODELS, "toy", Registered(toys.Toy))
    toys.make_data(tmp_path / "data", 2)
    yield tmp_path
    assert not any((tmp_path / "here").iterdir())  # no folder named ~ or -


def status(argv):
    try:
        return main(argv)
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"export"}))
def test_a_tilde_is_the_home_folder_and_every_command_takes_options(command, home):
    assert main([*WRITERS[command], *TOY, "--out=~/result"]) == 0
    assert any((home / "result").iterdir())
    assert command != "fit" or load_model(home / "result" / "weights.pt").invert is True


@pytest.mark.parametrize("command", COMMANDS)
def test_a_dash_is_refused_with_the_documented_status(command, capsys):
    assert status([*WRITERS[command], *TOY, "--out", "-"]) == (1 if command in ("fit", "evaluate") else 2)
    assert "expected a file or folder, got '-'" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_the_options(command, capsys):
    assert status([command, "--help"]) == 0
    assert "--option KEY=VALUE" in capsys.readouterr().out


@pytest.mark.parametrize("shape", [[], ["--size", "9x9", "--aspect", "1"], ["--size", "9"]])
def test_crop_needs_one_sound_shape(shape):
    assert status(["crop", "~/data/images", *TOY, "--out=~/result", *shape]) == 2


@pytest.mark.parametrize("command", ["fit", "evaluate"])
def test_a_lone_tilde_in_yaml_is_null_and_is_refused(command, home, capsys):
    (home / "null.yaml").write_text("out: ~")
    assert main([*WRITERS[command], *TOY, "--config=~/null.yaml"]) == 1
    assert "expected a value for out" in capsys.readouterr().err


def test_the_program_itself(capsys):
    assert [status(argv) for argv in ([], ["predicts"], ["--version"])] == [2, 2, 0]
    assert __version__ in capsys.readouterr().out


@posix_only
def test_a_config_is_read_once_so_that_it_may_be_a_pipe(home):
    reader, writer = os.pipe()
    os.write(writer, "\ufeffmodel: toy\noption: invert=true\ndata: ~/data\nout: ~/猫".encode())
    os.close(writer)
    assert main(["evaluate", "--config", f"/dev/fd/{reader}"]) == 0
    os.close(reader)
    assert (home / "猫" / "metrics.json").exists()


@pytest.mark.parametrize("text", [b"out: \xff", b"out: [", b"- a", b"colour: red", b"model: {a: 1}", b"1: 2"])
@pytest.mark.parametrize("command", ["fit", "evaluate"])
def test_a_faulty_config_is_named(command, text, home, capsys):
    (home / "faulty.yaml").write_bytes(text)
    assert main([command, "--config=~/faulty.yaml"]) == 1
    assert "faulty.yaml" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text", ["out: a\nout: b", "trainer: {devices: 1, devices: 2}", "data.train: a\ndata: {train: b}"]
)
def test_a_key_that_is_given_twice_is_refused(text, home, capsys):
    (home / "twice.yaml").write_text(text)
    assert main(["fit", "--config=~/twice.yaml"]) == 1
    assert "is given twice" in capsys.readouterr().err
