import re
from pathlib import Path

import pytest

from foxhunt_rt import Config, InputError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost_bp": 2}, "no setting 'cost_bp'. Did you mean cost_bps?"),
        ({"Learning-Rate": 0.1}, "Did you mean learning_rate?"),
        ({"seeds": 16}, "Give a study its number of seeds with --seeds."),
        ({"xyzzy": 1}, "The settings are seed, folds,"),
        ({"training": {"epochs": 2}}, "remove the heading [training]"),
        ({"epochs": 0}, "epochs cannot be 0: it should be greater than or equal to 1."),
        ({"epochs": 1.5}, "epochs cannot be 1.5"),
        ({"cost_bps": True}, "cost_bps cannot be True: it is not a switch."),
        ({"cost_per_unit": float("inf")}, "finite"),
        ({"capital": 0}, "capital cannot be 0"),
        ({"capital": "1,000"}, "capital cannot be '1,000'"),
        ({"bridge": "maybe"}, "it should be 'on', 'off', 'held_out' or 'leak'"),
        ({"positions": [1]}, "at least 2 items"),
        ({"positions": range(8)}, "at most 7 items"),
        ({"positions": [0, 1, 1]}, "each position may be listed once"),
        ({"session": "09:30-16:00"}, "an open, a close and a zone"),
        ({"session": "09:30-16:00 EST"}, "name its zone by a place"),
        ({"session": "09:30-25:00 UTC"}, "from 00:00 to 24:00"),
        ({"flat_at_close": True}, "flat_at_close needs a session"),
        ({"instruments.ES.slippage_ticks": 1}, "slippage_ticks needs a tick_size"),
        ({"daily_loss_limit": -500}, "daily_loss_limit cannot be -500"),
        ({"n_step": 63}, "rollout_steps must be at least n_step + 2"),
    ],
)
def test_a_bad_setting_is_refused_in_one_line(settings, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        Config(**settings)
    assert "\n" not in str(refusal.value)


def test_every_bad_setting_is_named_once():
    with pytest.raises(InputError) as refusal:
        Config(folds=0, positions=["a", "b"])
    assert re.findall(r"The setting (\w+)", str(refusal.value)) == ["folds", "positions"]


def test_the_bridge_may_be_written_as_a_switch():
    assert (Config(bridge=True).bridge, Config(bridge=False).bridge) == ("on", "off")


@pytest.mark.parametrize(
    "typed", ["9:30 - 16:00  america/new_york", "09:30\u201316:00, America/New_York"]
)
def test_a_session_is_stored_in_one_spelling(typed):
    assert Config(session=typed).session == "09:30-16:00 America/New_York"


def test_a_share_may_be_written_as_a_percentage():
    config = Config(daily_loss_limit="2%", borrow_rate="0.3%")
    assert (config.daily_loss_limit, config.borrow_rate) == (0.02, 0.003)


def test_a_trade_may_last_a_horizon_unless_it_has_a_limit():
    assert Config(horizon=50).plan_bars == 50
    assert Config(horizon=50, time_limit=70).plan_bars == 70


def test_settings_survive_json():
    config = Config(positions=(0, 0.5, 1), time_limit=7, brackets=False, bridge="off")
    assert Config(**config.model_dump(mode="json")) == config


def test_the_manual_lists_every_setting_with_its_default_and_help():
    manual = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `(.+?)` \| (.+?) \| (.+) \|$", manual, re.MULTILINE)

    assert [key for key, *_ in rows] == list(Config.model_fields)
    assert Config(**{key: default for key, default, *_ in rows}) == Config()
    for key, _, values, text in rows:
        field = Config.model_fields[key]
        assert text == field.description
        limits = {
            float(getattr(limit, kind))
            for limit in field.metadata
            for kind in ("ge", "gt", "le", "lt", "min_length", "max_length")
            if hasattr(limit, kind)
        }
        stated = re.findall(r"\d[\d,]*(?:e-?\d+)?", values.replace("2^63", str(2**63)))
        assert limits <= {float(number.replace(",", "")) for number in stated}, key
