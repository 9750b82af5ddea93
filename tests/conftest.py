import functools
import inspect
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent

# Test the package as it is installed. The checkout's foxhunt_rt/ has no extensions, and would
# shadow a wheel whenever the working directory is on the path, here or in a subprocess.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != CHECKOUT]
os.environ["PYTHONSAFEPATH"] = "1"


@functools.cache
def why_no_gpu():
    from foxhunt_rt.runtime import Device, DeviceUnavailable

    try:
        Device()
    except DeviceUnavailable as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        if os.environ.get("FOXHUNT_REQUIRE_GPU") == "1":
            pytest.fail(f"FOXHUNT_REQUIRE_GPU=1, but {reason}", pytrace=False)
        pytest.skip(reason)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Send the body of a test marked `fake`, with its arguments, to the fake driver."""
    marker = pyfuncitem.get_closest_marker("fake")
    if marker is None:
        return None
    test = pyfuncitem.function
    args = [pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters]
    pyfuncitem.funcargs["fake_driver_if_marked"].run(test, *args, **marker.kwargs)
    return True


@pytest.fixture(autouse=True)
def fake_driver_if_marked(request):
    marked = request.node.get_closest_marker("fake")
    return request.getfixturevalue("fake_driver") if marked else None


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    """`fake_driver.run(function_or_source, *args).kernels` lists the kernels that it launched."""
    from support.fake_driver import FakeDriver

    return FakeDriver(tmp_path_factory.mktemp("fake_driver"))


@pytest.fixture(scope="session")
def market_data():
    """The folder of real market data, which is not part of the repository."""
    folder = Path(os.environ.get("FOXHUNT_DATA") or CHECKOUT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no market data at {folder}: set FOXHUNT_DATA to its folder")
    return folder


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def run(request, tmp_path_factory):
    """A finished run of two folds, which tests only read."""
    import foxhunt_rt
    from support.runs import TINY, market

    folder, bars, settings = tmp_path_factory.mktemp("run"), market(), TINY | {"folds": 2}
    return SimpleNamespace(
        folder=folder,
        bars=bars,
        settings=settings,
        device=request.param,
        agent=folder / "fold-0" / "agent.safetensors",
        summary=foxhunt_rt.train(bars, folder, device=request.param, **settings),
    )
