import numpy as np
import pytest

from market.samples import ragged_market


def test_a_slice_cuts_every_column_and_shares_memory():
    bars = ragged_market(50)
    part = bars[10:20]
    assert len(part) == 10
    assert part.to_frame().equals(bars.to_frame()[10:20].reset_index(drop=True))
    assert np.shares_memory(part.close, bars.close)


@pytest.mark.parametrize("index", [3, slice(None, None, 2)])
def test_only_consecutive_bars_can_be_taken(index):
    with pytest.raises(TypeError, match="slice without a step"):
        ragged_market(10)[index]
