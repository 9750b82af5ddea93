from types import SimpleNamespace

import pytest

import foxhunt_rt
from research.rig import DEVICES, TINY, market


@pytest.fixture(scope="session", params=DEVICES)
def run(request, tmp_path_factory):
    """A finished run of two folds, which tests only read."""
    folder, bars, settings = tmp_path_factory.mktemp("run"), market(), TINY | {"folds": 2}
    return SimpleNamespace(
        folder=folder,
        bars=bars,
        settings=settings,
        device=request.param,
        agent=folder / "fold-0" / "agent.safetensors",
        summary=foxhunt_rt.train(bars, folder, device=request.param, **settings),
    )
