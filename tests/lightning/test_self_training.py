import itertools
import math
import shutil

import pytest
import torch
from PIL import Image
from torch.nn.functional import interpolate

import torchsal
from tests import toys
from tests.cli.test_fit import in_new_process
from torchsal.cli import main
from torchsal.lightning import self_training
from torchsal.lightning.self_training import NEIGHBOURS, harmonic_energy

TINY = [
    "--options.backbone=test_vit",
    "--options.pretrained=false",
    "--options.head=[0]",
    "--options.size=96",
]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(self_training, "ROUND", 12)
    toys.make_data(tmp_path / "data", count=5)
    shutil.copytree("data/images", "photos")


def command(out, *extra, train="photos"):
    settings = ["--data.size=[64,64]", "--data.batch_size=4", "--trainer.max_epochs=2", "--report=false"]
    return ["fit", "--config=self-train", f"--data.train={train}", f"--out={out}", *TINY, *settings, *extra]


def head(run):
    return torchsal.load_model(f"{run}/weights.pt").head.state_dict()


def same(first, second):
    return all(value.equal(second[key]) for key, value in first.items())


def test_the_energy_is_jiangs_sum_for_a_mask():
    images, mask = torch.rand(3, 9, 10).double() / 5, (torch.rand(9, 10) > 0.5).double()
    terms = [
        math.exp(-(images[:, y, x] - images[:, y - down, x - across]).square().sum() / (2 * 0.06**2))
        * (mask[y, x] - mask[y - down, x - across]) ** 2
        for y, x, (down, across) in itertools.product(range(3, 6), range(3, 7), NEIGHBOURS)
    ]
    assert harmonic_energy(mask[None, None], images[None]).item() == pytest.approx(sum(terms) / len(terms))


def test_masks_beside_the_photos_change_nothing_and_the_report_is_a_picture(tmp_path):
    (tmp_path / "data" / "masks" / "0.png").write_bytes(b"never read")
    assert main(command("alone", "--report=true")) == main(command("beside", train="data")) == 0
    assert same(head("alone"), head("beside"))
    assert Image.open("alone/report/side_by_side.png").height > 5 * 100  # a row for each photo
    assert torchsal.load_model("alone/weights.pt").size == 96


def test_a_folders_name_does_not_make_its_photos_masks(tmp_path):
    shutil.copytree("photos", "mixed/unlabelled")
    shutil.copytree("photos", "mixed/cats")
    assert len(self_training.PhotoDataModule("mixed").unlabelled) == 10
    assert len(self_training.PhotoDataModule("data").unlabelled) == 5


def test_the_head_learns_what_the_layers_say(monkeypatch):
    monkeypatch.setattr(self_training, "ROUND", 160)
    assert main(command("run", "--trainer.max_epochs=1", "--options.size=64")) == 0
    student = torchsal.load_model("run/weights.pt")
    teacher = self_training.teacher_of(student)
    teacher.backbone = student.backbone
    paths = torchsal.data.find_images("photos")
    images = torch.cat([interpolate(torchsal.read_image(path)[None], 64, mode="bilinear") for path in paths])
    with torch.no_grad():
        taught, learned = teacher(images) > 0.5, student(images) > 0.5
    assert (taught & learned).sum() / (taught | learned).sum() > 0.6


def test_a_stopped_run_resumes_to_the_same_weights(monkeypatch):
    assert main(command("whole")) == 0
    begin = self_training.SelfTraining.on_train_epoch_start

    def stop_in_second_round(module):
        if module.current_epoch:
            raise OSError("stopped")
        begin(module)

    with monkeypatch.context() as patched:
        patched.setattr(self_training.SelfTraining, "on_train_epoch_start", stop_in_second_round)
        assert main(command("broken")) == 1
    assert not same(head("whole"), head("broken"))
    assert main(command("broken", "--resume")) == 0
    assert same(head("whole"), head("broken"))


def test_two_processes_share_a_run_that_is_scored_against_the_teacher(tmp_path):
    extra = ["--trainer.devices=2", "--trainer.limit_train_batches=2", "--data.val=data", "--report=true"]
    assert in_new_process(command("run", *extra)) == 0
    assert torch.load("run/last.ckpt")["global_step"] == 4
    assert list((tmp_path / "run" / "report").rglob("differences.csv"))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--options.head=[]"], "a head"),
        (["--options.freeze=false"], "frozen backbone"),
        (["--data.holdout=0.2"], "reads no masks"),
        (["--data.size=[64,96]"], "square"),
        (["--data.train=empty"], "holds no photos"),
        (["--data.train=damaged"], "bad.jpg"),
    ],
)
def test_what_cannot_be_learned_from_is_refused_at_once(extra, message, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    (shutil.copytree("photos", tmp_path / "damaged") / "bad.jpg").write_bytes(b"no photo")
    arguments = [each for each in command("run") if each.split("=")[0] != extra[0].split("=")[0]]
    assert main([*arguments, *extra]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run" / "weights.pt").exists()
