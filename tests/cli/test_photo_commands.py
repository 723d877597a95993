import itertools
import os
import re
import signal

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from skimage import data

import torchsal
from tests.systems import posix_only
from torchsal.cli import main
from torchsal.data.files.results import LEDGER

MODEL = ["--model", "chm"]


@pytest.fixture
def photo(tmp_path):
    pixels = np.random.default_rng(0).integers(60, 80, (60, 90, 3), dtype=np.uint8)
    pixels[20:40, 50:70] = (230, 30, 30)
    (tmp_path / "in").mkdir()
    Image.fromarray(pixels).save(tmp_path / "in" / "photo.png")
    return tmp_path / "in" / "photo.png"


def run(command, *arguments, model=MODEL):
    return main([command, *map(str, [*arguments, *model])])


def pixels_of(path):
    with Image.open(path) as image:
        return np.array(image)


def reds(path):
    return int((pixels_of(path)[..., 0] > 200).sum())


def assert_is_map_of(model, photo, path):
    expected = model(torchsal.read_image(photo)[None])[0, 0].detach() * 255
    np.testing.assert_allclose(pixels_of(path), expected, atol=0.51)


def test_a_messy_folder_gives_every_map_that_it_can(photo, tmp_path, capsys):
    folder, out = photo.parent, tmp_path / "out"
    (folder / "sub").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels_of(photo))).save(folder / "sub" / "turned é.PNG", exif=exif)
    (folder / "cut.png").write_bytes(photo.read_bytes()[:2000])
    for name in ("text.jpg", "._photo.png", "Thumbs.db"):
        (folder / name).write_text("not a picture")

    assert run("predict", folder, "--out", out) == 1
    assert sorted(out.rglob("*.png")) == [out / "photo.png", out / "sub" / "turned é.png"]
    assert_is_map_of(torchsal.create_model("chm"), photo, out / "photo.png")
    np.testing.assert_array_equal(pixels_of(out / "sub" / "turned é.png"), pixels_of(out / "photo.png"))
    printed = capsys.readouterr()
    failures = [line for line in printed.err.splitlines() if line.startswith("failed")]
    assert len(failures) == 2
    assert "cut.png: damaged" in failures[0]
    assert "text.jpg: not an image" in failures[1]
    assert "2 of 4" in printed.out and "1 passed over without an image suffix (Thumbs.db)" in printed.out


def test_masks_and_overlays_and_a_second_run(photo, tmp_path):
    for _ in range(2):
        assert run("predict", photo, "--out", tmp_path, "--write", "mask", "overlay") == 0
    mask = pixels_of(tmp_path / "mask" / "photo.png")
    assert (set(mask.flat), mask[30, 60], mask[5, 5]) == ({0, 255}, 255, 0)
    assert pixels_of(tmp_path / "overlay" / "photo.png").shape == (60, 90, 3)


def test_options_and_weight_files_choose_the_model(photo, tmp_path):
    model = torchsal.create_model("hypergraph", hard=True)
    torchsal.save_weights(model, tmp_path / "weights.pt")
    for choice in (
        ["--weights", tmp_path / "weights.pt"],
        ["--model", "hypergraph", "--option", "hard=true"],
    ):
        assert run("predict", photo, "--out", tmp_path / "map.png", model=choice) == 0
        assert_is_map_of(model, photo, tmp_path / "map.png")


def test_cutout(photo, tmp_path):
    assert run("cutout", photo, "--out", tmp_path / "out") == 0
    rgba = pixels_of(tmp_path / "out" / "photo.png")
    assert rgba.shape == (60, 90, 4)
    assert rgba[30, 60].tolist() == [230, 30, 30, 255]
    assert not rgba[:, :20].any()


@pytest.mark.parametrize(
    ("command", "option", "value", "shape"),
    [
        ("crop", "--size", "40x30", (30, 40)),
        ("crop", "--aspect", "2:3", (60, 40)),
        ("retarget", "--size", "50%x60", (60, 45)),
    ],
)
def test_resizing_keeps_the_object(photo, tmp_path, command, option, value, shape):
    assert run(command, photo, "--out", tmp_path / "small.png", option, value) == 0
    assert pixels_of(tmp_path / "small.png").shape[:2] == shape
    assert reds(tmp_path / "small.png") >= 380


