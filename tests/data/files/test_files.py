import pytest

from tests.systems import posix_only
from torchsal.data import atomic_write, find_images


@posix_only
def test_images_are_found_in_order_and_litter_is_not(tmp_path):
    photos = ["a.JPG", "b c.png", "sub/deeper/é.webp", "x.jpg/inside.tif"]
    litter = [
        ".DS_Store",
        "._a.JPG",
        "Thumbs.db",
        "notes.txt",
        "__MACOSX/a.jpg",
        ".cache/a.jpg",
        "@eaDir/a.jpg",
    ]
    for name in litter + photos[::-1]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in photos]


@posix_only
def test_a_linked_folder_is_followed(tmp_path):
    for name in ("photos", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "a.jpg").touch()
    (tmp_path / "photos" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "photos")
    assert find_images(tmp_path / "photos") == [tmp_path / "photos" / "link" / "a.jpg"]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new" / "a.txt"
    with atomic_write(path) as temporary:
        temporary.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "a.txt").touch()
    path.chmod(mode)
    with atomic_write(path) as temporary:
        temporary.write_text("secret")
        assert temporary.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("secret", mode)
