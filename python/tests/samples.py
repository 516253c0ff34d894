"""Seeded arrays of every type, rank and arrangement in memory."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

TYPES = ["uint8", "uint16", "int16", "int32", "float16", "float32", "float64"]
COLOR_TYPES = ["uint8", "uint16", "float32"]
SCIPY_MODES = {name: name for name in ("constant", "reflect", "mirror", "wrap")} | {"replicate": "nearest"}
borders = st.sampled_from(sorted(SCIPY_MODES))
taps = st.lists(st.integers(-40, 100).map(lambda tap: tap / 197), min_size=1, max_size=19)


def noise(shape, dtype="float32", seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return np.asarray(random.random(shape)).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def held(x, room, where):
    holder = np.zeros(room, x.dtype)
    holder[where] = x
    return holder[where]


def unaligned(x):
    shifted = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    shifted[...] = x
    return shifted


def channels_moved(x, source, target):
    return np.moveaxis(np.moveaxis(x, source, target).copy(), target, source) if x.ndim > 2 else x.copy()


# Each gives a writable array with the same values.
ARRANGEMENTS = {
    "packed": np.copy,
    "cropped": lambda x: held(x, [size + 3 for size in x.shape], (slice(1, -2),) * x.ndim),
    "pitched": lambda x: held(x, (2 * len(x), *x.shape[1:]), slice(1, None, 2)),
    "stepped": lambda x: held(x, [2 * size for size in x.shape], (slice(None, None, 2),) * x.ndim),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "fortran": lambda x: x.copy("F"),
    "channels first": lambda x: channels_moved(x, -1, -3),
    "channels last": lambda x: channels_moved(x, -3, -1),
    "unaligned": unaligned,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}
arrangements = st.sampled_from(list(ARRANGEMENTS))


class Sample(NamedTuple):
    x: np.ndarray
    layout: str

    @property
    def plane(self):
        """The axes along y and x, after that along z in a volume."""
        if self.layout.startswith("zyx"):
            return (-4, -3, -2) if self.layout == "zyxc" else (-3, -2, -1)
        return (-3, -2) if self.x.ndim > 2 and self.layout == "hwc" else (-2, -1)

    @property
    def channel_axis(self):
        return -1 if self.layout == "hwc" else -3


@st.composite
def images(draw, types=TYPES, channels=None, largest=40):
    height, width = draw(st.integers(1, largest)), draw(st.integers(1, largest))
    rank, layout = draw(st.integers(3 if channels else 2, 4)), draw(st.sampled_from(["hwc", "chw"]))
    channels = channels or draw(st.integers(1, 5))
    image = (height, width, channels) if layout == "hwc" else (channels, height, width)
    shape = {2: (height, width), 3: image, 4: (draw(st.integers(1, 3)), *image)}[rank]
    x = noise(shape, draw(st.sampled_from(types)), draw(st.integers(0, 999)))
    return Sample(ARRANGEMENTS[draw(arrangements)](x), layout)


@st.composite
def volumes(draw):
    leading = draw(st.lists(st.integers(1, 2), max_size=2))
    sides, channels = [draw(st.integers(1, 8)) for _ in "zyx"], draw(st.lists(st.integers(1, 3), max_size=1))
    x = noise((*leading, *sides, *channels), draw(st.sampled_from(TYPES)), draw(st.integers(0, 999)))
    return Sample(ARRANGEMENTS[draw(arrangements)](x), "zyxc" if channels else "zyx")


@st.composite
def poolings(draw, sample):
    """Options that leave a pixel in every window."""

    def along(size):
        window = draw(st.integers(1, min(size, 5)))
        dilation = draw(st.integers(1, min(3, size, max(1, (size - 1) // max(1, window - 1)))))
        return window, draw(st.integers(1, 6)), draw(st.integers(0, window // 2)), dilation

    pairs = zip(*(along(sample.x.shape[axis]) for axis in sample.plane), strict=True)
    options = dict(zip(("window", "stride", "padding", "dilation"), pairs, strict=True))
    return options | {"ceil": draw(st.booleans()), "layout": sample.layout}


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def assert_rounds_to(actual, exact, error):
    """`actual` is `exact`, off by at most `error` before it was rounded to its type."""
    assert actual.shape == exact.shape
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, exact, rtol=np.finfo(actual.dtype).eps, atol=error + 1e-7)
    else:
        limits = np.iinfo(actual.dtype)
        np.testing.assert_allclose(actual, exact.clip(limits.min, limits.max), rtol=0, atol=error + 0.5)
