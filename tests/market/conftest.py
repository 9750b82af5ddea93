import pytest

from foxhunt_rt.market.readers.formats import delimited, frames
from foxhunt_rt.market.readers.sources import stored


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    """A few dozen rows a chunk, so that small tables have many seams."""
    monkeypatch.setattr(frames, "CHUNK_ROWS", 37)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 1500)
    monkeypatch.setattr(stored, "_BLOCK_BYTES", 700)
