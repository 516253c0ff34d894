"""The arguments that settle how a height map is read, and what writing one keeps."""

import signal
import warnings

import numpy as np
import pytest

import warpwright as ww


def test_a_channel_is_picked_by_name_or_number(tmp_path):
    path = tmp_path / "scan.csv"
    path.write_text("Lateral um,Raw Micrometer,Waviness Nanometer\n0.0,1,7\n0.5,2,8\n1.0,4,9\n")
    scan = ww.read_height_map(path)
    np.testing.assert_allclose(scan.heights, [[1e-6, 2e-6, 4e-6]])
    assert "Waviness Nanometer" in scan.notes[0]
    for channel in [1, "waviness nanometer"]:
        np.testing.assert_allclose(ww.read_height_map(path, channel=channel).heights, [[7e-9, 8e-9, 9e-9]])
    with pytest.raises(ValueError, match="no channel"):
        ww.read_height_map(path, channel="Phase")


def test_empty_cells_are_holes_unless_they_are_called_padding(tmp_path):
    path = tmp_path / "scan.csv"
    path.write_text(",,,,\n,1.5,0.2,3.1,0.4\n,2.5,7.1,0.3,0.9\n")
    assert ww.read_height_map(path).heights.shape == (3, 5)
    assert ww.read_height_map(path, empty_cells="padding").heights.shape == (2, 4)


def test_gsf_warns_when_it_rounds(tmp_path):
    heights = np.full((2, 3), 0.1)
    with pytest.warns(RuntimeWarning, match="GSF holds f32"):
        ww.write_height_map(tmp_path / "a.gsf", ww.HeightMap(heights, "1um"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ww.write_height_map(tmp_path / "a.gsf", ww.HeightMap(heights.astype("float32"), "1um"))


def test_an_interrupt_while_writing_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.x3p"
    path.write_text("old")
    surface = ww.HeightMap(np.random.default_rng(0).normal(size=(1500, 1500)), "1um")
    # The timer counts this process's own work, of which compressing is nearly all.
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            ww.write_height_map(path, surface)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
