"""Input past a limit is refused before it is held."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.readers import limits
from market.samples import assert_refused, assert_same_bars, ragged_market

BARS = ragged_market(100)
CSV = BARS.to_frame().to_csv(index=False)


@pytest.mark.parametrize("before", ["", CSV * 100], ids=["first", "late"])
def test_a_line_past_the_limit(write, before):
    path = write("a.csv.gz", gzip.compress(before.encode() + b"7" * 50_000_000, 1))
    tracemalloc.start()
    assert_refused(path, "line of more than 1,000,000 bytes")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_columns_up_to_the_limit_and_past_it(write):
    def widened(columns):
        extra = pd.DataFrame(np.zeros((3, columns - BARS.to_frame().shape[1]), np.int8)).add_prefix(
            "x"
        )
        return pd.concat([BARS[:3].to_frame(), extra], axis="columns")

    assert_same_bars(load_bars(write("a.csv", widened(10_000).to_csv(index=False))), BARS[:3])
    for data in (widened(10_001), write("b.csv", widened(10_001).to_csv(index=False))):
        assert_refused(data, "10,001 columns", "limit is 10,000")


def test_archives_that_unpack_past_the_limit(tmp_path, write, monkeypatch):
    monkeypatch.setattr(limits, "_UNPACKED_FLOOR", 1_000_000)
    content = (CSV + "\n" * 5_000_000).encode()
    assert_refused(write("a.csv.gz", gzip.compress(content)), "unpacks to more than the limit")
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    assert_refused(tmp_path / "a.zip", "unpacks to more than the limit")


def test_a_table_of_bars_past_the_limit(tmp_path, write, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_ROWS", 99)
    BARS.to_frame().to_parquet(tmp_path / "a.parquet")
    for data in (tmp_path / "a.parquet", write("a.csv", CSV)):
        assert_refused(data, "over the limit for one table of bars", "several files")


def test_a_file_that_unpacks_too_far_is_refused_before_its_rows_are_read(write, monkeypatch):
    monkeypatch.delattr("foxhunt_rt.market.readers.formats.delimited._split")
    packed = gzip.compress(b"time,open,high,low,close\n1700000000,1,1,1,1" + b"\n" * 70_000_000)
    assert_refused(write("a.csv.gz", packed), "unpacks to more than the limit")
