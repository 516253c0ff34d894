"""TIFF stacks, with tifffile as the other side in both directions."""

import itertools
import json
import random

import numpy as np
import pytest
import tifffile

import warpwright as ww

pytestmark = pytest.mark.filterwarnings("ignore")

IMAGEJ_TYPES = ["u1", "u2", "i2", "f4"]
OME_TYPES = [*IMAGEJ_TYPES, "i1", "i4", "u4", "f8"]
NAMES = ["DAPI", 'a<b & "c"', "µ\tß"]


def random_stack(chance, letters, dtype, samples):
    axes = letters + "YX" + "S" * (samples > 1)
    shape = [chance.randint(2, 3) for _ in letters] + [chance.randint(5, 40), chance.randint(5, 40)]
    values = np.random.default_rng(chance.getrandbits(32)).uniform(-1, 1, shape + [samples] * (samples > 1))
    if np.dtype(dtype).kind in "iu":
        most = min(np.iinfo(dtype).max, 2**31 - 1)
        values = (abs(values) if np.dtype(dtype).kind == "u" else values) * most
    return (values > 0 if dtype == "?" else values.astype(dtype)), axes


def some_axes(chance):
    return "".join(chance.sample("TZC", chance.randint(0, 3)))


def in_order(pixels, axes, wanted):
    """`wanted` may call interleaved channels C where `axes` calls them S."""
    if "S" in axes and "S" not in wanted:
        axes = axes.replace("S", "C")
    assert sorted(axes) == sorted(wanted)
    return pixels.transpose([axes.index(letter) for letter in wanted])


def random_layout(chance, dtype, kind):
    options = {"byteorder": chance.choice("<>"), "bigtiff": chance.random() < 0.3}
    if kind != "ome" and dtype != "?" and chance.random() < 0.25:
        return options | {"truncate": True}
    options["compression"] = chance.choice([None, "lzw", "zlib", "zstd", "packbits", "lzma"])
    takes_predictor = options["compression"] not in (None, "packbits") and dtype not in ("?", "i8", "u8")
    options["predictor"] = takes_predictor and chance.random() < 0.5
    if chance.random() < 0.4:
        return options | {"tile": (16 * chance.randint(1, 2), 16 * chance.randint(1, 2))}
    return options | {"rowsperstrip": chance.randint(1, 50)}


@pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])
@pytest.mark.parametrize("seed", range(100))
def test_what_tifffile_writes_reads_back_exactly(tmp_path, kind, seed):
    chance = random.Random(f"{kind} {seed}")
    letters = some_axes(chance)
    if kind == "imagej":
        letters = "".join(sorted(letters, key="TZC".index))
        dtype = chance.choice(IMAGEJ_TYPES)
        samples = chance.choice([1, 3]) if dtype == "u1" else 1
    else:
        dtype = chance.choice(OME_TYPES + ["f2", "i8", "u8", "?"] * (kind == "shaped"))
        samples = 1 if dtype == "?" else chance.choice([1, 1, 3, 4])
    pixels, axes = random_stack(chance, letters, dtype, samples)
    options = random_layout(chance, dtype, kind)
    if samples > 1:
        options["photometric"] = "rgb"
        if kind != "imagej" and chance.random() < 0.5:
            options["planarconfig"] = "separate"
            pixels, axes = np.moveaxis(pixels, -1, -3), letters + "SYX"
    elif dtype != "?":
        options["photometric"] = chance.choice(["minisblack", "miniswhite"][: 1 + (kind != "imagej")])

    metadata, spacing = {"axes": axes}, {"Z": 2.5e-6, "Y": 0.25e-6, "X": 0.11e-6}
    if kind == "imagej":
        options["resolution"] = (1 / 0.11, 4)
        metadata |= {"unit": "um", "spacing": 2.5}
    elif kind == "ome":
        metadata |= {
            "PhysicalSizeX": 110,
            "PhysicalSizeXUnit": "nm",
            "PhysicalSizeY": 0.25,
            "PhysicalSizeZ": 2.5,
        }
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels, imagej=kind == "imagej", ome=kind == "ome", metadata=metadata, **options)

    if options.get("compression") == "lzma":
        with pytest.raises(ValueError, match="LZMA.* not supported"):
            ww.read_image(path)
        return
    image = ww.read_image(path)
    np.testing.assert_array_equal(image.pixels, in_order(pixels, axes, image.axes))
    assert image.axes.startswith(letters + "YX") and image.notes == () or dtype == "?"
    assert image.spacing == pytest.approx({} if kind == "shaped" else spacing, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
@pytest.mark.parametrize("seed", range(60))
def test_tifffile_reads_what_is_written(tmp_path, name, seed):
    chance = random.Random(f"{name} {seed}")
    dtype, samples = chance.choice([*IMAGEJ_TYPES, "i4", "f8"]), chance.choice([1, 1, 3])
    pixels, axes = random_stack(chance, some_axes(chance), dtype, samples)
    names = tuple(NAMES[: pixels.shape[axes.index("C")]]) if "C" in axes else ()
    spacing = {axis: chance.uniform(0.01, 20) * 1e-6 for axis in "ZYX"}
    compress = chance.choice([None, "lzw", "deflate", "zstd", "packbits"])
    path = tmp_path / name
    ww.write_image(path, ww.Image(pixels, axes, spacing, names, interval=0.5), compress=compress)

    with tifffile.TiffFile(path) as file:
        (series,) = file.series
        assert series.dtype == pixels.dtype
        np.testing.assert_array_equal(series.asarray(), in_order(pixels, axes, series.axes))
        assert (file.pages[0].compression == 1) == (compress is None)
        if name == "a.tif":
            said = file.imagej_metadata
            assert (said["unit"], said["finterval"]) == ("micron", 0.5)
            x, y = (1 / resolution for resolution in file.pages[0].resolution)
            sizes, found_names = {"Z": said["spacing"], "Y": y, "X": x}, said.get("Labels", [])[: len(names)]
        else:
            said = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
            assert (said["PhysicalSizeXUnit"], said["TimeIncrement"]) == ("µm", 0.5)
            sizes = {axis: said[f"PhysicalSize{axis}"] for axis in "ZYX"}
            found_names = [channel["Name"] for channel in said["Channel"]] if names else []
    assert {axis: size * 1e-6 for axis, size in sizes.items()} == pytest.approx(spacing, rel=1e-9, abs=0)
    assert tuple(found_names) == names

    image = ww.read_image(path)
    np.testing.assert_array_equal(image.pixels, in_order(pixels, axes, image.axes))
    assert (image.channel_names, image.interval) == (names, 0.5)
    assert image.spacing == pytest.approx(spacing, rel=1e-6, abs=0)


def ramp(*shape, dtype="u1"):
    return (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)


def test_series_of_other_sizes_and_previews(tmp_path):
    path, stack, thumbnail = tmp_path / "a.tif", ramp(2, 20, 30), ramp(5, 6)
    for subfiletype, metadata in itertools.product([0, 1], [None, {}]):
        with tifffile.TiffWriter(path) as file:
            file.write(stack, metadata=metadata)
            file.write(thumbnail, subfiletype=subfiletype, metadata=metadata)
        first, second = ww.read_image(path), ww.read_image(path, series=1)
        np.testing.assert_array_equal(first.pixels, stack)
        np.testing.assert_array_equal(second.pixels, thumbnail)
        assert "2 series" in first.notes[0] and second.notes == ()
        with pytest.raises(ValueError, match="would lose what was not read"):
            ww.write_image(path, first)


def test_frames_written_one_by_one_are_a_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for frame in ramp(4, 5, 6):
            file.write(frame)
    image = ww.read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.pixels, ramp(4, 5, 6))
    assert (image.axes, image.notes) == ("IYX", ())


