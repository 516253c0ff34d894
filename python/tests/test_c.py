"""The C library as its users get it: installed by CMake, and used by projects outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import warpwright as ww
from samples import noise

ROOT = Path(__file__).parents[2]
CRATE = ROOT / "crates/warpwright-c"
HAS_GPU = Path("/dev/nvidiactl").exists()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
DEVICES = ["cpu", "sim", pytest.param("cuda", marks=needs_gpu)]
# A toolkit's compiler, or the one of NVIDIA's wheels, which does not look for their libraries itself.
NVCC = Path(shutil.which("nvcc") or Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin/nvcc")
CUDA_LIBRARIES = f"-L{NVCC.parents[1]}/lib"
SANITIZED = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def run(*command, **options):
    # CUDA's driver maps memory where AddressSanitizer would keep a gap.
    environment = os.environ | {"ASAN_OPTIONS": "protect_shadow_gap=0"} | options.pop("env", {})
    ran = subprocess.run(command, capture_output=True, text=True, check=False, env=environment, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def build(source, folder, *settings):
    run("cmake", "-S", source, "-B", folder, *settings)
    run("cmake", "--build", folder, "--parallel", "2")
    return folder


def sharing_the_tests_build():
    metadata = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=ROOT))
    settings = {"PROFILE": "dev", "PACKAGES": "--workspace", "TARGET_DIR": metadata["target_directory"]}
    return [f"-DWARPWRIGHT_CARGO_{name}={value}" for name, value in settings.items()]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """WARPWRIGHT_TEST_PREFIX names an installation to test instead, for a machine with no Rust."""
    if "WARPWRIGHT_TEST_PREFIX" in os.environ:
        return Path(os.environ["WARPWRIGHT_TEST_PREFIX"])
    folder = tmp_path_factory.mktemp("library")
    build(ROOT, folder / "build", "-DCMAKE_INSTALL_LIBDIR=lib", *sharing_the_tests_build())
    run("cmake", "--install", folder / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def users_project(source, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp(source.name)
    flags = [f"-DCMAKE_{stage}_FLAGS={SANITIZED}" for stage in ("C", "CXX", "EXE_LINKER")]
    flags += [
        f"-DCMAKE_CUDA_COMPILER={NVCC}",
        f"-DCMAKE_CUDA_FLAGS=-Xcompiler=-fsanitize=address {CUDA_LIBRARIES}",
    ]
    copy = shutil.copytree(source, folder / "source")
    return build(copy, folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *flags)


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    return users_project(CRATE / "tests", prefix, tmp_path_factory)


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    return users_project(ROOT / "examples/cpp", prefix, tmp_path_factory)


def test_both_libraries_export_the_headers_functions_and_nothing_else(prefix):
    declared = set(re.findall(r"(ww_\w+)\(", (prefix / "include/warpwright.h").read_text()))
    for library, table in [("libwarpwright.so", "--dynamic"), ("libwarpwright.a", "--extern-only")]:
        symbols = run("nm", table, "--defined-only", prefix / "lib" / library)
        assert set(re.findall(r"^\w+ \w (.+)", symbols, re.MULTILINE)) == declared
    assert {f"ww_op_{name}" for name in ww._native.declarations()} <= declared


def test_the_shared_library_has_a_soname_and_needs_no_cuda(prefix):
    dynamic = run("readelf", "--dynamic", prefix / "lib/libwarpwright.so")
    assert "soname: [libwarpwright.so.0]" in dynamic
    assert not re.search(r"\[lib(cu|nv)", dynamic)


@pytest.mark.parametrize("library", ["warpwright", "warpwright_static"])
def test_bad_arguments_are_refused(programs, library):
    assert run(programs / f"guards_{library}") == f"{ww.__version__}\n"


def test_pkg_config_builds_a_program(prefix, tmp_path):
    found = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"), "LD_LIBRARY_PATH": str(prefix / "lib")}
    flags = run("pkg-config", "--cflags", "--libs", "warpwright", env=found).split()
    run("cc", CRATE / "tests/guards.c", "-o", tmp_path / "guards", *flags)
    assert run(tmp_path / "guards", env=found) == run("pkg-config", "--modversion", "warpwright", env=found)


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")
def test_fetch_content_builds_a_program(tmp_path):
    build(CRATE / "tests", tmp_path, f"-DSOURCE={ROOT}", *sharing_the_tests_build())
    assert run(tmp_path / "guards_warpwright") == f"{ww.__version__}\n"


def pythons_results(x):
    stats, halved = ww.stats(x), ww.pool(x, 2)
    texture = ww.roughness(x.ravel()[: 21 * 34].reshape(21, 34), form=1, l_filter=9, parameters="all")
    image, row, column, channel = stats.max_position
    return {
        "pool": ww.pool(x, (3, 2), "mean", (2, 1), (1, 0), ceil=True),
        "convolve": ww.convolve(x, [1, 0, -2], border="wrap"),
        "kernel": ww.convolve(x, kernel=[[1, 0, -2], [3, 0.5, 1]], border="mirror"),
        "fast": ww.blur(x, 15, method="fast"),
        "blur": ww.blur(x, (2.0, 0.5), border="constant", constant=9, dtype="f32"),
        "box": ww.box(x, (2, 5)),
        "sobel": ww.sobel(x, "y"),
        "median": ww.median(x, (3, 5), "mirror"),
        "morph": ww.tophat(x, 5, "disk"),
        "volume": ww.Pipeline().blur(0.5).pool((2, 1, 3), "min")(x, layout="zyxc"),
        "color": ww.color(x, "bgr", "hsv"),
        "color_matrix": ww.color_matrix(x, [0, 1, 0, 5, 0.5, 0, 0.5, 0, 0, 0, -1, 255]),
        "color_tables": ww.color_tables(x, [[0, 255], [255, 0], [10, 20]]),
        "convert": ww.convert(x, "f16"),
        "crop": ww.crop(x, (7, 11), (3, 5)),
        "resize": ww.resize(x, (9, 50), "cubic"),
        "to_tensor": ww.to_tensor(x, (8, 6), [1, 2, 3], 4),
        "project": ww.project(x, "mean", layout="zyxc"),
        "regress": ww.regress(x, 20, spacing=(1, 2), residual=True),
        "pipeline": ww.Pipeline().color("rgb", "gray").convert("f32").blur(1)(x),
        "record": ww.histogram(x, 4, (0, 256))[0],
        "sum": ww.sum(x, per_channel=True).astype(float),
        "stats": np.array([stats.count, stats.mean, stats.std, stats.min, image, row, column, channel]),
        "histogram": np.concatenate(ww.histogram(x, 5, (0, 200))),
        "planar": ww.color(x.reshape(2, 3, 21, 34), "rgb", "gray", layout="chw"),
        "roughness": np.array([texture.sq, texture.sz, texture.sk]),
        "mat": ww.pool(x[0, 2:12, 5:17], 2),
    } | {f"thread{number}": halved for number in range(3)}


@pytest.mark.parametrize("device", DEVICES)
def test_every_operation_gives_pythons_bits(programs, device, tmp_path):
    x = noise((2, 21, 34, 3), "uint8")
    x.tofile(tmp_path / "frames.bin")
    run(programs / "bits", device, cwd=tmp_path)
    expected = pythons_results(x)
    assert set(ww._native.declarations()) <= set(expected)
    for name, result in expected.items():
        assert (tmp_path / f"{name}.bin").read_bytes() == result.tobytes(), name


PRINTED = {
    "max_pool": f"23 x 31 x 5, from {62 * 5} to {45 * 61 * 5 - 1}\n",
    "regression": f"the mean surface in the hole is at {0.5 * 40 - 0.25 * 30:.3f} um\n",
    "color": "red is Y 76, Cb 85, Cr 255\n",
    "sum": f"the sum is {100003 * 100004 // 2}\n",
}
# Each of 9 x 12 dots becomes 4 at its centre and 2 at its four neighbours.
BRIGHT = f"{9 * 12 * 5} pixels are bright\n"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", PRINTED)
def test_the_examples_print_their_results(examples, name, device):
    assert run(examples / name, device) == PRINTED[name]


@needs_gpu
def test_the_example_in_cuda_prints_its_result(examples):
    assert run(examples / "between_kernels") == BRIGHT


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_the_example_in_cuda_builds_and_says_what_is_missing(examples):
    ran = subprocess.run([examples / "between_kernels"], capture_output=True, text=True, check=False)
    assert ran.returncode == 1 and "CUDA" in ran.stderr


@needs_gpu
def test_calls_join_the_callers_stream_context_and_graph(prefix, tmp_path):
    library = [f"-I{prefix}/include", prefix / "lib/libwarpwright.a", CUDA_LIBRARIES, "-lcuda"]
    run(NVCC, "-std=c++17", CRATE / "tests/streams.cu", *library, "-o", tmp_path / "streams")
    assert run(tmp_path / "streams") == "passed\n"