def test_a_protect_mask_is_obeyed_and_never_replaced(photo, tmp_path):
    protect = torch.zeros(1, 60, 90)
    protect[..., :30] = 1
    torchsal.write_image(protect, tmp_path / "protect.png")
    arguments = [photo, "--size", "30x60", "--protect", tmp_path / "protect.png", "--out"]
    assert run("retarget", *arguments, tmp_path / "small.png") == 0
    np.testing.assert_array_equal(pixels_of(tmp_path / "small.png"), pixels_of(photo)[:, :30])
    assert run("retarget", *arguments, tmp_path / "protect.png") == 1


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (["--model", "chn"], "expected one of"),
        (["--weights", "missing.pt"], "missing.pt"),
        ([*MODEL, "--option", "colour=3"], "colour"),
        ([*MODEL, "--faces"], "no face prior"),
    ],
)
def test_a_bad_choice_of_model_is_one_line(photo, tmp_path, capsys, choice, message):
    assert run("predict", photo, "--out", tmp_path / "out", model=choice) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


@posix_only
def test_a_terminated_run_leaves_whole_files_only(photo, tmp_path, monkeypatch, capsys):
    for index in range(40):
        (photo.parent / f"{index}.png").hardlink_to(photo)
    out, calls = tmp_path / "out", itertools.count()

    def terminate_at_the_third(saliency, kind):
        if next(calls) == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return saliency

    monkeypatch.setattr("torchsal.cli.predict.object_mask", terminate_at_the_third)
    assert run("predict", photo.parent, "--out", out, "--quiet", "--write", "mask") == 130
    assert capsys.readouterr().err == "torchsal predict: interrupted\n"
    assert {pixels_of(path).shape for path in out.iterdir() if path.name != LEDGER} == {(60, 90)}


def test_a_noisy_wall_gives_an_empty_result_and_a_notice(tmp_path, capsys):
    Image.fromarray(np.random.default_rng(0).normal(180, 4, (90, 120, 3)).astype("u1")).save(
        tmp_path / "wall.png"
    )
    for command in (["cutout"], ["predict", "--write", "mask", "--overwrite"]):
        assert (
            run(command[0], tmp_path / "wall.png", *command[1:], "--out", tmp_path / "out.png", model=[]) == 0
        )
        assert not pixels_of(tmp_path / "out.png").any()
        assert "wall.png: nothing stands out" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["cutout"], ["crop", "--aspect", "1"], ["retarget", "--size", "70x70"]])
