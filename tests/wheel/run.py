"""Installs a wheel in a new environment, outside the checkout, and runs smoke and the tests.

`make test-wheel` runs it. Arguments that it does not know go to pytest.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PROJECT = CHECKOUT / "pyproject.toml"
sys.path.insert(0, str(CHECKOUT))  # for its nvcc: this interpreter need not have the package

from foxhunt_rt.runtime.toolkit import Toolkit  # noqa: E402


def uv(*arguments, **options):
    subprocess.run([sys.executable, "-m", "uv", *arguments], check=True, **options)


def check(wheel, version, resolution, pytest_arguments, folder):
    python, pins = folder / "venv" / "bin" / "python", folder / "pins.txt"
    install = ("pip", "install", "--python", python)
    uv("venv", "--no-project", "--python", version, folder / "venv")
    # The wheel's own requirements would not count as direct ones.
    uv(*install, "--resolution", resolution, "--all-extras", "--requirements", PROJECT)
    with pins.open("w") as file:
        uv("pip", "freeze", "--python", python, stdout=file)
    uv(*install, "--no-deps", wheel)
    subprocess.run([python, "-m", "foxhunt_rt.smoke"], cwd=folder, check=True)

    uv(*install, "--quiet", "--constraints", pins, "--group", f"{PROJECT}:dev")
    # -P keeps the checkout's package off the path, so these test the wheel too.
    subprocess.run(
        [python, "-P", "-m", "pytest", *pytest_arguments],
        cwd=CHECKOUT,
        env=os.environ | {"FOXHUNT_NVCC": str(Toolkit.find().nvcc)},
        check=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("python", help="a version or a path")
    parser.add_argument("resolution", choices=["lowest-direct", "highest"])
    options, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        check(options.wheel.resolve(), options.python, options.resolution, rest, Path(folder))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
