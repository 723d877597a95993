import errno
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data
from torch import nn

import torchsal
from torchsal.apps import batching, process_files


class Red(nn.Module):
    def __init__(self, on_call=lambda: None):
        super().__init__()
        self.on_call = on_call

    def forward(self, images):
        self.on_call()
        return images[:, :1]


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(8):
        Image.new("RGB", (10 + index, 10), (index, 99, 99)).save(tmp_path / "in" / f"{index}.png")
    return tmp_path / "in"


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


def test_photos_are_worked_on_side_by_side_and_each_gets_its_own_map(photos, tmp_path):
    outcomes = process_files(Red(threading.Barrier(2, timeout=20).wait), photos, tmp_path / "out")
    assert list(outcomes.values()) == [None] * 8
    for index in range(8):
        np.testing.assert_array_equal(
            Image.open(tmp_path / "out" / f"{index}.png"), np.full((10, 10 + index), index)
        )


def test_photos_of_any_size_share_a_batch_and_get_the_map_they_would_alone(tmp_path):
    for index, photo in enumerate([data.chelsea(), data.coffee()[:200, ::3], data.astronaut()[::9, ::9]] * 2):
        Image.fromarray(photo[index:]).save(tmp_path / f"{index}.bmp")
    (tmp_path / "1.bmp").write_bytes((tmp_path / "1.bmp").read_bytes()[:500])
    model, sizes = torchsal.create_model("fused-fast"), []
    model.register_forward_hook(lambda module, inputs, maps: sizes.append(len(maps)))
    outcomes = process_files(model, tmp_path, tmp_path / "out")
    assert sorted(sizes) == [2, 3] and [job.source.stem for job in outcomes if outcomes[job]] == ["1"]
    for stem in "02345":
        alone = model(torchsal.read_image(tmp_path / f"{stem}.bmp")[None])[0]
        assert (torchsal.read_map(tmp_path / "out" / f"{stem}.png") - alone).abs().max() < 1 / 255


def test_large_photos_take_turns(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "PIXELS_IN_FLIGHT", 150)
    done_at_each_start = []
    model = Red(lambda: done_at_each_start.append(len(list(tmp_path.glob("out/*.png")))))
    process_files(model, photos, tmp_path / "out")
    assert done_at_each_start == list(range(8))


def test_a_photo_that_the_model_fails_on_does_not_stop_the_others(photos, tmp_path):
    outcomes = process_files(nn.Conv2d(3, 1, (1, 11)), photos, tmp_path / "out")
    assert [job.source.name for job, failure in outcomes.items() if failure] == ["0.png"]
    assert len(list(tmp_path.glob("out/*.png"))) == 7


def test_an_interruption_stops_the_run_and_leaves_whole_files(photos, tmp_path):
    def render(image, saliency):
        if image.shape[-1] >= 12:
            raise KeyboardInterrupt
        return saliency

    with pytest.raises(KeyboardInterrupt):
        process_files(Red(), photos, tmp_path / "out", {"map": render})
    assert sorted(np.array(Image.open(path)).shape for path in tmp_path.glob("out/*.png")) == [
        (10, 10),
        (10, 11),
    ]


def test_a_map_of_nan_is_a_failure(photos, tmp_path):
    outcomes = process_files(nn.Sequential(Red(), nn.Threshold(2, torch.nan)), photos, tmp_path / "out")
    assert all("NaN" in failure for failure in outcomes.values()) and not (tmp_path / "out").exists()


def test_a_folder_that_cannot_be_written_is_refused_before_any_work(photos, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("os.open", refuse)  # permissions would not stop a test that runs as root
    with pytest.raises(OSError, match=r"cannot write to .*out: Read-only file system"):
        process_files(Red(pytest.fail), photos, tmp_path / "out")


MANY_SHAPES = """
import torch, torchsal
for index in range(900):
    torch.conv2d(torch.zeros(1, 16, 40 + index // 30, 40 + index % 30), torch.zeros(16, 16, 3, 3))
    if index in (299, 899):
        print(int(open("/proc/self/statm").read().split()[1]) // 256)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts memory as Linux does")
def test_memory_levels_off_over_many_shapes():
    early, late = map(int, subprocess.check_output([sys.executable, "-c", MANY_SHAPES]).split())
    assert late - early < 20  # megabytes
