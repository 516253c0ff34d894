"""The regression filter, roughness and height-map files."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from samples import ARRANGEMENTS, arrangements, assert_same_bits, noise


def direct_fit(z, row, column, widths, spacing, order):
    dy, dx = (np.indices(z.shape) - np.reshape([row, column], (2, 1, 1))) * np.reshape(
        spacing[::-1], (2, 1, 1)
    )
    measured = ~np.isnan(z)
    root = np.exp(-(dx**2 / widths[0] + dy**2 / widths[1]) / 2)[measured]
    terms = [(dx**i * dy**j)[measured] for i in range(order + 1) for j in range(order + 1 - i)]
    return np.linalg.lstsq(np.transpose(terms) * root[:, None], z[measured] * root, rcond=None)[0][0]


@given(st.integers(0, 2), st.floats(30, 200), st.floats(30, 200), arrangements, st.integers(0, 99))
def test_regress_agrees_with_a_direct_fit(order, cx, cy, arrangement, seed):
    z = noise((23, 31), "float64", seed)
    z[z < 0.05] = np.nan
    z = ARRANGEMENTS[arrangement](z)
    mean = ww.regress(z, order=order, spacing=(1.0, 2.0), widths=(cx, cy), fill=True)
    for row, column in [(0, 0), (11, 17), (22, 9)]:
        assert mean[row, column] == pytest.approx(
            direct_fit(z, row, column, (cx, cy), (1, 2), order), abs=1e-4
        )


@pytest.mark.parametrize(
    ("cutoff", "spacing"), [(40, 1.0), ("40px", 3.0), (80, (2, 7)), ("0.1mm", "2.5um"), ("0.1mm", 2.5e-6)]
)
def test_half_of_a_sine_at_the_cutoff_passes(cutoff, spacing):
    z = np.tile(np.sin(np.arange(400) * 2 * np.pi / 40), (5, 1))
    np.testing.assert_allclose(
        ww.regress(z, cutoff, spacing=spacing)[:, 100:300], z[:, 100:300] / 2, atol=1e-3
    )


def test_a_fit_has_both_results_and_its_passes():
    z = noise((30, 40))
    z[9, 9] = 50
    fit = ww.regress_fit(z, 20, robust=True)
    assert fit.settled and fit.passes > 1 and fit.mean[9, 9] < 1
    assert_same_bits(fit.mean, ww.regress(z, 20, robust=True))
    assert_same_bits(fit.residual, ww.regress(z, 20, robust=True, residual=True))
    np.testing.assert_allclose(fit.mean + fit.residual, z, atol=1e-5)
    fixed = ww.regress_fit(z, 20, passes=3)
    assert (fixed.passes, fixed.settled) == (3, None)


def test_regress_takes_a_height_map_with_its_spacing():
    surface = ww.HeightMap(noise((30, 40)), (2e-6, 3e-6))
    expected = ww.regress_fit(surface.heights, "25um", spacing=surface.spacing)
    mean = ww.regress(surface, "25um")
    assert mean.spacing == surface.spacing
    assert_same_bits(np.asarray(mean), expected.mean)
    assert_same_bits(ww.regress_fit(surface, 25e-6).residual.heights, expected.residual)
    assert_same_bits(ww.regress(surface, "9px").heights, ww.regress(surface.heights, 9))
    with pytest.raises(ValueError, match="^cutoff: .* true spacing"):
        ww.regress(ww.HeightMap(surface.heights, (2, 3), spacing_in_metres=False), "25um")


@pytest.mark.filterwarnings("error")
def test_a_cutoff_longer_than_the_field_warns():
    z = noise((20, 30))
    for call in [ww.regress, ww.regress_fit, lambda z, cutoff: ww.roughness(z, l_filter=cutoff)]:
        call(z, 30)
        with pytest.warns(RuntimeWarning, match="longer than the field"):
            call(z, 31)


def test_roughness_leaves_out_holes():
    z = noise((20, 30), "float64") ** 3
    z[3, 4:9] = np.nan
    found, heights = ww.roughness(z), z[~np.isnan(z)] - np.nanmean(z)
    sq = heights.std()
    expected = [abs(heights).mean(), sq, np.ptp(heights), heights.max(), -heights.min()]
    expected += [(heights**3).mean() / sq**3, (heights**4).mean() / sq**4]
    assert [found.sa, found.sq, found.sz, found.sp, found.sv, found.ssk, found.sku] == pytest.approx(expected)
    assert (found.measured, found.non_measured) == (595, 5)
    np.testing.assert_allclose(found.surface, z - np.nanmean(z), atol=1e-12)


def test_roughness_takes_lengths_in_any_unit():
    surface = ww.HeightMap(noise((40, 60), "float64"), (2e-6, 2e-6))
    expected = ww.roughness(surface.heights, 4, 1, 25).sq
    assert expected < 0.8 * ww.roughness(surface).sq
    for short, long in [("8um", "0.05mm"), ("4px", "25px"), ("4px", "50um"), (8e-6, 50e-6)]:
        assert ww.roughness(surface, short, 1, long).sq == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match="^l_filter: .* true spacing"):
        ww.roughness(ww.HeightMap(surface.heights, (2, 2), spacing_in_metres=False), l_filter="50um")
    with pytest.raises(ValueError, match="^s_filter: .* not square"):
        ww.roughness(surface, "4px", 1, "50um", spacing="2um,3um")


@pytest.mark.parametrize("name", ["scan.x3p", "scan.sdf", "scan.gsf"])
def test_a_height_map_survives_its_file(tmp_path, name):
    heights = noise((5, 7)) * 1e-6
    heights[1, 2] = np.nan
    ww.write_height_map(tmp_path / name, ww.HeightMap(heights[::-1], (2e-6, 3e-6)))
    surface = ww.read_height_map(tmp_path / name)
    np.testing.assert_allclose(surface.heights, heights[::-1], rtol=1e-6)
    assert surface.spacing == pytest.approx((2e-6, 3e-6)) and surface.heights_in_metres


def test_options_supply_what_a_text_file_leaves_out(tmp_path):
    path = tmp_path / "scan.txt"
    path.write_text("1 2 3 4\n5 -999 7 8\n")
    assert not ww.read_height_map(path).heights_in_metres
    surface = ww.read_height_map(str(path), spacing="2um,3um", z_unit="nm", no_data=-999)
    np.testing.assert_allclose(surface.heights, np.array([[1, 2, 3, 4], [5, np.nan, 7, 8]]) * 1e-9)
    assert surface.spacing == (2e-6, 3e-6)


def test_bad_files_raise_the_usual_exceptions(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.x3p"):
        ww.read_height_map(tmp_path / "absent.x3p")
    (tmp_path / "cut.x3p").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(ValueError, match="cut.x3p"):
        ww.read_height_map(tmp_path / "cut.x3p")
    with pytest.raises(ValueError, match="spacing"):
        ww.write_height_map(tmp_path / "new.x3p", ww.HeightMap(noise((2, 2))))
    assert not (tmp_path / "new.x3p").exists()
