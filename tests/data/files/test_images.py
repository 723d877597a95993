import struct
import sys
import zlib
from io import BytesIO
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from PIL import Image, ImageCms, ImageOps

from torchsal.data import find_images, read_dpi, read_image, read_map, write_image

COLOURS = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200], [240, 240, 20], [0, 0, 0], [90, 90, 90]])
PIXELS = COLOURS.reshape(2, 3, 3).repeat(32, 0).repeat(32, 1).astype(np.uint8)
PHOTO = Image.fromarray(PIXELS)
RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


def levels(path):
    return read_image(path).permute(1, 2, 0).numpy() * 255


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def raw_png(width, height, depth, colour_type, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", body) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "RGB"),
        ("a.png", "RGBA"),
        ("a.png", "P"),
        ("a.gif", "P"),
        ("a.bmp", "RGB"),
        ("a.tif", "RGB"),
        ("a.tif", "CMYK"),
        ("a.jpg", "CMYK"),
        ("a.webp", "RGB"),
        ("a.ppm", "RGB"),
        ("my photo é 猫.JPG", "RGB"),
    ],
)
def test_every_format_reads_as_the_plain_file(tmp_path, name, mode):
    picture = PHOTO.quantize() if mode == "P" else PHOTO.convert(mode)
    options = {"quality": 100, "subsampling": 0} if name.lower().endswith("jpg") else {"lossless": True}
    picture.save(tmp_path / name, **options)
    image = read_image(tmp_path / name)
    assert image.dtype == torch.float32
    assert image.is_contiguous()
    np.testing.assert_allclose(levels(tmp_path / name), PIXELS, atol=2 if "quality" in options else 1e-4)


def test_content_decides_the_format_not_the_suffix(tmp_path):
    PHOTO.save(tmp_path / "a.jpg", "PNG")
    np.testing.assert_allclose(levels(tmp_path / "a.jpg"), PIXELS, atol=1e-4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation):
    stored = {
        1: PIXELS,
        2: PIXELS[:, ::-1],
        3: PIXELS[::-1, ::-1],
        4: PIXELS[::-1],
        5: PIXELS.swapaxes(0, 1),
        6: np.rot90(PIXELS),
        7: PIXELS[::-1, ::-1].swapaxes(0, 1),
        8: np.rot90(PIXELS, -1),
    }[orientation]
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    assert np.abs(levels(tmp_path / f"a.{suffix}") - PIXELS).mean() < 4


