from pathlib import Path

import pytest
import torch
from PIL import Image

from tests.systems import posix_only
from tests.toys import Toy
from torchsal.apps import process_files
from torchsal.apps.planning import Plan
from torchsal.data.files.results import LEDGER
from torchsal.data.pairs import find_pairs

MODEL = Toy().eval()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(torch.randint(256, (4, 4, 3)).byte().numpy()).save(name)


def run(inputs, out, kind="map", **options):
    return process_files(MODEL, inputs, out, {kind: lambda _, saliency: saliency}, progress=False, **options)


def targets(*arguments, **options):
    return [target.as_posix() for job in Plan(*arguments, **options).jobs for target in job.targets]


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
        Plan(["in"], out, overwrite=True)


@pytest.mark.parametrize("skip_existing", [False, True])
@pytest.mark.parametrize("name", ["o.png", "o.bmp"])
def test_only_an_unchanged_result_of_the_same_job_and_photo_is_replaced(name, skip_existing):
    make("a/x.jpg", "b/x.jpg")
    run("a", name)
    result = Path(name).read_bytes()
    for inputs, kind, reason in (
        ("b", "map", "made from another input"),
        ("a", "crop", r"another job \(map"),
    ):
        with pytest.raises(FileExistsError, match=reason):
            run(inputs, name, kind, skip_existing=skip_existing)
    assert Path(name).read_bytes() == result
    assert len(run(Path("a").rename("moved"), name, skip_existing=skip_existing).skipped) == skip_existing
    assert len(run("b", name, skip_existing=skip_existing, overwrite=True)) == 1
    assert Path(name).read_bytes() != result
    assert Path.cwd().name not in Path(LEDGER).read_text()


def test_a_retouched_result_is_done_and_never_replaced_unasked():
    make("p/x.jpg", "theirs/x.png")
    run("p", "p/crops", "crop")
    make("p/crops/x.png")
    with pytest.raises(FileExistsError, match="has changed since"):
        run("p", "p/crops", "crop")
    assert len(run("p", "p/crops", "crop", skip_existing=True, overwrite=True).skipped) == 1
    assert len(run("p", "p/crops", "crop", overwrite=True)) == 1
    with pytest.raises(FileExistsError, match="no known result"):
        run("p", "theirs", skip_existing=True)


def test_a_file_that_comes_during_the_run_is_kept():
    make("x.jpg")
    outcomes = process_files(MODEL, "x.jpg", "o.png", {"map": lambda _, saliency: make("o.png") or saliency})
    assert "no known result" in outcomes.popitem()[1] and Image.open("o.png").mode == "RGB"


def test_a_kill_at_any_moment_leaves_the_result_its_owner():
    make("x.jpg")
    run("x.jpg", "o.png")
    first = Path("o.png").read_bytes()
    process_files(MODEL, "x.jpg", "o.png", {"map": lambda _, saliency: 1 - saliency})
    Path("o.png").write_bytes(first)  # noted, but not yet replaced
    Path(LEDGER).write_text(Path(LEDGER).read_text() + '\n["o.png", "cut sh')
    assert list(run("x.jpg", "o.png").values()) == list(run("x.jpg", "o.png").values()) == [None]


@pytest.mark.parametrize("kind", ["map", "cutout"])
@pytest.mark.parametrize("first", ["p", "p/results"])
def test_results_among_the_photos_are_no_photos(first, kind):
    make("p/x.jpg")
    run("p", first, kind)
    assert targets(["p"], "elsewhere") == ["elsewhere/x.png"]
    assert targets(["p"], first, [kind]) == [f"{first}/x.png"]
    make("p/x.jpg")  # the photo is edited
    assert targets(["p"], first, [kind], overwrite=True) == [f"{first}/x.png"]


def test_a_map_is_never_a_photo_but_a_crop_of_another_photo_is():
    make("q/2023/x.jpg", "other/x.jpg")
    run("other", "q/2024", "crop")
    run("other", "q/old")
    assert targets(["q"], "q/maps") == ["q/maps/2023/x.png", "q/maps/2024/x.png"]
    assert targets(["q/old"], "q/old/crops") == ["q/old/crops/x.png"]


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
        Plan(inputs, out)


@pytest.mark.parametrize("option", ["overwrite", "skip_existing"])
def test_a_photo_that_took_the_name_of_a_result_is_neither_replaced_nor_passed_over(option):
    make("in/x.jpg")
    run(["in"], "in")
    make("in/x.png")
    with pytest.raises(ValueError, match="may now be a photo"):
        run(["in"], "in", **{option: True})


def test_own_maps_are_neither_the_masks_nor_the_photos_of_a_data_set():
    make("alone/x.jpg", "set/images/x.jpg")
    run(["alone"], "alone")
    with pytest.raises(ValueError, match="png is a result of torchsal's, and no true mask"):
        find_pairs("alone")
    run(["set/images"], "set/masks")  # which says what they are meant for
    run(["set/images"], "set/images/maps")
    assert [(pair.image, pair.mask) for pair in find_pairs("set")] == [
        (Path("set/images/x.jpg"), Path("set/masks/x.png"))
    ]