def test_one_file_of_an_ome_set_gives_its_own_planes(tmp_path):
    runs = "".join(
        f'<TiffData FirstC="{c}" FirstZ="{z}" IFD="{1 - z}">'
        f'<UUID FileName="{c}.tif">urn:{c}</UUID></TiffData>'
        for c, z in itertools.product(range(2), range(2))
    )
    xml = (
        '<OME UUID="urn:1"><Image>'
        '<Pixels DimensionOrder="XYCZT" SizeX="6" SizeY="5" SizeZ="2" SizeC="2" SizeT="1">'
        f'<Channel Name="here not"/><Channel Name="here"/>{runs}</Pixels></Image></OME>'
    )
    tifffile.imwrite(tmp_path / "renamed.tif", ramp(2, 5, 6), description=xml, metadata=None)
    image = ww.read_image(tmp_path / "renamed.tif")
    np.testing.assert_array_equal(image.pixels, ramp(2, 5, 6)[::-1])
    assert (image.axes, image.channel_names) == ("ZYX", ("here",))
    assert "2 of its 4 planes" in image.notes[0]


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_description_left_over_from_a_stack_is_not_believed(tmp_path, compression):
    text = "ImageJ=1.53t\nimages=30\nslices=30\n"
    tifffile.imwrite(tmp_path / "a.tif", ramp(5, 6), description=text, metadata=None, compression=compression)
    image = ww.read_image(tmp_path / "a.tif")
    assert image.axes == "YX" and "30 planes, and it holds 1" in image.notes[0]


def test_axes_without_names_keep_their_lengths(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ramp(2, 5, 6, 7))
    image = ww.read_image(tmp_path / "a.tif")
    ww.write_image(tmp_path / "b.tif", image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), ramp(2, 5, 6, 7))
    with pytest.warns(UserWarning, match="QQ is written as TZ"):
        ww.write_image(tmp_path / "b.ome.tif", image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.ome.tif"), ramp(2, 5, 6, 7))


def test_the_command_compares_and_measures_stacks_by_their_axes(tmp_path, capfd):
    a, b, pixels = str(tmp_path / "a.ome.tif"), str(tmp_path / "b.tif"), ramp(2, 5, 6, 7)
    tifffile.imwrite(a, pixels, metadata={"axes": "CZYX", "Channel": {"Name": ["red", "far red"]}})
    run = ww._native.run_command
    assert run(["warpwright", "blur", a, b, "--sigma", "0"]) == 0
    np.testing.assert_array_equal(tifffile.imread(b), pixels.swapaxes(0, 1))
    assert run(["warpwright", "compare", a, b]) == 0
    for path in a, b:
        capfd.readouterr()
        assert run(["warpwright", "stats", path, "--per-channel", "--json"]) == 0
        channels = json.loads(capfd.readouterr().out)["channels"]
        assert [(c["name"], c["sum"]) for c in channels] == [
            ("red", pixels[0].sum()),
            ("far red", pixels[1].sum()),
        ]


def test_texts_are_copied_while_they_still_hold(tmp_path, capfd):
    a, b, artist = str(tmp_path / "a.tif"), str(tmp_path / "b.tif"), (315, "s", 0, "Lab 3", True)
    tifffile.imwrite(a, ramp(6, 8), description="pixel=0.2um", metadata=None, extratags=[artist])
    run = ww._native.run_command
    assert run(["warpwright", "blur", a, a, "--sigma", "1"]) == 0
    assert capfd.readouterr().err == ""
    assert run(["warpwright", "pool", a, b, "--window", "2"]) == 0
    assert "ImageDescription" in capfd.readouterr().err
    for path, text in [(a, "pixel=0.2um"), (b, "")]:
        with tifffile.TiffFile(path) as file:
            assert (file.pages[0].description, file.pages[0].tags["Artist"].value) == (text, "Lab 3")


def test_pages_with_texts_of_their_own_are_not_overwritten(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for time, frame in enumerate(ramp(3, 5, 6)):
            file.write(frame, description=f"time={time}", metadata=None)
    with pytest.raises(ValueError, match="texts of its later pages"):
        ww.write_image(tmp_path / "a.tif", ww.read_image(tmp_path / "a.tif"))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_deflate_has_no_predictor_since_imagej_would_show_the_differences(tmp_path, dtype):
    ww.write_image(tmp_path / "a.tif", ramp(5, 6, dtype=dtype), compress="deflate")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.pages[0].compression, file.pages[0].predictor) == (8, 1)


def test_a_colour_plane_keeps_its_one_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", ramp(5, 6, 3), metadata={"Channel": {"Name": "bright field"}})
    ww.write_image(tmp_path / "b.ome.tif", ww.read_image(tmp_path / "a.ome.tif"))
    image = ww.read_image(tmp_path / "b.ome.tif")
    np.testing.assert_array_equal(image.pixels, ramp(5, 6, 3))
    assert image.channel_names == ("bright field",)
