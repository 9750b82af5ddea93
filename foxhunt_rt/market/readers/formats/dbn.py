"""Databento's binary format. Its decoder turns it into its CSV form, so one reader does both."""

import io
from collections.abc import Iterator
from dataclasses import replace

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.choice import ColumnChoice
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.formats.delimited import text_sheet
from foxhunt_rt.market.readers.sources.stored import Stored


def dbn_sheet(stored: Stored, notes: Notes) -> Sheet:
    return replace(
        text_sheet(stored.name, lambda: _as_csv(stored), ColumnChoice(), notes), form="DBN"
    )


def _as_csv(stored: Stored) -> Iterator[bytes]:
    try:
        import databento_dbn as dbn
    except ImportError:
        raise InputError(
            f"{stored.name} is a Databento DBN file, which needs the databento extra. Install it "
            "with `pip install databento-dbn`, or `pip install '.[databento]'` in a checkout."
        ) from None

    text = io.BytesIO()
    transcoder = dbn.Transcoder(
        text, dbn.Encoding("csv"), dbn.Compression("none"), pretty_px=True, pretty_ts=False
    )
    try:
        for block in stored.blocks():
            transcoder.write(block)
            transcoder.flush()
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    except dbn.DBNError as error:
        raise InputError(
            f"{stored.name} is damaged, or is not DBN of one schema ({error}). Download it again."
        ) from None
    # The decoder only waits for the rest of a record.
    if transcoder.buffer():
        raise InputError(f"{stored.name} is truncated: it ends within a record. Download it again.")
