import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from torchsal.data import read_mask
from torchsal.data.masks import read_labels

Y, X = np.mgrid[:48, :64]
DISTANCE = np.hypot(Y - 20, X - 40)
DISC = DISTANCE < 14
TWO_LABELS = DISC * (1 + (X > 40))
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0] + [0, 0, 0] * 252 + [224, 224, 192]


def grey(values, dtype=np.uint8):
    return Image.fromarray(values.astype(dtype))


def painted(colours, labels=DISC):
    return grey(np.array(colours)[labels.astype(int)])


def indexed(palette, labels=DISC):
    image = grey(labels)
    image.putpalette(palette)
    return image


LOSSLESS = {
    "0/1": grey(DISC),
    "0/255": grey(DISC * 255),
    "0/128": grey(DISC * 128),
    "labels": grey(TWO_LABELS),
    "1-bit": Image.fromarray(DISC),
    "16-bit": grey(DISC * 65535, np.uint16),
    "16-bit 0/1": grey(DISC, np.uint16),
    "16-bit 0/255": grey(DISC * 255, np.uint16),
    "graded": grey(np.where(DISC, 129 + X, 128 - X)),
    "votes of 12": grey(np.where(DISC, 255, 21 * (DISTANCE < 20))),
    "RGB": painted([[0, 0, 0], [255, 255, 255]]),
    "RGB 0/1": painted([[0, 0, 0], [1, 1, 1]]),
    "blue": painted([[0, 0, 0], [0, 0, 255]]),
    "colour labels": painted([[0, 0, 0], [64, 0, 0], [255, 255, 0]], TWO_LABELS),
    "VOC": indexed(VOC, TWO_LABELS),
    "VOC with void": indexed(VOC, np.where(DISC, 1, 255 * (DISTANCE < 16))),
    "palette, white first": indexed([255, 255, 255, 0, 0, 0], ~DISC),
    "palette, red first": indexed([128, 0, 0, 0, 0, 0], ~DISC),
    "palette without black": indexed([68, 1, 84, 253, 231, 37]),
    "opaque RGBA": painted([[0, 0, 0, 255], [255, 255, 255, 255]]),
    "white on hidden white": painted([[255, 255, 255, 0], [255, 255, 255, 255]]),
    "black on nothing": painted([[0, 0, 0, 0], [0, 0, 0, 255]]),
    "clear margin": painted([[0, 0, 0, 255], [255] * 4, [255, 255, 255, 0]], DISC + 2 * (X < 4)),
}


@pytest.mark.parametrize("kind", LOSSLESS)
def test_the_foreground_is_what_the_author_meant(tmp_path, kind):
    LOSSLESS[kind].save(tmp_path / "mask.png")
    mask = read_mask(tmp_path / "mask.png")
    assert mask.dtype == torch.bool
    np.testing.assert_array_equal(mask, DISC[None])


@pytest.mark.parametrize("kind", ["0/255", "0/128", "RGB", "blue", "VOC"])
def test_jpeg_ringing_is_not_foreground(tmp_path, kind):
    LOSSLESS[kind].convert("RGB").save(tmp_path / "mask.jpg", quality=75)
    wrong = read_mask(tmp_path / "mask.jpg")[0].numpy() != DISC
    assert not wrong[abs(DISTANCE - 14) > 2].any()
    assert wrong.sum() < 0.1 * DISC.sum()


def test_float_masks_split_at_a_half(tmp_path):
    grey(np.where(DISC, 0.6, 0.4), np.float32).save(tmp_path / "mask.tif")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.tif"), DISC[None])


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "I;16"])
def test_empty_and_full_masks(tmp_path, mode):
    Image.new(mode, (5, 4)).save(tmp_path / "empty.png")
    Image.new("L", (5, 4), 255).convert(mode).save(tmp_path / "full.png")
    assert not read_mask(tmp_path / "empty.png").any()
    assert read_mask(tmp_path / "full.png").all()


@pytest.mark.parametrize(
    "image",
    [
        grey(TWO_LABELS + 1),
        painted([[255, 255, 255], [255, 0, 0]]),
        grey(np.where(DISC, 1, 255 * (DISTANCE < 16))),
        grey(np.where(DISC, 7 * TWO_LABELS, 255 * (DISTANCE < 16))),
        grey(np.where(DISTANCE < 5, 1, 255 * (DISTANCE < 9))),
    ],
)
def test_an_ambiguous_mask_is_refused_with_its_cause(tmp_path, image):
    image.save(tmp_path / "mask.png")
    with pytest.raises(ValueError, match=r"mask\.png: cannot tell"):
        read_mask(tmp_path / "mask.png")


def test_16_bits_of_colour_never_pass_for_an_empty_mask(tmp_path):
    cv2.imwrite(str(tmp_path / "full.png"), np.dstack([DISC] * 3).astype(np.uint16) * 65535)
    np.testing.assert_array_equal(read_mask(tmp_path / "full.png"), DISC[None])
    for name in ("labels.png", "labels.tif"):
        cv2.imwrite(str(tmp_path / name), np.dstack([DISC] * 3).astype(np.uint16))
        with pytest.raises(ValueError, match="16 bits of colour"):
            read_mask(tmp_path / name)


RING = ~DISC & (DISTANCE < 16)


@pytest.mark.parametrize(
    ("image", "level"),
    [
        (grey(255 * DISC + 128 * RING), 128),
        (grey(255 * DISC + 128 * RING).convert("RGB"), 128),
        (grey(255 * DISC + 128 * RING).convert("LA"), 128),
        (indexed([0, 0, 0, 255, 255, 255, 128, 128, 128], DISC + 2 * RING), 128),
        (grey(DISC + 255 * RING), 255),
        (grey(7 * TWO_LABELS + 255 * RING), 255),
        (grey(DISC + 65535 * RING, np.uint16), 65535),
        (indexed(VOC, TWO_LABELS + 255 * RING), 255),
        (indexed(VOC, TWO_LABELS + 255 * RING).convert("RGB"), 255),
    ],
)
def test_an_ignored_level_is_neither_object_nor_background(tmp_path, image, level):
    image.save(tmp_path / "mask.png")
    np.testing.assert_array_equal(torch.cat(read_labels(tmp_path / "mask.png", level)), [DISC, RING])


@pytest.mark.parametrize(("name", "message"), [("mask.png", "which of the labels"), ("mask.jpg", "lossless")])
def test_labels_that_ignoring_leaves_in_doubt_are_refused(tmp_path, name, message):
    grey(TWO_LABELS).save(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        read_labels(tmp_path / name, ignore=0)