def test_a_malformed_exif_tag_does_not_spoil_the_photo(tmp_path):
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 4, b"abc\0")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + resolution_as_text + bytes(4)
    PHOTO.save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == (3, 96, 64)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", RAMP),
        ("a.png", RAMP.astype(np.uint16) * 257),
        ("a.tif", (RAMP.astype(np.uint16) * 257).astype(">u2")),
        ("a.pgm", RAMP.astype(np.uint16) * 257),
        ("a.tif", RAMP.astype(np.float32) / 255),
    ],
)
def test_grey_of_any_depth_is_scaled(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    np.testing.assert_allclose(levels(tmp_path / name), np.stack([RAMP] * 3, -1), atol=1e-3)
    np.testing.assert_allclose(read_map(tmp_path / name), RAMP[None] / 255, atol=1e-6)


def test_16_bit_rgb_is_scaled(tmp_path):
    rows = [(row.astype(np.uint16) * 257).astype(">u2").tobytes() for row in PIXELS]
    (tmp_path / "a.png").write_bytes(raw_png(96, 64, 16, 2, rows))
    np.testing.assert_allclose(levels(tmp_path / "a.png"), PIXELS, atol=1e-4)


def test_floats_of_unknown_scale_are_refused(tmp_path):
    Image.fromarray(RAMP.astype(np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="from 0 to 1, got 0 to 255"):
        read_image(tmp_path / "a.tif")


def test_transparency_is_composited_on_white(tmp_path):
    rgba = np.random.default_rng(0).integers(0, 256, (16, 16, 4), dtype=np.uint8)
    rgba[:8, :, 3] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    alpha = rgba[..., 3:] / 255
    np.testing.assert_allclose(levels(tmp_path / "a.png"), rgba[..., :3] * alpha + 255 * (1 - alpha), atol=1)
    assert (read_image(tmp_path / "a.png")[:, :8] == 1).all()


@pytest.mark.parametrize("kind", ["palette", "gif", "rgb", "grey", "deep grey"])
def test_a_transparent_colour_is_white(tmp_path, kind):
    picture, key = {
        "palette": (PHOTO.quantize(), PHOTO.quantize().getpixel((0, 0))),
        "gif": (PHOTO.quantize(), PHOTO.quantize().getpixel((0, 0))),
        "rgb": (PHOTO, (200, 30, 30)),
        "grey": (Image.fromarray(RAMP), 0),
        "deep grey": (Image.fromarray(RAMP.astype(np.uint16) * 257), 0),
    }[kind]
    picture.save(tmp_path / "a", "GIF" if kind == "gif" else "PNG", transparency=key)
    image = read_image(tmp_path / "a")
    assert (image[:, 0, 0] == 1).all()
    assert (image[:, -1, 0] < 1).all()


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.fromarray(PIXELS[..., ::-1]).save(tmp_path / "swapped.png", icc_profile=swapped)
    PHOTO.save(tmp_path / "damaged.png", icc_profile=b"nonsense")
    for name in ("swapped.png", "damaged.png"):
        np.testing.assert_allclose(levels(tmp_path / name), PIXELS, atol=1.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "gif"])
def test_a_truncated_file_is_named(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)).save(path)
    whole = path.read_bytes()
    for length in (0, 10, 40, len(whole) // 2, len(whole) * 9 // 10):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=rf"a\.{suffix}: (damaged|not an image)"):
            read_image(path)


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_past_the_limit_is_refused_from_the_header(tmp_path, side):
    (tmp_path / "a.png").write_bytes(raw_png(side, side, 8, 2, []))
    pillow_limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(ValueError, match="limit of 250 megapixels"):
        read_image(tmp_path / "a.png")
    assert pillow_limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "avif", "webp", "gif", "jp2"])
def test_pillows_lower_limit_does_not_apply(tmp_path, monkeypatch, suffix):
    PHOTO.save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_image(tmp_path / f"a.{suffix}").shape == (3, 64, 96)


def test_a_map_may_be_grey_rgb_but_not_a_heat_map(tmp_path):
    Image.fromarray(RAMP).convert("RGB").save(tmp_path / "grey.png")
    np.testing.assert_allclose(read_map(tmp_path / "grey.png"), RAMP[None] / 255, atol=1e-6)
    ImageOps.colorize(Image.fromarray(RAMP), "blue", "red").save(tmp_path / "heat.png")
    with pytest.raises(ValueError, match="expected a grey saliency map"):
        read_map(tmp_path / "heat.png")


@pytest.mark.parametrize(("channels", "mode"), [(1, "L"), (3, "RGB"), (4, "RGBA")])
def test_writing_rounds_to_8_bits(tmp_path, channels, mode):
    image = torch.rand(channels, 300, 7, generator=torch.Generator().manual_seed(0))
    write_image(image, tmp_path / "new" / "a.png")
    with Image.open(tmp_path / "new" / "a.png") as written:
        assert written.mode == mode
        np.testing.assert_allclose(np.atleast_3d(written), image.permute(1, 2, 0) * 255, atol=0.501)


def test_an_open_file_is_written_in_the_format_asked_for(tmp_path):
    image = torch.from_numpy(PIXELS).permute(2, 0, 1) / 255
    write_image(image, plain := BytesIO())
    write_image(image, lossy := BytesIO(), suffix=".jpg", quality=80)
    with (tmp_path / "a.webp").open("wb") as file:
        write_image(image, file)
    assert [Image.open(each).format for each in (plain, lossy, file.name)] == ["PNG", "JPEG", "WEBP"]
    assert read_image(plain).equal(image)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_bytes_open_files_and_pil_images_read_as_the_path_does(tmp_path, suffix):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[0x0112] = 6
    PHOTO.save(path, exif=exif, icc_profile=imagecodecs.cms_profile("adobergb"))
    expected, content, loaded = read_image(path), path.read_bytes(), Image.open(path)
    loaded.load()
    stream = SimpleNamespace(read=lambda: content)
    with path.open("rb") as file, Image.open(path) as fresh:
        for source in (content, bytearray(content), BytesIO(content), stream, file, fresh, loaded) * 2:
            assert read_image(source).equal(expected), source
    assert expected.shape == (3, 96, 64)
    with pytest.raises(ValueError, match="the given image: not an image"):
        read_image(b"text")
    with pytest.raises(TypeError, match="or a PIL image, got ndarray"):
        read_image(PIXELS)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(("bands", "photometric"), [(13, "minisblack"), (13, "rgb"), (3, "minisblack")])