def test_transparency_and_dpi_are_kept(command, tmp_path):
    distance = np.hypot(*np.mgrid[-40:40, -50:50])
    ring = np.where(((distance > 12) & (distance < 30))[..., None], [200, 30, 30, 255], 0).astype("u1")
    Image.fromarray(ring).save(tmp_path / "ring.png", dpi=(300, 300))
    assert run(command[0], tmp_path / "ring.png", *command[1:], "--out", tmp_path / "out.png") == 0
    with Image.open(tmp_path / "out.png") as result:
        assert result.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        assert result.getpixel((result.width // 2, result.height // 2))[3] == 0
        assert result.getpixel((result.width // 2, result.height // 2 + 18)) == (200, 30, 30, 255)


def test_a_product_photo(photo, tmp_path):
    options = ["--background", "#00f", "--trim", "--margin", "8", "--format", "jpeg", "--out", tmp_path]
    sizes = []
    for quality in (20, 98):
        assert run("cutout", photo, *options, "--quality", quality) == 0
        sizes.append((tmp_path / "photo.jpg").stat().st_size)
    pixels = pixels_of(tmp_path / "photo.jpg")
    assert sizes[0] < sizes[1] and 36 <= min(pixels.shape[:2]) <= max(pixels.shape[:2]) <= 44
    np.testing.assert_allclose(pixels[[1, 19], [1, 19]], [[0, 0, 255], [230, 30, 30]], atol=8)


def test_a_blurred_background_is_smooth_and_has_no_halo(photo, tmp_path):
    assert run("cutout", photo, "--background", "blur", "--out", tmp_path / "out.png") == 0
    before, after = pixels_of(photo), pixels_of(tmp_path / "out.png")
    behind = np.ones((60, 90), bool)
    behind[18:42, 48:72] = False
    assert (after[23:37, 53:67] == before[23:37, 53:67]).all()
    assert after[behind].std() < before[behind].std() / 3 and after[behind].max() < 80


def test_a_background_picture_fills_the_frame_unstretched_and_is_never_replaced(photo, tmp_path):
    stripes = np.zeros((30, 135, 3), np.uint8)
    stripes[:, 45:90] = (0, 0, 255)
    Image.fromarray(stripes).save(tmp_path / "wall.png")
    options = ["--background", tmp_path / "wall.png", "--overwrite", "--out"]
    assert run("cutout", photo, *options, tmp_path / "out.png") == 0
    assert pixels_of(tmp_path / "out.png")[[0, 59, 30], [0, 89, 60]].tolist() == [
        [0, 0, 255],
        [0, 0, 255],
        [230, 30, 30],
    ]
    assert run("cutout", photo, *options, tmp_path / "wall.png") == 1
    assert (pixels_of(tmp_path / "wall.png") == stripes).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "jpeg", "--out", "out"], "give a --background"),
        (["--quality", "80", "--out", "out"], "only JPEG and WebP"),
        (["--format", "webp", "--quality", "0", "--out", "out"], "from 1 to 100"),
        (["--format", "webp", "--out", "out.png"], "contradicts"),
        (["--margin", "5", "--out", "out"], "needs --trim"),
    ],
)
def test_options_that_do_not_go_together_are_refused_at_once(
    photo, tmp_path, monkeypatch, capsys, options, message
):
    monkeypatch.chdir(tmp_path)
    assert run("cutout", photo, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_a_second_run_can_skip_what_is_done(photo, tmp_path, capsys, kind):
    arguments = ["predict", photo.parent, "--out", tmp_path / "out", "--format", kind, "--skip-existing"]
    assert run(*arguments) == 0
    (done,) = tmp_path.glob("out/photo.*")
    before = done.stat().st_ino
    (photo.parent / "new.png").hardlink_to(photo)
    assert run(*arguments) == 0 and "1 skipped" in capsys.readouterr().out
    assert done.stat().st_ino == before and done.with_stem("new").exists()
    assert run(*arguments) == 0 and "2 skipped" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options", [["--model", "deep-fast"], ["--model", "svm", "--faces", "--ignore-head"]]
)
def test_the_astronaut_keeps_her_head(tmp_path, options):
    Image.fromarray(data.astronaut()).save(tmp_path / "in.png")
    assert (
        run("crop", tmp_path / "in.png", "--aspect", "16:9", "--out", tmp_path / "out.png", model=options)
        == 0
    )
    first_row = pixels_of(tmp_path / "out.png")[0]
    assert (data.astronaut() == first_row).all((1, 2)).argmax() < 35


@pytest.mark.parametrize("marks", [["--keep", "15,30", "--drop", "60,30"], ["--box", "2,17,28,43"]])
def test_marks_choose_the_object_in_the_upright_photo(photo, tmp_path, marks):
    pixels, exif = pixels_of(photo), Image.Exif()
    pixels[20:40, 5:25], exif[0x0112] = (40, 90, 200), 6
    Image.fromarray(np.rot90(pixels)).save(photo, exif=exif)
    model = ["--model", "fused-fast"]
    assert run("cutout", photo, *marks, "--out", tmp_path / "cutout.png", model=model) == 0
    alpha = pixels_of(tmp_path / "cutout.png")[..., 3]
    assert alpha[22:38, 7:23].all() and not alpha[:, 35:].any()
    assert run("crop", photo, *marks, "--size", "30x30", "--out", tmp_path / "crop.png", model=model) == 0
    assert (pixels_of(tmp_path / "crop.png")[..., 2] == 200).sum() == 400


def test_a_point_outside_the_photo_is_named(photo, tmp_path, capsys):
    assert run("predict", photo, "--keep", "90,5", "--out", tmp_path / "out") == 1
    assert "photo.png: the point 90,5 is outside the 90x60 photo" in capsys.readouterr().err


def test_each_file_of_several_frames_is_named(tmp_path, capsys):
    first, second = Image.new("RGB", (20, 20), "red"), Image.new("RGB", (20, 20), "blue")
    for name in ("a.gif", "b.webp", "c.png", "d.tif", "phone.mpo"):
        first.save(tmp_path / name, save_all=True, append_images=[second])
    first.save(tmp_path / "still.gif")
    with tifffile.TiffWriter(tmp_path / "with-thumbnail.tif") as file:
        file.write(np.array(first))
        file.write(np.array(first)[::2, ::2], subfiletype=1)
    assert run("predict", tmp_path, "--out", tmp_path / "out", "--quiet", model=["--model", "svm"]) == 0
    named = re.findall(r"(\w+\.\w+): only its first frame", capsys.readouterr().err)
    assert sorted(named) == ["a.gif", "b.webp", "c.png", "d.tif"]
