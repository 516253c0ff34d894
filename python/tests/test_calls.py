"""Threads, signals, progress and devices."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import warpwright as ww
from samples import assert_same_bits, noise

# The main thread is in a call of many minutes while another thread runs Python and then presses Ctrl-C.
INTERRUPTED = """
import os, signal, threading, time
import numpy as np, warpwright as ww

signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.broadcast_to(np.ones(2000, np.float32), (20_000, 2000))
out = np.zeros(x.shape, np.uint8)

def interrupt():
    while not out[0, 0]:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=interrupt).start()
try:
    ww.blur(x, (0, 2000), dtype="u8", out=out)
except KeyboardInterrupt:
    print("interrupted", "late" if out[-1, -1] else "early")
"""


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_a_call_releases_the_gil_and_stops_at_ctrl_c():
    run = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, check=True)
    assert run.stdout == "interrupted early\n"


def test_threads_get_their_own_results():
    x, sigmas = noise((200, 300)), [0.5, 1, 2, 4] * 4
    with ThreadPoolExecutor(4) as pool:
        for sigma, result in zip(sigmas, pool.map(lambda sigma: ww.blur(x, sigma), sigmas), strict=True):
            assert_same_bits(result, ww.blur(x, sigma))


def test_the_thread_count_changes_no_bit():
    x = noise((700, 900))
    expected = ww.blur(x, 3.0), ww.sum(x)
    for threads in (1, 3, 0):
        ww.set_num_threads(threads)
        assert_same_bits(ww.blur(x, 3.0), expected[0])
        assert ww.sum(x) == expected[1]


def test_progress_rises_to_one():
    shares = []
    ww.blur(noise((700, 900)), 8.0, progress=shares.append, device=ww.Device("cpu", threads=2))
    assert shares == sorted(shares) and shares[0] > 0 and shares[-1] == 1


def test_an_exception_from_progress_stops_the_call():
    def stop(_):
        raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        ww.regress(noise((50, 60)), 20, progress=stop)


def test_the_simulator_gives_the_bits_of_the_cpu():
    x = noise((19, 23, 3), "uint8")
    device = ww.Device("sim:gtx1650", launch_budget=0.01, memory=1 << 24)
    assert_same_bits(ww.blur(x, 1.0, device=device, verify=True), ww.blur(x, 1.0))
    assert ww.stats(x, device=device) == ww.stats(x, device="auto")


def test_the_memory_cap_holds():
    with pytest.raises(MemoryError):
        ww.regress(noise((300, 300)), 20, device=ww.Device("sim", memory=1000))


def test_a_missing_device_is_unavailable():
    with pytest.raises(ww.UnavailableError):
        ww.blur(noise((4, 4)), 1.0, device="cuda:99")