def test_a_tiff_of_many_bands_is_refused_with_their_count(tmp_path, dtype, bands, photometric):
    samples = np.zeros((8, 8, bands), dtype)
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric=photometric, planarconfig="contig")
    with pytest.raises(ValueError, match=f"a.tif: cannot tell which of its {bands} bands"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_fourth_band_is_alpha_only_if_a_tag_says_so(dtype):
    samples = stored_as(np.dstack([PIXELS, PIXELS[..., 0]]), dtype)
    tifffile.imwrite(file := BytesIO(), samples, photometric="rgb", extrasamples=["unspecified"])
    untagged = file.getvalue().replace(struct.pack("<HHI", 338, 3, 1), struct.pack("<HHI", 65000, 3, 1))
    for source in (file, untagged, Image.open(BytesIO(untagged))):
        np.testing.assert_allclose(
            read_image(source, keep_alpha=True).permute(1, 2, 0) * 255, PIXELS, atol=0.1
        )


def test_a_sound_file_of_a_rare_variant_is_not_called_damaged():
    header = struct.pack("<IiiHHI5I3I", 40, 2, 2, 1, 16, 3, *[0] * 5, 0xF00, 0xF0, 0xF)
    with pytest.raises(ValueError, match="unsupported variant"):
        read_image(struct.pack("<2sIII", b"BM", 74, 0, 66) + header + bytes(8))


def test_writing_refuses_what_would_be_wrong(tmp_path):
    with pytest.raises(ValueError, match="cannot write 4 channels"):
        write_image(torch.zeros(4, 2, 2), tmp_path / "a.jpg")
    with pytest.raises(ValueError, match=r"got \(1, 1, 2, 2\)"):
        write_image(torch.zeros(1, 1, 2, 2), tmp_path / "a.png")
    with pytest.raises(TypeError, match="uint8"):
        write_image(torch.zeros(1, 2, 2, dtype=torch.uint8), tmp_path / "a.png")
    with pytest.raises(ValueError, match="NaN"):
        write_image(torch.tensor([[[0.0, torch.nan]]]), tmp_path / "a.png")
    with pytest.raises(ValueError, match="only JPEG and WebP have a quality"):
        write_image(torch.zeros(1, 2, 2), tmp_path / "a.png", quality=80)
    assert not list(tmp_path.iterdir())


def stored_as(pixels, dtype):
    return (pixels / 255 * (np.iinfo(dtype).max if np.dtype(dtype).kind in "ui" else 1)).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "tile": (32, 32)}, {"bigtiff": True}])
def test_a_tiff_of_any_depth_and_layout_is_the_photo(tmp_path, dtype, options):
    path, grey, rgb = tmp_path / "a.tif", PIXELS[..., :1], stored_as(PIXELS, dtype)
    for samples, layout, expected in [
        (rgb, {"photometric": "rgb"}, PIXELS),
        (rgb.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, PIXELS),
        (np.rot90(rgb), {"photometric": "rgb", "extratags": [(274, "H", 1, 6, True)]}, PIXELS),
        (rgb[..., 0], {"photometric": "minisblack"}, grey.repeat(3, -1)),
        (rgb[..., 0], {"photometric": "miniswhite"}, 255 - grey.repeat(3, -1)),
    ]:
        tifffile.imwrite(path, samples, **layout, **options)
        np.testing.assert_allclose(levels(path), expected, atol=0.1, err_msg=str(layout))


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha"])
def test_a_deep_tiff_keeps_its_alpha(tmp_path, extra):
    rgba = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 102)])
    samples = rgba * ([0.4, 0.4, 0.4, 1] if extra == "assocalpha" else 1)
    tifffile.imwrite(tmp_path / "a.tif", stored_as(samples, "u2"), photometric="rgb", extrasamples=[extra])
    np.testing.assert_allclose(
        read_image(tmp_path / "a.tif", keep_alpha=True).permute(1, 2, 0) * 255, rgba, atol=0.01
    )


