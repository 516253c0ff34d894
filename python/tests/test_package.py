"""The command, the stubs, the extras and the manual's examples."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import warpwright as ww
from samples import assert_same_bits, noise

ROOT = Path(__file__).parents[2]


def command(*arguments):
    # pip puts the command beside a package that it installs with --target.
    folders = [str(Path(ww.__file__).parents[1] / "bin"), sysconfig.get_path("scripts")]
    program = shutil.which("warpwright", path=os.pathsep.join(folders))
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def test_the_command_gives_the_bits_of_the_function(tmp_path):
    x = noise((20, 30, 3))
    np.save(tmp_path / "in.npy", x)
    assert command("blur", tmp_path / "in.npy", tmp_path / "out.npy", "--sigma", "2").returncode == 0
    assert_same_bits(np.load(tmp_path / "out.npy"), ww.blur(x, 2))


def test_the_command_passes_on_its_exit_status():
    assert command("--version").stdout == f"warpwright {metadata.version('warpwright')}\n"
    assert command("no-such-command").returncode == 2


def test_importing_loads_no_optional_library():
    code = "import sys, warpwright; print({'dask', 'torch', 'cupy', 'jax'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "set()\n"
    )


def test_the_stubs_name_what_the_compiled_part_has():
    stubs = (Path(ww.__file__).parent / "_native.pyi").read_text()
    assert set(re.findall(r"^(?:def |class )?([A-Za-z]\w+)[(:]", stubs, re.MULTILINE)) == set(
        ww._native.__all__
    )


def test_the_cuda_extra_is_what_the_error_messages_recommend():
    recommended = re.findall(
        r"nvidia-[\w-]+==[\d.]+", (ROOT / "crates/warpwright-toolkit/src/lib.rs").read_text()
    )
    lines = [line.split(";") for line in metadata.requires("warpwright") if "nvidia" in line]
    required = [package.strip() for package, extra in lines if re.search("cuda['\"]", extra)]
    assert sorted(required) == sorted(recommended)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    pytest.importorskip("zarr")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), {})
    assert (tmp_path / "small.zarr").exists()


@pytest.mark.parametrize("name", ww._native.declarations())
def test_each_declared_operation_has_a_function_with_its_defaults(name):
    signature = inspect.signature(getattr(ww, "erode" if name == "morph" else name)).parameters
    for option, declared in ww._native.declarations()[name].items():
        if declared is not None and option in signature and signature[option].default is not None:
            assert str(signature[option].default).lower().removesuffix(".0") == declared, option
