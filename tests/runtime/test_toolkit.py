"""Finding nvcc, and living with the system's g++ and glibc."""

import os
import shutil
import subprocess
import sys

import pytest

from foxhunt_rt.runtime import BuildError, build_kernels
from foxhunt_rt.runtime.compiler import chosen_archs
from foxhunt_rt.runtime.manifest import Manifest
from foxhunt_rt.runtime.toolkit import Toolkit
from support.runtime_rig import CHECKOUT

KERNEL = 'extern "C" __global__ void root(float* x) { *x = rsqrtf(*x) + sinpif(*x); }\n'


@pytest.fixture
def program(tmp_path):
    def write(name, script):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def build(tmp_path):
    def run(text=KERNEL, flags=()):
        (tmp_path / "root.cu").write_text(text)
        folder = build_kernels(tmp_path / "root.cu", tmp_path / "out", flags=flags, archs=["sm_90"])
        return Manifest.read(folder)

    return run


@pytest.fixture
def too_new(program, tmp_path, monkeypatch):
    """The default compiler claims to be version 99. Returns one that nvcc accepts."""
    plan = Toolkit.find().run("--verbose", "-E", "-x", "cu", os.devnull).stderr
    step = next(line for line in plan.splitlines() if " -E " in line)
    accepted = shutil.which(step.split()[1].replace('"', ""))
    for name in ("gcc", "g++"):
        program(name, f'exec {accepted} -w -D__GNUC__=99 "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("NVCC_CCBIN", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name, find=shutil.which: find(name, path=tmp_path))
    return accepted


def test_kernels_build_where_glibc_declares_functions_that_cuda_does_too(build, tmp_path):
    (tmp_path / "bits").mkdir()
    (tmp_path / "bits" / "mathcalls.h").write_text("""
        #include_next <bits/mathcalls.h>
        __MATHCALL(rsqrt,, (_Mdouble_ __x));
        __MATHCALL(sinpi,, (_Mdouble_ __x));
        __MATHCALL(cospi,, (_Mdouble_ __x));
        """)
    manifest = build(f"#include <mutex>\n{KERNEL}", flags=["-isystem", tmp_path])
    assert list(manifest.modules["root"]) == ["root"]


def test_an_older_compiler_stands_in_for_one_that_is_too_new(too_new, program, build):
    program("g++-11", f'exec {too_new} "$@"')
    manifest = build()
    assert list(manifest.modules["root"]) == ["root"]
    assert manifest.cuda == Toolkit.find().version


@pytest.mark.usefixtures("too_new")
def test_without_an_older_compiler_the_error_says_which_to_install(build):
    with pytest.raises(BuildError, match=r"up to version (\d+).*apt install g\+\+-\1.*NVCC_CCBIN"):
        build()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "which is not a program"),
        ("echo hello", "is not nvcc"),
        ("echo release 11.8, V11.8.89", "is from CUDA 11.8"),
    ],
)
def test_an_install_with_no_usable_nvcc_fails_and_offers_the_cpu(program, tmp_path, script, cause):
    nvcc = program("nvcc", script) if script else tmp_path / "nvcc"
    done = subprocess.run(
        [sys.executable, CHECKOUT / "build_cubins.py", "--print-include-dir"],
        env=os.environ | {"FOXHUNT_NVCC": str(nvcc)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert cause in done.stderr
    assert "FOXHUNT_CPU_ONLY=1" in done.stderr


def test_the_default_targets_leave_out_what_an_older_nvcc_does_not_know(program, monkeypatch):
    nvcc = program("nvcc", "echo release 12.4, sm_75 sm_80 sm_86 sm_89 sm_90")
    monkeypatch.setenv("FOXHUNT_NVCC", str(nvcc))
    monkeypatch.delenv("FOXHUNT_ARCHS", raising=False)
    assert chosen_archs() == ["sm_80", "sm_89", "sm_90"]
