from pathlib import Path

import pytest
import torch
from PIL import Image

from tests.systems import posix_only
from torchsal.apps.planning import plan_jobs
from torchsal.data import write_image


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2)).save(name)


def targets(*arguments, **options):
    return [target.as_posix() for job in plan_jobs(*arguments, **options) for target in job.targets]


def test_folders_are_mirrored_and_files_are_not():
    make("in/a.b.jpg", "in/sub/a.jpg", "other/c.JPG")
    assert targets(["in", "other/c.JPG", "in/a.b.jpg"], "out") == [
        "out/a.b.png",
        "out/sub/a.png",
        "out/c.png",
    ]


def test_photos_with_one_stem_get_distinct_names():
    make("in/A.png", "in/a.jpg", "in/b.jpg")
    assert targets(["in"], "out") == ["out/A.png.png", "out/a.jpg.png", "out/b.png"]


def test_several_kinds_get_a_folder_each_and_one_picture_may_be_named():
    make("a.jpg")
    assert targets(["a.jpg"], "out", ["map", "mask"]) == ["out/map/a.png", "out/mask/a.png"]
    assert targets(["a.jpg"], "small.jpg") == ["small.jpg"]


@posix_only
@pytest.mark.parametrize("out", ["in", "in/../in", "link", "in/a.png"])
def test_an_input_is_never_replaced(out):
    make("in/a.png")
    Path("link").symlink_to("in")
    with pytest.raises(ValueError, match="would replace an input"):
        plan_jobs(["in"], out, overwrite=True)


def test_only_our_own_files_are_replaced_unasked():
    make("a.jpg", "masks/a.png")
    write_image(torch.zeros(1, 2, 2), "maps/a.png")
    assert targets(["a.jpg"], "maps") == ["maps/a.png"]
    assert targets(["a.jpg"], "masks", overwrite=True) == ["masks/a.png"]
    with pytest.raises(FileExistsError, match="not written by torchsal"):
        plan_jobs(["a.jpg"], "masks")


def test_results_inside_the_input_folder_are_not_photos_on_a_second_run():
    make("in/a.jpg")
    write_image(torch.zeros(1, 2, 2), "in/maps/a.png")
    assert targets(["in"], "in/maps") == ["in/maps/a.png"]
    assert targets(["in"], "in/cut") == ["in/cut/a.png"]
    write_image(torch.zeros(1, 2, 2), "in/a.png")
    assert targets(["in"], "in") == ["in/a.png"]


def test_a_folder_of_results_can_be_the_photos():
    write_image(torch.zeros(3, 2, 2), "crops/a.png")
    assert targets(["crops"], "crops/maps") == ["crops/maps/a.png"]


@pytest.mark.parametrize(
    ("inputs", "out", "message"),
    [
        (["one", "two"], "out", "would both be written"),
        (["one", "missing"], "out", "no such file or folder: missing"),
        (["empty"], "out", "no images in empty"),
        (["two"], "out.png", "expected a folder"),
        (["one"], "out.heic", "cannot write"),
        (["one"], "notes", "notes is not a folder"),
    ],
)
def test_what_cannot_work_is_refused(inputs, out, message):
    make("one/a.jpg", "two/a.jpg", "two/b.jpg")
    Path("empty").mkdir()
    Path("notes").touch()
    with pytest.raises((ValueError, OSError), match=message):
        plan_jobs(inputs, out)
