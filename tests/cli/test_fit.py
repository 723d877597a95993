import csv
import errno
import json
import multiprocessing
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests import toys
from tests.systems import posix_only
from torchsal import create_model, load_model, save_weights
from torchsal.cli import main
from torchsal.data.files.results import LEDGER
from torchsal.models.registry import MODELS, Registered

CONFIG = """
model: toy
train: {lr: 0.1}
data: {size: [16, 16], batch_size: 2, cache: true, augment: {crop: 0.2, brightness: 0.2}}
trainer: {max_epochs: 3}
"""
HABITS = """
train: {parameters: theta, val_keys: max_f}
trainer:
  logger: {class_path: CSVLogger, init_args: {save_dir: elsewhere}}
  callbacks:
    - class_path: EarlyStopping
      init_args: {monitor: val/max_f, mode: max, patience: 1, min_delta: 0.5}
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(MODELS, "toy", Registered(toys.Toy))
    toys.make_data(tmp_path / "data")
    (tmp_path / "toy.yaml").write_text(CONFIG)


def command(out, *extra):
    return ["fit", "--data.train", "data", "--data.val", "data", "--out", out, *extra, "--config", "toy.yaml"]


def in_new_process(*commands):
    program = [sys.executable, toys.__file__, json.dumps(commands)]
    done = subprocess.run(program, stderr=subprocess.PIPE, text=True, timeout=200)
    assert done.stderr == ""  # no library adds a warning or a leak report
    return done.returncode


def state(path):
    return load_model(path).state_dict()


def log(folder, column):
    with (folder / "logs" / "version_0" / "metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file) if row[column]]


def test_only_the_chosen_parameters_change_and_are_logged_in_their_units(tmp_path):
    assert main(command("run", "--train.parameters", "[omega_e]", "--options.invert", "true")) == 0
    before, after = create_model("toy").state_dict(), state("run/last.ckpt")
    assert [key for key in before if not torch.equal(before[key], after[key])] == ["omega_e.raw"]
    assert log(tmp_path / "run", "omega_e/1")[-1] == pytest.approx(after["omega_e.raw"][1].exp().item())
    assert create_model("toy", weights="run/weights.pt").invert is True


def test_an_anchor_holds_the_constants_near_their_start():
    start, moved = create_model("toy").omega_e.raw, []
    for anchor in ("0", "100"):
        assert main(command(anchor, "--train.parameters", "[omega_e]", "--train.anchor", anchor)) == 0
        moved.append((state(f"{anchor}/last.ckpt")["omega_e.raw"] - start).norm())
    assert moved[1] < moved[0] / 5


def test_the_best_epoch_is_kept_and_the_recorded_config_repeats_the_run(tmp_path):
    assert main(command("run", "--monitor", "mae", "--seed", "5")) == 0
    assert main(["evaluate", "--data", "data", "--weights", "run/weights.pt", "--out", "report"]) == 0
    scores = json.loads((tmp_path / "report" / "metrics.json").read_text())
    assert scores["mae"] == pytest.approx(min(log(tmp_path / "run", "val/mae")))
    assert scores["max_f"] > 0.8
    assert main(["fit", "--config", "run/logs/version_0/config.yaml", "--out", "again"]) == 0
    torch.testing.assert_close(state("again/weights.pt"), state("run/weights.pt"), rtol=0, atol=0)


@posix_only
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_run_killed_mid_epoch_resumes_to_the_same_weights():
    killer = json.dumps([{"class_path": "tests.toys.KillAtStep", "init_args": {"step": 6}}])

    def run():
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
        main(command("killed", "--trainer.callbacks", killer))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join(200)
    assert process.exitcode == -signal.SIGKILL
    assert torch.load("killed/last.ckpt", weights_only=True)["global_step"] == 4
    assert main(command("killed", "--resume")) == main(command("unbroken")) == 0
    for file in ("last.ckpt", "weights.pt"):
        torch.testing.assert_close(state(f"killed/{file}"), state(f"unbroken/{file}"), rtol=0, atol=0)


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_stopped_run_does_not_pass_for_a_finished_one(name):
    stopper = json.dumps({"class_path": "tests.toys.KillAtStep", "init_args": {"step": 2, "name": name}})
    # A background job inherits SIGINT as ignored, and Lightning leaves it so.
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(command("run", "--trainer.callbacks", stopper)) == 130
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


def test_two_processes_train_in_bfloat16_and_score_each_image_once(tmp_path):
    def score(out, *extra):
        return ["evaluate", "--data", "data", "--weights", "run/weights.pt", "--out", out, *extra]

    two = ("--trainer.devices", "2")
    assert in_new_process(command("run", *two, "--trainer.precision", "bf16-mixed"), score("two", *two)) == 0
    assert main(score("one")) == 0
    one, two = (json.loads((tmp_path / out / "metrics.json").read_text()) for out in ("one", "two"))
    assert two == pytest.approx(one, abs=1e-12)
    assert two["images"] == 7
    assert (tmp_path / "two" / "per_image.csv").read_text() == (
        tmp_path / "one" / "per_image.csv"
    ).read_text()
    assert log(tmp_path / "run", "val/images") == [7, 7, 7]
    assert log(tmp_path / "run", "train/loss")[-1] < log(tmp_path / "run", "train/loss")[0]


def test_an_earlier_run_is_never_replaced(tmp_path, capsys):
    assert main(command("run", "--trainer.max_epochs", "1")) == 0
    toys.make_data(tmp_path / "other")
    (tmp_path / "other/masks/0.png").write_bytes((tmp_path / "other/masks/6.png").read_bytes())
    kept = (tmp_path / "run" / "weights.pt").read_bytes()
    for extra, message in (
        ([], "holds an earlier run"),
        (["--resume", "--options.invert", "true"], "cannot resume with the model"),
        (["--resume", "--train.parameters", "[theta]"], "cannot resume with the trained parameters"),
        (["--resume", "--train.lr", "0.5"], "cannot resume with the rates"),
        (["--resume", "--monitor", "mae"], "the run began with max_f"),
        (["--resume", "--data.val", "null", "other"], "another validation set"),
        (["--resume", "--data.val", "null"], "another validation set"),
        (["--resume", "--data.ignore", "7"], "another validation set"),
        (["--resume", "--trainer.limit_val_batches", "2"], "another validation set"),
    ):
        assert main(command("run", *extra)) == 1
        assert message in capsys.readouterr().err
    assert (tmp_path / "run" / "weights.pt").read_bytes() == kept
    (tmp_path / "data").rename("moved")
    assert (
        main(command("run", "--resume", "--data.train", "null", "moved", "--data.val", "null", "moved")) == 0
    )


@pytest.mark.parametrize("listed", [True, False])
def test_resuming_claims_only_the_runs_own_weights(listed, tmp_path, capsys):
    finished, weights = command("run", "--resume", "--trainer.max_epochs", "1"), tmp_path / "run/weights.pt"
    assert main(finished) == 0
    if not listed:  # as in a run of an earlier release
        (tmp_path / "run" / LEDGER).unlink()
    own = weights.rename("moved.pt")
    assert main(finished) == 1 and "weights.pt is missing" in capsys.readouterr().err
    other = create_model("toy")
    other.mix.weight.data.neg_()
    for model in (create_model("svm"), other):
        save_weights(model, weights)
        assert main(finished) == 1 and "move it away" in capsys.readouterr().err
    own.replace(weights)
    assert main(finished) == 0 and capsys.readouterr().out.splitlines()[-1].startswith("kept")


def test_the_start_can_win_and_the_last_line_says_so(tmp_path, capsys):
    assert main(command("good")) == 0
    ruinous = ["--weights", "good/weights.pt", "--train.lr", "30", "--trainer.max_epochs", "1"]
    assert main(command("ruined", *ruinous)) == 0
    torch.testing.assert_close(state("ruined/weights.pt"), state("good/weights.pt"), rtol=0, atol=0)
    best = max(log(tmp_path / "good", "val/max_f"))
    assert log(tmp_path / "ruined", "start/max_f") == [best] > log(tmp_path / "ruined", "val/max_f")
    assert f"max_f {best:.4f} before, {best:.4f} after" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_after_a_full_disk_the_run_goes_on(failing, monkeypatch, capsys):
    write_bytes, writes = Path.write_bytes, iter(range(1, 99))

    def fill_up(path, content):
        if next(writes) < failing:
            return write_bytes(path, content)
        write_bytes(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    short = ("--trainer.max_epochs", "2")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert main(command("run", *short)) == 1
    assert re.search(r"run/(weights.pt|last.ckpt) \(No space.*resume", capsys.readouterr().err)
    assert main(command("run", *short, "--resume")) == main(command("unbroken", *short)) == 0
    torch.testing.assert_close(state("run/weights.pt"), state("unbroken/weights.pt"), rtol=0, atol=0)


def test_the_recipe_holds_photos_out_and_compares_before_with_after(tmp_path):
    toys.make_data(tmp_path / "mine", 10, "a", "b")
    data = ["--data.train", "mine/a", "--data.masks", "mine/b", "--data.size", "[16,16]"]
    quick = ["--model", "toy", "--train.lr", "0.1", "--trainer.max_epochs", "2"]
    assert main(["fit", "--config", "fine-tune", *data, *quick, "--out", "run"]) == 0
    scores = json.loads((tmp_path / "run/report/metrics.json").read_text())
    assert scores["before"]["images"] == 2
    assert scores["before"]["max_f"] == pytest.approx(log(tmp_path / "run", "start/max_f")[0])
    assert scores["after"]["max_f"] == pytest.approx(max(log(tmp_path / "run", "val/max_f")))
    assert (tmp_path / "run/report/side_by_side.png").exists()


def test_only_a_typed_slot_builds_an_object_and_only_of_its_type(tmp_path):
    maker = {"class_path": "tests.toys.FolderMaker", "init_args": {"folder": "built"}}
    logger = {"class_path": "CSVLogger", "init_args": {"save_dir": maker}}
    for setting in (
        {"options": {"invert": maker}},
        {"options": {"x": [maker]}},
        {"train": {"loss": maker}},
        {"data": {"augment": maker}},
        {"data": {"val": maker}},
        {"trainer": {"callbacks": [maker]}},
        {"trainer": {"logger": logger}},
        {"trainer": {"callbacks": [{"class_path": "LambdaCallback", "init_args": {"setup": maker}}]}},
        {
            "trainer": {
                "callbacks": [
                    {"class_path": "LambdaCallback", "init_args": {"setup": "tests.toys.make_data"}}
                ]
            }
        },
        {
            "trainer": {
                "strategy": {"class_path": "DDPStrategy", "init_args": {"ddp_comm_state": maker}},
                "devices": 0,
            }
        },
    ):
        (tmp_path / "class.yaml").write_text(json.dumps(setting))
        assert main([*command("run"), "--config", "class.yaml"]) == 1
        assert not (tmp_path / "built").exists(), setting


def test_another_logger_and_early_stopping_join_the_runs_own(tmp_path):
    (tmp_path / "habits.yaml").write_text(HABITS)
    assert main([*command("run"), "--config", "habits.yaml"]) == 0
    assert len(log(tmp_path / "run", "val/max_f")) == 2
    assert "max_epochs: 3" in (tmp_path / "run/logs/version_0/config.yaml").read_text()
    assert (tmp_path / "elsewhere/lightning_logs/version_0/metrics.csv").exists()


def test_validation_is_optional_and_the_last_epoch_always_gets_it(tmp_path):
    assert main(command("blind", "--data.val", "null", "--trainer.max_epochs", "2")) == 0
    torch.testing.assert_close(state("blind/weights.pt"), state("blind/last.ckpt"))
    assert main(command("sparse", "--trainer.check_val_every_n_epoch", "2")) == 0
    assert len(log(tmp_path / "sparse", "val/max_f")) == 2
    assert main(command("cut", "--trainer.max_steps", "6")) == 0  # half-way through the second epoch
    assert len(log(tmp_path / "cut", "val/max_f")) == 2


def test_a_checkpoint_of_the_first_release_resumes_with_its_best_score():
    assert main(command("run", "--trainer.max_epochs", "1")) == 0
    checkpoint, best = torch.load("run/last.ckpt"), state("run/weights.pt")
    del checkpoint["rates"]
    checkpoint["callbacks"]["_BestWeights"]["best"] = 2.0
    torch.save(checkpoint, "run/last.ckpt")
    assert main(command("run", "--resume")) == 0
    assert torch.load("run/last.ckpt")["global_step"] == 12
    torch.testing.assert_close(state("run/weights.pt"), best)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--train.parameters", "[omega]"], "expected part of mix, norm, omega_e, theta"),
        (["--train.parameters", "[unused]"], "do not depend differentiably"),
        (["--train.lr", "-1"], "expected lr > 0"),
        (["--trainer.max_epoch", "1"], "max_epoch"),
        (["--data.augment.crop", "1"], "crop from 0 to 0.75"),
        (["--data.train", "nowhere"], "nowhere"),
        (["--options.colour", "red"], "colour"),
        (["--monitor", "auc"], "expected to monitor one of"),
        (["--trainer.precision", "16-true"], "16-true"),
        (["--data.masks", "-"], "got '-'"),
        (["--trainer.default_root_dir", "-"], "got '-'"),
        (["--trainer.precision", "bf16-true"], "bf16-true"),
        (["--data.holdout", "1"], "holdout"),
        (["--data.val", "null", "--report", "true"], "needs a validation set"),
        (["--config", "none"], "one of .*omega"),
    ],
)
def test_a_bad_setting_is_one_message(extra, message, capsys):
    assert main(command("run", *extra)) == 1
    assert re.search(message, capsys.readouterr().err)
    assert not Path("run/weights.pt").exists()


def test_a_damaged_config_is_a_message_and_never_a_traceback(tmp_path):
    generator = random.Random(0)
    for _ in range(25):
        text = list(CONFIG)
        for _ in range(2):
            text[generator.randrange(len(text))] = generator.choice("{}[]:,-&*!% \n0x")
        (tmp_path / "toy.yaml").write_text("".join(text))
        assert main(command("run", "--data.train", "nowhere")) == 1
