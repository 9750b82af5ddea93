"""A state belongs to one agent, one set of rules and one process, and is whole or refused."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from foxhunt_rt import InputError, PaperTrader
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.agent.stepper import CARRIED
from foxhunt_rt.market.features import FeatureStream
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.workflows.paper.state import STATE, State
from workflows.paper.desk import FIRST, altered, contents, with_quotes


def assert_refused(folder, cause, agent, **options):
    saved = contents(folder)
    with pytest.raises(InputError, match=cause):
        PaperTrader(agent, folder, **options)
    assert contents(folder) == saved


def test_history_may_be_a_file_a_frame_or_a_function(
    agent_file, bars, history_file, tmp_path, feed, expected
):
    histories = [str(history_file), bars[:FIRST].to_frame(), lambda: [history_file]]
    for number, history in enumerate(histories):
        with PaperTrader(agent_file, tmp_path / str(number), history) as trader:
            assert trader.step(feed[0]) == expected[0]


def test_an_old_state_goes_on_without_reading_the_history(agent, stopped, feed, expected):
    with PaperTrader(agent, stopped, lambda: pytest.fail("read")) as trader:
        assert trader.last_time == datetime.fromisoformat(feed[2]["time"])
        assert list(map(trader.step, feed[2:6])) == expected[2:6]


def test_history_of_another_bar_size_is_refused_and_leaves_no_folder(agent, bars, folder):
    with pytest.raises(InputError, match=r"trained on 300-second bars, .* has 900-second"):
        PaperTrader(agent, folder, bars.to_frame()[::3])
    assert not folder.exists()


def test_another_agents_state_is_refused(agent, stopped):
    weights = unwrap(agent)[0].weights.copy()
    weights[-1] += 1
    assert_refused(stopped, "belongs to another agent", altered(agent, weights=weights))


def test_a_copy_of_the_agent_is_the_same_agent(agent, stopped, tmp_path, feed, expected):
    agent.save(tmp_path / "copy")
    with PaperTrader(tmp_path / "copy", stopped) as trader:
        assert trader.step(feed[3]) == expected[3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cost_bps": 2}, r"started with cost_bps=1.0 \(now 2.0\)"),
        ({"stamped": "end"}, r"started with stamped=start \(now end\)"),
        ({"timezone": "Asia/Tokyo"}, r"started with timezone=UTC \(now Asia/Tokyo\)"),
        ({"horizon": 5}, "trained with horizon=10"),
        ({"cost_bp": 2}, "Did you mean cost_bps"),
        ({"stamped": "middle"}, "must be start or end"),
    ],
)
def test_a_changed_setting_is_refused_by_name(agent, stopped, options, cause):
    assert_refused(stopped, cause, agent, **options)


def test_the_feed_may_be_stamped_otherwise_than_the_history(agent, trader, folder, feed, expected):
    trader.close()
    with PaperTrader(agent, folder, stamped="end") as trader:
        assert trader.step(feed[0] | {"time": feed[1]["time"]}) == expected[0]


def test_point_value_turns_the_total_into_cash(agent, bars, folder, feed, expected):
    with PaperTrader(agent, folder, bars[:FIRST], point_value=50) as trader:
        *_, answer = map(trader.step, feed[:10])
    assert answer["total_cash_pnl"] == 50 * expected[9]["total_pnl"] != 0


def test_a_folder_has_one_trader_until_it_is_closed(agent, trader, folder, feed, expected):
    assert_refused(folder, "is in use", agent)
    trader.close()
    trader.close()
    with pytest.raises(RuntimeError, match="is closed"):
        trader.step(feed[0])
    with PaperTrader(agent, folder) as second:
        assert second.step(feed[0]) == expected[0]


def test_threads_that_send_the_same_bar_trade_it_once(trader, feed, expected):
    with ThreadPoolExecutor(4) as threads:
        for bar, answer in zip(feed[:5], expected, strict=False):
            assert list(threads.map(trader.step, [bar] * 4)) == [answer] * 4


def test_a_file_in_place_of_the_folder_is_refused(agent, folder):
    folder.write_text("notes")
    with pytest.raises(InputError, match="Cannot write in"):
        PaperTrader(agent, folder)
    assert folder.read_text() == "notes"


def test_a_bar_that_could_not_be_saved_may_be_sent_again(trader, folder, feed, expected):
    trader.step(feed[0])
    away = folder.rename(folder.with_name("away"))
    with pytest.raises(OSError, match="Cannot write"):
        trader.step(feed[1])
    away.rename(folder)
    assert list(map(trader.step, feed[1:3])) == expected[1:3]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_agent_that_overflows_gives_no_answer(agent, folder, feed):
    wild = altered(agent, weights=unwrap(agent)[0].weights * np.float32(1e30))
    with PaperTrader(wild, folder) as trader, pytest.raises(InputError, match="not finite"):
        trader.step(feed[0])


@pytest.mark.parametrize("kept", [0, 4, 1000, -1])
def test_a_truncated_state_is_refused(agent, stopped, kept):
    (stopped / STATE).write_bytes((stopped / STATE).read_bytes()[:kept])
    assert_refused(stopped, "is damaged", agent)


def test_a_flipped_bit_is_refused(stopped):
    path, draw = stopped / STATE, random.Random(0)
    whole = path.read_bytes()
    header = 8 + int.from_bytes(whole[:8], "little")
    for byte in [*draw.sample(range(header), 300), *draw.sample(range(header, len(whole)), 50)]:
        flipped = bytearray(whole)
        flipped[byte] ^= 1 << draw.randrange(8)
        path.write_bytes(flipped)
        with pytest.raises(InputError, match=r"is damaged|has format"):
            State.load(path)


def test_a_flipped_bit_that_only_respells_a_number_is_refused(agent, folder):
    PaperTrader(agent, folder, cost_bps=1e-05).close()
    (folder / STATE).write_bytes((folder / STATE).read_bytes().replace(b"1e-05", b"1E-05"))
    assert_refused(folder, "is damaged", agent, cost_bps=1e-05)


def test_a_newer_format_is_refused_as_such(agent, stopped):
    metadata = {"foxhunt_rt.paper": json.dumps({"format_version": 99})}
    save_file({"other": np.zeros(1)}, stopped / STATE, metadata)
    assert_refused(stopped, "has format 99, .* Upgrade", agent)


def test_a_pickle_is_refused_without_being_run(agent, stopped, tmp_path):
    class Marks:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (stopped / STATE).write_bytes(pickle.dumps(Marks()))
    assert_refused(stopped, "not a paper-trading state", agent)
    assert not (tmp_path / "ran").exists()


def test_every_figure_of_an_account_is_carried():
    spare = {name for name in ACCOUNT.names if name.startswith("spare")}
    assert set(ACCOUNT.names) - spare == {"bar", "bars_left", "instrument", *CARRIED}


def test_the_format_keeps_its_names_and_those_of_older_ones(stopped, bars):
    """The stream starts afresh whatever it cannot find, so a renamed array would pass unseen."""
    with safe_open(stopped / STATE, "np") as file:
        content = json.loads(file.metadata()["foxhunt_rt.paper"])
    (track,) = content["instruments"].values()
    names = [*content, *track, *track["held"], *track["step"], *track["step"]["account"]]
    names += track["features"]
    quoted = FeatureStream()
    quoted.push(with_quotes(bars))
    names += sorted(quoted.state.keys() - track["features"].keys())
    *old, new = (
        Path(__file__).with_name(f"format_{k}.txt").read_text().split() for k in (1, 2, 4, 5, 6)
    )
    assert names == new
    assert set().union(*old) <= set(new)
