import unicodedata

import pytest
from PIL import Image

from tests.toys import make_data
from torchsal.data.pairs import find_pairs


def picture(path, size=(8, 6), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size, 255).save(path, **options)


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("images", "masks"),
        ("images", "ground_truth_mask"),
        ("DUTS-TE-Image", "DUTS-TE-Mask"),
        ("DUTS-TR/DUTS-TR-Image", "DUTS-TR/DUTS-TR-Mask"),
        ("MSRA10K_Imgs_GT/Imgs", "MSRA10K_Imgs_GT/Imgs"),
        (".", "."),
        ("MSRA-B", "MSRA-B"),
        (".", "binarymasks"),
        ("Imgs", "GT"),
        ("images/test", "gt"),
        ("DUT-OMRON-image", "pixelwiseGT-new-PNG"),
    ],
)
def test_published_layouts_are_recognised(tmp_path, images, masks):
    make_data(tmp_path, 2, images, masks)
    for litter in (".DS_Store", "._0.png", "Thumbs.db"):
        (tmp_path / masks / litter).write_bytes(b"litter")
    assert find_pairs(tmp_path) == [
        (name, tmp_path / images / f"{name}.jpg", tmp_path / masks / f"{name}.png", ()) for name in "01"
    ]


def test_other_layouts_need_the_masks_named(tmp_path):
    make_data(tmp_path, 2, "a", "b")
    with pytest.raises(ValueError, match=r"found no masks in .* it holds a/, b/"):
        find_pairs(tmp_path)
    assert len(find_pairs(tmp_path / "a", tmp_path / "b")) == 2


def test_two_candidate_folders_are_not_guessed_between(tmp_path):
    make_data(tmp_path, 1, "images", "gt")
    picture(tmp_path / "edge_labels" / "0.png")
    with pytest.raises(ValueError, match="cannot tell which of edge_labels, gt"):
        find_pairs(tmp_path)


def test_repeated_stems_pair_by_sub_folder_and_accents_in_either_form(tmp_path):
    for folder in ("cats", "dogs"):
        picture(tmp_path / "images" / folder / unicodedata.normalize("NFD", "é 1.v2.JPG"))
        picture(tmp_path / "masks" / folder / "é 1.v2.png")
    pairs = find_pairs(tmp_path)
    assert [(pair.name, pair.image.parent.name) for pair in pairs] == [
        ("cats/é 1.v2", "cats"),
        ("dogs/é 1.v2", "dogs"),
    ]


def test_every_fault_is_named_at_once(tmp_path):
    make_data(tmp_path)
    (tmp_path / "masks" / "0.png").unlink()
    (tmp_path / "images" / "1.jpg").unlink()
    picture(tmp_path / "images" / "2.png")
    picture(tmp_path / "masks" / "3.png", (50, 10))
    (tmp_path / "images" / "4.jpg").write_bytes((tmp_path / "images" / "4.jpg").read_bytes()[:700])
    with pytest.raises(ValueError, match="cannot use the data") as raised:
        find_pairs(tmp_path)
    faults = str(raised.value).replace(f"{tmp_path}/", "").splitlines()[1:]
    assert [fault.strip().split(" (")[0] for fault in faults] == [
        "duplicate name: images/2.jpg and images/2.png",
        "no mask for images/0.jpg",
        "no photo for masks/1.png",
        "images/3.jpg is 26x24, but its mask masks/3.png is 50x10",
        "images/4.jpg: damaged or truncated image",
    ]


def test_sizes_are_compared_upright_and_up_to_scale(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(tmp_path / "images" / "a.jpg", (41, 81), exif=exif)
    picture(tmp_path / "masks" / "a.png", (40, 20))
    assert len(find_pairs(tmp_path)) == 1


def test_saved_maps_may_have_any_size_but_may_not_be_missing_or_on_their_side(tmp_path):
    for name in "ab":
        picture(tmp_path / "masks" / f"{name}.png", (40, 20))
    picture(tmp_path / "maps" / "a.png", (20, 40))
    with pytest.raises(ValueError, match=r"(?s)no map in .*b\.png.*a\.png is 20x40"):
        find_pairs(tmp_path, maps=[tmp_path / "maps"], need_images=False)
    for name in "abc":
        picture(tmp_path / "maps" / f"{name}.png", (16, 16))
    pairs = find_pairs(tmp_path, maps=[tmp_path / "maps"], need_images=False)
    assert [pair.maps for pair in pairs] == [(tmp_path / "maps" / f"{name}.png",) for name in "ab"]
