"""The parameters against their definitions in NumPy and SciPy, and the options that prepare a surface."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal

import warpwright as ww


def texture(shape, sigma, seed, holes=0.0):
    """Skewed, correlated heights about zero."""
    random = np.random.default_rng(seed)
    z = ndimage.gaussian_filter(random.normal(size=shape), sigma, mode="wrap")
    z = -np.exp(0.4 * z / z.std())
    z[random.random(shape) < holes] = np.nan
    return z - np.nanmean(z)


def sorted_heights(z):
    return np.sort(z[~np.isnan(z)])[::-1]


def fine_curve(z):
    """The material ratio curve at many even ratios, so that a mean is an integral."""
    curve = sorted_heights(z)
    return np.interp((np.arange(200_000) + 0.5) / 200_000, np.linspace(0, 1, curve.size), curve)


def core(z):
    """Sk, Spk, Svk, Smrk1 and Smrk2."""
    curve = sorted_heights(z)
    ratios, span = np.linspace(0, 1, curve.size), round(0.4 * (curve.size - 1))
    start = np.argmin(curve[:-span] - curve[span:])
    flattest = slice(start, start + span + 1)
    top, foot = np.polyval(np.polyfit(ratios[flattest], curve[flattest], 1), [0, 1])
    curve = fine_curve(z)
    peaks, pits = curve[curve > top] - top, foot - curve[curve < foot]
    reduced = [2 * part.mean() if part.size else 0 for part in (peaks, pits)]
    return [top - foot, *reduced, peaks.size / curve.size, 1 - pits.size / curve.size]


@given(st.integers(4, 70), st.integers(4, 70), st.sampled_from([0, 0.1]), st.integers(0, 99))
def test_slopes_and_the_material_ratio_curve(rows, columns, holes, seed):
    z, (dx, dy) = texture((rows, columns), 1, seed, holes), (0.7, 1.9)
    found = ww.roughness(z, spacing=(dx, dy), parameters="all")

    x, y = (np.diff(z, axis=1) / dx) ** 2, (np.diff(z, axis=0) / dy) ** 2
    corners = [np.sqrt(1 + a + b) - 1 for a in (x[:-1], x[1:]) for b in (y[:, :-1], y[:, 1:])]
    assert [found.sdq**2, found.sdr] == pytest.approx([np.nanmean(x) + np.nanmean(y), np.nanmean(corners)])
    assert [found.sk, found.spk, found.svk, found.smrk1, found.smrk2] == pytest.approx(core(z), abs=2e-3)

    z = fine_curve(z)
    high, top, middle, foot = np.quantile(z, [0.975, 0.9, 0.5, 0.2])
    zones = [
        np.maximum(z - top, 0),
        z.clip(foot, top) - foot,
        top - z.clip(foot, top),
        np.maximum(foot - z, 0),
    ]
    assert [found.vmp, found.vmc, found.vvc, found.vvv] == pytest.approx(
        [zone.mean() for zone in zones], abs=1e-4
    )
    assert found.sdc == pytest.approx(high - middle, abs=1e-3)


@settings(max_examples=12)
@given(st.floats(2, 4), st.floats(2, 4), st.sampled_from([0, 0.2]), st.integers(0, 99))
def test_the_autocorrelation_along_rays(sigma_y, sigma_x, holes, seed):
    z, (dx, dy) = texture((173, 210), (sigma_y, sigma_x), seed, holes), (2.0, 3.0)
    sums, pairs = (signal.correlate(part, part) for part in (np.nan_to_num(z), 1.0 * ~np.isnan(z)))
    correlation = sums / np.maximum(pairs, 1) / np.nanvar(z)
    angles, radii = np.radians(np.arange(180))[:, None], np.arange(0, 100, 0.05)
    rays = ndimage.map_coordinates(
        correlation, [172 + radii * np.sin(angles) / dy, 209 + radii * np.cos(angles) / dx]
    )
    decay = radii[np.argmax(rays <= 0.2, axis=1)]

    found = ww.roughness(z, spacing=(dx, dy), parameters="all")
    assert [found.sal, found.str] == pytest.approx([decay.min(), decay.min() / decay.max()], rel=0.015)


@given(st.integers(600, 3000), st.integers(20, 50), st.integers(0, 99))
def test_a_profile_under_the_gaussian_filter(length, half, seed):
    z, cutoff = texture(2 * length, 3, seed), 4 * half
    waviness = ndimage.gaussian_filter1d(z, cutoff * np.sqrt(np.log(2) / 2) / np.pi, truncate=8)
    found = ww.roughness(z, l_filter=cutoff / 2, spacing=0.5, parameters="all", sections=3)

    middle = slice(length - 6 * half, length + 6 * half)
    r, w = (part[middle] - part[middle].mean() for part in (z - waviness, waviness))
    peaks, pits = r.reshape(3, -1).max(axis=1).mean(), -r.reshape(3, -1).min(axis=1).mean()
    expected = {
        "ra": abs(r).mean(),
        "rq": r.std(),
        "rz": peaks + pits,
        "rt": np.ptp(r),
        "rp": peaks,
        "rv": pits,
    }
    expected |= {"rsk": (r**3).mean() / r.std() ** 3, "rku": (r**4).mean() / r.std() ** 4}
    expected |= {"rdq": np.sqrt(np.mean((np.diff(r) / 0.5) ** 2)), "pa": abs(z).mean(), "pt": np.ptp(z)}
    expected |= {"wa": abs(w).mean(), "wt": np.ptp(w)}
    assert {key: getattr(found, key) for key in expected} == pytest.approx(expected, abs=2e-4)
    assert [found.rk, found.rpk, found.rvk] == pytest.approx(core(found.surface[0, middle])[:3], abs=2e-3)


def test_rows_and_columns_are_each_others_transpose():
    z = texture((40, 300), 2, 1, holes=0.02)
    rows = ww.roughness(z, form=1, l_filter=100, spacing=(2, 5), profiles="rows")
    columns = ww.roughness(z.T, form=1, l_filter=100, spacing=(5, 2), profiles="columns")
    assert (rows.ra, rows.rsm, rows.wt, rows.sections) == (columns.ra, columns.rsm, columns.wt, 5)
    assert rows.rsm > 0 and rows.sdq is None and not rows.undefined


def test_what_is_undefined_is_none_with_its_reason():
    z = texture((30, 40), 1, 2)
    unnamed = ww.roughness(ww.HeightMap(z, (1e-6, 1e-6), heights_in_metres=False), parameters="all")
    assert unnamed.sdq is None and "units" in unnamed.undefined["sdq"] and 1e-6 < unnamed.sal < 4e-6
    assert set(ww.roughness(ww.HeightMap(z), parameters="all").undefined) == {"sdq", "sdr", "sal"}
    assert "sdq" not in repr(ww.roughness(z)) and "sdq=" in repr(ww.roughness(z, parameters="all"))
    with pytest.warns(RuntimeWarning, match="the heights must be too"):
        ww.roughness(z, spacing="1um", parameters="all")


def test_crop_and_outliers():
    scan = ww.HeightMap(texture((50, 60), 2, 3) * 1e-6, (2e-6, 4e-6))
    scan.heights[20, 30] = 1e-4
    found = ww.roughness(scan, crop="20um:100um,5px:", outliers=True)
    part = scan.heights[5:, 10:50]
    assert found.outliers == 1 and found.sq == pytest.approx(part[part < 1e-4].std())
    assert ww.roughness(scan, outliers=False).outliers is None
    assert ww.roughness(scan.heights[0], crop="3px:9px").measured == 6


@pytest.mark.parametrize(
    "options",
    [
        {"crop": "1um:2um"},
        {"crop": "0:99px"},
        {"outliers": 1},
        {"parameters": "most"},
        {"profiles": "x"},
        {"sections": 2},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}: "):
        ww.roughness(texture((9, 9), 1, 4), **options)


def test_a_report_names_its_file_and_settings(tmp_path):
    path = tmp_path / "<b>.x3p"
    ww.write_height_map(path, ww.HeightMap(texture((50, 60), 2, 5) * 1e-6, "2um"))
    scan = dataclasses.replace(ww.read_height_map(path), notes=("<i>a note",))
    found = ww.roughness(scan, l_filter="50um", report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;.x3p" in page and "&lt;i&gt;a note" in page and "<td>50um</td>" in page
    assert f">{found.sk * 1e9:.4g} nm<" in page
    with pytest.raises(ValueError, match="ends in .html"):
        ww.roughness(scan, report=path)
