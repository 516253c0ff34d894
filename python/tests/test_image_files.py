"""Colours, orientation and other formats, with Pillow and tifffile as the other side."""

import dataclasses
import io
import pickle

import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps
import PIL.PngImagePlugin
import pytest
import tifffile

import warpwright as ww

pytestmark = pytest.mark.filterwarnings("ignore")

ORIENTATION, MODEL = 0x0112, 0x0110
PROFILE = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()


def noise(*shape, most=255, dtype="u1"):
    return np.random.default_rng(1).integers(0, most, shape, dtype=dtype, endpoint=True)


def run(*words):
    return ww._native.run_command(["warpwright", *map(str, words)])


def save_photo(path, orientation):
    exif = PIL.Image.Exif()
    exif[ORIENTATION], exif[MODEL] = orientation, "Box"
    PIL.Image.fromarray(noise(9, 14, 3)).save(path, exif=exif, icc_profile=PROFILE)


def jpeg_bytes(**options):
    stream = io.BytesIO()
    PIL.Image.fromarray(noise(20, 30, 3)).save(stream, "JPEG", **options)
    return stream.getvalue()


def read_bytes(folder, content):
    (folder / "file").write_bytes(content)
    return ww.read_image(folder / "file")


@pytest.mark.parametrize("source", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("target", ["jpg", "png", "tif"])
def test_orientation_and_profile_are_copied(tmp_path, source, target):
    a, b = tmp_path / f"a.{source}", tmp_path / f"b.{target}"
    save_photo(a, 6)
    assert run("blur", a, b, "--sigma", 1) == 0
    assert ww.read_image(b).pixels.shape == (9, 14, 3)
    with PIL.Image.open(b) as result:
        assert (result.getexif()[ORIENTATION], result.info["icc_profile"]) == (6, PROFILE)
        assert (MODEL in result.getexif()) == ((source == "tif") == (target == "tif"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_upright_turns_the_pixels(tmp_path, orientation):
    a, b = tmp_path / "a.png", tmp_path / "b.png"
    save_photo(a, orientation)
    assert run("blur", a, b, "--sigma", 0, "--upright") == 0
    with PIL.Image.open(a) as stored, PIL.Image.open(b) as result:
        np.testing.assert_array_equal(result, PIL.ImageOps.exif_transpose(stored))
        assert ORIENTATION not in result.getexif()


def test_turning_swaps_the_spacing(tmp_path):
    tags = [(ORIENTATION, "H", 1, 8, True)]
    tifffile.imwrite(tmp_path / "a.tif", noise(5, 6), resolution=(100, 50), resolutionunit=3, extratags=tags)
    assert ww.read_image(tmp_path / "a.tif", upright=True).spacing == {"Y": 1e-4, "X": 2e-4}


def test_a_profile_does_not_outlive_its_colours(tmp_path, capfd):
    save_photo(tmp_path / "a.png", 1)
    assert run("color", tmp_path / "a.png", tmp_path / "b.png", "--to", "hsv") == 0
    assert "colour profile" in capfd.readouterr().err
    with PIL.Image.open(tmp_path / "b.png") as result:
        assert "icc_profile" not in result.info


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *((f"a.{suffix}", mode, {}) for suffix in ["bmp", "pnm"] for mode in ["L", "RGB"]),
        ("a.bmp", "P", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.webp", "RGBA", {"lossless": True, "exact": True}),
        ("a.tif", "P", {}),
        ("a.tif", "CMYK", {"compression": "tiff_lzw"}),
        ("a.tif", "1", {"compression": "group4"}),
    ],
)
def test_other_formats_read_as_pillow_shows_them(tmp_path, name, mode, options):
    picture = PIL.Image.frombytes("CMYK" if mode == "CMYK" else "RGBA", (13, 7), noise(7, 13, 4).tobytes())
    picture = (picture.convert("RGB") if mode == "P" else picture).convert(mode)
    picture.save(tmp_path / name, **options)
    expected = picture.convert("RGB") if mode in ("P", "CMYK") else picture
    np.testing.assert_array_equal(ww.read_image(tmp_path / name).pixels, expected)


@pytest.mark.parametrize("most", [2, 100, 255, 4095, 65534, 65535])
def test_netpbm_keeps_its_stored_values(tmp_path, most):
    values, width = np.arange(most + 1).astype(">u2" if most > 255 else "u1"), most + 1
    for content in [
        f"P5\n# made by hand\n{width} 1\n{most}\n".encode() + values.tobytes(),
        f"P2 {width} 1 {most} {' '.join(map(str, values))}".encode(),
        f"P7\nWIDTH {width}\nHEIGHT 1\nDEPTH 1\nMAXVAL {most}\nENDHDR\n".encode() + values.tobytes(),
    ]:
        np.testing.assert_array_equal(read_bytes(tmp_path, content).pixels[0], values)


@pytest.mark.parametrize("bits", [2, 4, 7, 10, 12, 14])
def test_odd_depths_keep_their_stored_values(tmp_path, bits):
    values = noise(5, 9, most=2**bits - 1, dtype="u1" if bits < 8 else "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, bitspersample=bits)
    np.testing.assert_array_equal(ww.read_image(tmp_path / "a.tif").pixels, values, strict=True)


@pytest.mark.parametrize("levels", [np.arange(256) * 257, np.arange(256), np.arange(256)[::-1] * 256])
def test_a_gray_ramp_gives_the_stored_values(tmp_path, levels):
    tifffile.imwrite(tmp_path / "a.tif", noise(5, 6), colormap=np.tile(levels.astype("u2"), (3, 1)))
    np.testing.assert_array_equal(ww.read_image(tmp_path / "a.tif").pixels, noise(5, 6))


def test_what_imagej_shows_is_copied(tmp_path):
    table = np.zeros((3, 256), "u1")
    table[1] = np.arange(256)
    shown = {
        "LUTs": [table, table[::-1]],
        "Ranges": (1.0, 2.0, 3.0, 4.0),
        "Info": "größer",
        "Labels": list("abcd"),
    }
    a, b = tmp_path / "a.tif", tmp_path / "b.tif"
    tifffile.imwrite(a, noise(2, 2, 5, 6), imagej=True, byteorder=">", metadata={"axes": "ZCYX", **shown})
    assert run("blur", a, b, "--sigma", 1) == 0
    with tifffile.TiffFile(b) as file:
        for key, value in shown.items():
            np.testing.assert_array_equal(file.imagej_metadata[key], value)


@pytest.mark.parametrize("progressive", [False, True])
def test_stray_bytes_between_jpeg_segments_change_nothing(tmp_path, progressive):
    clean = jpeg_bytes(progressive=progressive)
    expected = read_bytes(tmp_path, clean).pixels
    for marker in [b"\xff\xdb", b"\xff\xc4", b"\xff\xda", b"\xff\xd9"]:
        stray = clean.replace(marker, b"\x00\x12stray\xff\x00" + marker)
        np.testing.assert_array_equal(read_bytes(tmp_path, stray).pixels, expected)


def test_stray_bytes_after_the_start_and_before_restarts_change_nothing(tmp_path):
    clean = jpeg_bytes(restart_marker_rows=1)
    expected = read_bytes(tmp_path, clean).pixels
    for stray in [
        clean[:2] + b"\x00\x01stray" + clean[2:],
        clean.replace(b"\xff\xd0", b"\x00\x12\xff\xd0"),
        clean[:2] + b"\xff\xee\x00\x08Adobe\x00" + clean[2:],
    ]:
        assert stray != clean
        np.testing.assert_array_equal(read_bytes(tmp_path, stray).pixels, expected)


def test_a_jpeg_of_headers_alone_is_called_that(tmp_path):
    clean = jpeg_bytes()
    with pytest.raises(ValueError, match="only headers, and no pixels"):
        read_bytes(tmp_path, clean[: clean.index(b"\xff\xda") + 14])


@pytest.mark.parametrize("source", ["png", "jpg"])
@pytest.mark.parametrize("target", ["png", "jpg"])
def test_the_resolution_follows_the_pixels(tmp_path, capfd, source, target):
    a, b = tmp_path / f"a.{source}", tmp_path / f"b.{target}"
    PIL.Image.fromarray(noise(6, 6)).save(a, dpi=(300, 600))
    assert run("pool", a, b, "--window", "3x2") == 0
    with PIL.Image.open(b) as result:
        assert (result.info["dpi"], capfd.readouterr().err) == (pytest.approx((150, 200), rel=1e-3), "")


def test_png_chunks_are_copied_or_get_a_note(tmp_path, capfd):
    chunks = PIL.PngImagePlugin.PngInfo()
    chunks.add_text("Author", "A")
    chunks.add_text("Title", "B", zip=True)
    chunks.add(b"gAMA", (100_000).to_bytes(4, "big"))
    a = tmp_path / "a.png"
    PIL.Image.fromarray(noise(5, 6)).save(a, pnginfo=chunks)
    assert run("blur", a, a, "--sigma", 1) == 0
    with PIL.Image.open(a) as result:
        assert (result.info, capfd.readouterr().err) == ({"Author": "A", "Title": "B", "gamma": 1}, "")
    assert run("blur", a, tmp_path / "b.npy", "--sigma", 1) == 0
    assert "the PNG's texts; the PNG's gamma" in capfd.readouterr().err


def test_an_ultra_hdr_jpeg_gives_its_base_image_and_is_not_overwritten(tmp_path):
    clean = jpeg_bytes()
    body = b"urn:iso:std:iso:ts:21496:-1\0\0\0"
    segment = b"\xff\xe2" + (len(body) + 2).to_bytes(2, "big") + body
    (tmp_path / "a.jpg").write_bytes(clean[:2] + segment + clean[2:] + clean)
    image = ww.read_image(tmp_path / "a.jpg")
    np.testing.assert_array_equal(image.pixels, read_bytes(tmp_path, clean).pixels)
    assert "gain map" in image.notes[0]
    assert run("blur", tmp_path / "a.jpg", tmp_path / "a.jpg", "--sigma", 1) == 2


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_an_animation_gives_its_first_frame_and_a_note(tmp_path, suffix):
    first, second = map(PIL.Image.fromarray, noise(2, 5, 6, 3))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=[second], lossless=True)
    with pytest.warns(UserWarning, match="later frames"):
        np.testing.assert_array_equal(ww.read_image(tmp_path / f"a.{suffix}").pixels[..., :3], first)


def test_an_image_keeps_its_description_through_replace_and_pickle(tmp_path):
    save_photo(tmp_path / "a.jpg", 3)
    image = pickle.loads(pickle.dumps(ww.read_image(tmp_path / "a.jpg")))
    ww.write_image(tmp_path / "b.png", dataclasses.replace(image, pixels=ww.blur(image.pixels, 1)))
    with PIL.Image.open(tmp_path / "b.png") as result:
        assert result.getexif()[ORIENTATION] == 3


def test_an_array_file_has_the_pixels_axes_and_a_warning_for_the_rest(tmp_path):
    with pytest.warns(UserWarning, match="the axes; the pixel size"):
        ww.write_image(tmp_path / "a.npy", ww.Image(noise(2, 3, 4, 5, 6), "TZCYX", {"Y": 1e-6, "X": 1e-6}))
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), noise(2, 3, 4, 5, 6))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (ww.Image(noise(2, 3, 4), "YX"), "does not name the 3 axes"),
        (ww.Image(noise(2, 3, 4), "ZZX"), "must have Y and X"),
        (ww.Image(noise(2, 3), "YX", {"x": 1.0}), "spacing"),
        (ww.Image(noise(2, 3), "YX", {"X": -1.0}), "above zero"),
        (ww.Image(noise(2, 3, 4), "CYX", channel_names=["one"]), "1 channel names for 2"),
        (noise(0, 3), "no pixels"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(tmp_path, image, cause):
    with pytest.raises(ValueError, match=cause):
        ww.write_image(tmp_path / "a.tif", image)
    assert not list(tmp_path.iterdir())