def test_a_deep_tiff_that_is_cut_short_or_out_of_range_is_named(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PIXELS.astype("f4"), photometric="rgb")
    with pytest.raises(ValueError, match=r"a\.tif: expected values from 0 to 1, got 0 to 240"):
        read_image(path)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ValueError, match=r"a\.tif: damaged"):
        read_image(path)


@pytest.mark.parametrize("kind", ["8 bits", "palette", "deep png", "float tiff", "grey", "deep grey"])
def test_a_linear_profile_is_converted_whatever_its_name(tmp_path, kind):
    primaries = {"whitepoint": [0.3127, 0.329, 1], "primaries": [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]}
    profile = imagecodecs.cms_profile("rgb", gamma=1.0, **primaries)
    profile = profile.replace("RGB built-in".encode("utf-16-be"), "linear sRGB ".encode("utf-16-be"))
    path, linear = tmp_path / "a", np.dstack([RAMP, RAMP[::-1], RAMP // 2]) / 255
    if "grey" in kind:
        profile, linear = imagecodecs.cms_profile("gray", gamma=1.0), linear[..., :1]
    if "deep" in kind or "float" in kind:
        linear = np.rint(linear**2 * 65535) / 65535  # shadows that 8 bits cannot hold
    else:
        linear = np.rint(linear * 255) / 255
    if kind == "float tiff":
        tifffile.imwrite(path, linear.astype("f4"), photometric="rgb", iccprofile=profile)
    elif kind == "deep png":
        plain = raw_png(32, 8, 16, 2, [np.rint(row * 65535).astype(">u2").tobytes() for row in linear])
        path.write_bytes(plain[:33] + chunk(b"iCCP", b"a\0\0" + zlib.compress(profile)) + plain[33:])
    else:
        dtype = np.uint16 if kind == "deep grey" else np.uint8
        picture = Image.fromarray(np.rint(linear.squeeze() * np.iinfo(dtype).max).astype(dtype))
        if kind == "palette":
            picture = picture.quantize()
            linear = np.asarray(picture.convert("RGB")) / 255
        picture.save(path, "PNG", icc_profile=profile)
    expected = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear) * 255
    assert np.abs(levels(path) - expected).max() < 1.5


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, options):
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif[0x0112] = 6
    noise = np.random.default_rng(0).integers(0, 256, (64, 48, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path, exif=exif, **options)
    whole, expected = path.read_bytes(), read_image(path)
    for missing in (1, 2):
        path.write_bytes(whole[:-missing])
        assert read_image(path).equal(expected)
    markers = [whole.find(b"\xff\xd1"), whole.find(b"\xff\xc4", whole.find(b"\xff\xda"))]
    for length in [-8, -40, -400, *(place for place in markers if place > 0)]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged or truncated"):
            read_image(path)


def test_heic_is_read_upright_or_its_extra_is_named(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = pillow_heif.from_bytes("RGB", (64, 96), np.rot90(PIXELS).tobytes())
    stored.save(tmp_path / "a.heic", quality=-1, chroma=444, exif=exif.tobytes())
    assert np.abs(levels(tmp_path / "a.heic") - PIXELS).mean() < 2
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match=r"a\.heic: HEIC needs pillow-heif: run pip install .\.\[heif\]"):
        read_image(tmp_path / "a.heic")


def test_rarer_formats_are_found_and_read(tmp_path):
    PHOTO.save(tmp_path / "a.mpo", save_all=True, append_images=[ImageOps.invert(PHOTO)], subsampling=0)
    PHOTO.save(tmp_path / "b.j2k")
    PHOTO.save(tmp_path / "c.avif", quality=100, subsampling="4:4:4")
    assert [np.abs(levels(path) - PIXELS).mean() < 2 for path in find_images(tmp_path)] == [True] * 3


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp"])
def test_dpi_is_written_and_read(tmp_path, suffix):
    write_image(torch.zeros(3, 4, 4), tmp_path / f"a.{suffix}", dpi=(300, 150))
    assert read_dpi(tmp_path / f"a.{suffix}") == pytest.approx((300, 150), abs=0.1)
    write_image(torch.zeros(3, 4, 4), tmp_path / f"a.{suffix}")
    assert suffix == "bmp" or read_dpi(tmp_path / f"a.{suffix}") is None
