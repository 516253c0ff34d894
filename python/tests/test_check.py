"""One kernel under the checker."""

import numpy as np
import pytest

import warpwright as ww
from warpwright.check import FindingError, Kernel

SHIFT = """
extern "C" __global__ void shift(const float* in, float* out, int count, float gain) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = gain * in[i + 1];
}
"""

PTX = """.version 8.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to) {
    .reg .b64 %address;
    ld.param.u64 %address, [to];
    st.global.u32 [%address + 4], 7;
    ret;
}
"""


@pytest.fixture(scope="module")
def shift():
    return Kernel(SHIFT, "shift")


def test_a_sound_launch_fills_its_array(shift):
    x, out = np.arange(101, dtype=np.float32), np.zeros(100, np.float32)
    shift((4,), (32,), (x, out, 100, np.float32(2)))
    np.testing.assert_array_equal(out, 2 * x[1:])


def test_a_fault_names_the_line_and_the_array_and_changes_nothing(shift):
    x, out = np.ones(100, np.float32), np.zeros(100, np.float32)
    with pytest.raises(FindingError, match=r"reads past the end of array `args\[0\]`") as caught:
        shift(4, 32, (x, out, np.int32(100), np.float32(2)))
    [finding] = caught.value.findings
    place = finding["locations"][0]
    assert (finding["kind"], place["file"], place["line"]) == ("out-of-bounds", "kernel.cu", 4)
    assert "gain * in[i + 1]" in str(caught.value)
    assert not out.any()


def test_arrays_that_overlap_are_one_buffer(shift):
    x = np.arange(65, dtype=np.float32)
    with pytest.raises(FindingError, match="race"):
        shift(1, 64, (x, x, 64, np.float32(1)))
    shift(1, 64, (x, x[1:], 64, np.float32(3)))
    np.testing.assert_array_equal(x, 3 * np.arange(65))


def test_a_refused_launch_is_at_the_line_of_python(shift):
    x = np.zeros(4, np.float32)
    with pytest.raises(FindingError, match=r"shift\(1, 2048") as caught:
        shift(1, 2048, (x, x, 0, np.float32(1)))
    assert caught.value.findings[0]["kind"] == "invalid-launch"


def test_arguments_that_do_not_fit_are_refused(shift):
    x, gain = np.ones(4, np.float32), np.float32(1)
    frozen = np.frombuffer(bytes(16), np.float32)
    for error, words, args in [
        (TypeError, "takes 4 arguments", (x, x, 1)),
        (TypeError, r"args\[3\] has 8 bytes", (x, x, 1, 1.0)),
        (TypeError, "not list", ([1.0], x, 1, gain)),
        (ValueError, "does not fit", (x, x, 1 << 40, gain)),
        (ValueError, "read-only", (x, frozen, 1, gain)),
    ]:
        with pytest.raises(error, match=words):
            shift(1, 1, args)


def test_a_file_a_template_flags_shared_memory_and_printing(tmp_path, capsys):
    path = tmp_path / "my kernels.cu"
    path.write_text("""
        template <typename T> __global__ void reverse(T* values) {
            extern __shared__ T tile[];
            tile[threadIdx.x] = values[threadIdx.x];
            __syncthreads();
            values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
            if (threadIdx.x == 0) printf("%d\\n", WORD);
        }""")
    reverse, x = Kernel(path, "reverse<short>", ("-DWORD=5",)), np.arange(40, dtype=np.int16)
    reverse(1, 40, (x,), shared_mem=80)
    assert (x.tolist(), capsys.readouterr().out) == (list(range(39, -1, -1)), "5\n")
    with pytest.raises(FindingError, match="dynamic shared memory"):
        reverse(1, 40, (x,), shared_mem=40)


def test_ptx_is_reported_by_its_own_lines():
    store, x = Kernel(PTX, "store"), np.zeros(2, np.int32)
    store(1, 1, (x,))
    assert x.tolist() == [0, 7]
    with pytest.warns(RuntimeWarning, match="same value"):
        store(2, 1, (x,))
    with pytest.raises(FindingError, match=r"kernel\.ptx:7"):
        store(1, 1, (x[:1],))


def test_what_cannot_be_checked_is_no_pass():
    with pytest.raises(ValueError, match="It has `store`"):
        Kernel(PTX, "load")
    with pytest.raises(ValueError, match=r"kernel\.cu\(1\): error"):
        Kernel("__global__ void k() { oops }", "k")
    x = np.zeros(1 << 20, np.float32)
    with pytest.raises(ww.UnavailableError, match="partly checked"):
        Kernel(SHIFT, "shift", budget=1e-4)(4096, 256, (x, x.copy(), x.size - 1, np.float32(1)))
