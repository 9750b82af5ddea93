import numpy as np
import pytest

from foxhunt_rt import Config, InputError
from foxhunt_rt.cli.settings import read_vary
from foxhunt_rt.config import fitted
from foxhunt_rt.workflows.tune.plan import Search
from foxhunt_rt.workflows.tune.space import FIXED


def drawn(vary, trials=64, **settings):
    return Search.of(Config(**settings), vary, trials).drawn


def values(key, given, trials=64):
    return [each[key] for each in drawn({key: given}, trials)]


def test_a_wide_range_is_even_in_its_logarithm_and_a_narrow_one_in_itself():
    wide, narrow = values("learning_rate", "1e-5..0.1"), values("epsilon", (0.1, 0.5))
    assert np.histogram(np.log10(wide), 4, (-5, -1))[0] == pytest.approx([16] * 4, abs=1)
    assert np.histogram(narrow, 4, (0.1, 0.5))[0] == pytest.approx([16] * 4, abs=1)
    assert all(value == float(f"{value:.3g}") for value in (*wide, *narrow))


def test_rounding_leaves_a_narrow_range_its_values():
    found = values("gamma", "0.999..0.9999")
    assert len(found) == 64
    assert 0.999 <= min(found) < max(found) <= 0.9999


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("n_step", "1..4", {1, 2, 3, 4}),
        ("n_step", " 1 .. 12 ", set(range(1, 13))),
        ("n_step", "[1, 4]", {1, 4}),
        ("gamma", "0.9,0.90,.5,", {0.9, 0.5}),
        ("brackets", "on,off", {True, False}),
        ("train_span", "none,2Y", {None, "2y"}),
        ("n_step", "[1..3]", {1, 2, 3}),
        ("n_step", range(1, 9, 3), {1, 4, 7}),
        ("n_step", {2, 5}, {2, 5}),
        ("gamma", np.linspace(0, 0.5, 3), {0, 0.25, 0.5}),
        ("time_limit", (3, 5), {3, 4, 5}),
    ],
)
def test_a_small_space_is_tried_whole_and_once(key, given, expected):
    found = values(key, given)
    assert (set(found), len(found)) == (expected, len(expected))
    assert "could be drawn, not 64" in next(Search.of(Config(), {key: given}, 64).warnings())


def test_draws_follow_the_seed_and_not_the_order_of_the_settings():
    vary = {"tau": (0.1, 0.2), "gamma": (0.5, 0.9)}
    assert drawn(vary) == drawn(dict(reversed(vary.items()))) != drawn(vary, seed=1)


def test_the_usual_space_has_a_hurdle_only_where_one_is_charged():
    assert "hurdle" not in drawn(None)[0]
    assert "hurdle" in drawn(None, reward="per_bar")[0]


def test_the_defaults_take_for_granted_what_the_trials_do():
    search = Search.of(Config(), {"hurdle": "0..4", "stop_multiple": "1,2"}, np.int64(4))
    search = search.fitted(lambda config: fitted(config, 60, 1))
    assert {(each.reward, each.brackets) for each in (search.config, *search.configs)} == {
        ("per_bar", True)
    }


def test_every_setting_is_either_fixed_or_known_to_change_only_the_agent():
    assert Config.model_fields.keys() - {key for keys in FIXED.values() for key in keys} == {
        *("epochs", "train_span", "brackets", "horizon", "target_multiple", "stop_multiple"),
        *("time_limit", "order_flow", "select_features", "bridge", "eval_aux", "aux_weight"),
        *("envs", "rollout_steps", "updates_per_cycle", "cycles_per_epoch", "batch_size"),
        *("episode_steps", "replay_rollouts", "reward", "hurdle", "learning_rate", "gamma"),
        *("n_step", "tau", "huber_delta", "grad_clip", "epsilon", "noise_sigma", "average_rate"),
    }


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"cost_bps": "0,1"}, "cost_bps cannot be varied: costs"),
        ({"instruments.ES.cost_bps": "0,1"}, "cannot be varied: costs"),
        ({"seed": "1..9"}, "a lucky seed"),
        ({"test_start": "2020-01-01,2021-01-01"}, "the same bars"),
        ({"bridge": "on,leak"}, "leak"),
        ({"gama": "0.9,0.97"}, "Did you mean gamma"),
        ({"gamma": "0.9..1"}, "gamma cannot be '1'"),
        ({"gamma": "0.97..0.9"}, "a low end and then a high one"),
        ({"gamma": (0.5, 0.7, 0.9)}, "as a list"),
        ({"gamma": "0.9"}, "needs several values"),
        ({"gamma": 0.9}, "needs several values"),
        ({"gamma": "(0.9,0.97)"}, "Write a range like"),
        ({"gamma": "0.9-0.97"}, "Write a range like"),
        ({"gamma": "0.9...0.97"}, "Write a range like"),
        ({"n_step": "1..2.5"}, "n_step cannot be '2.5'"),
        ({"gamma": "0.99..0.9"}, "then a high one, not 0.99..0.9. "),
        ({"brackets": "off..on"}, "takes no range"),
        ({"n_step": "1,40", "rollout_steps": "8,64"}, "trial with rollout_steps=8, n_step=40"),
        ({}, "vary must be"),
        (["gamma"], "vary must be"),
    ],
)
def test_a_space_that_could_cheat_or_makes_no_sense_is_refused(vary, message):
    with pytest.raises(InputError, match=message):
        drawn(vary)


@pytest.mark.parametrize("trials", [1, 10_001, 2.0, True, "5"])
def test_trials_are_limited(trials):
    with pytest.raises(InputError, match="--trials must be from 2 to 10,000"):
        drawn(None, trials)


def test_the_option_names_a_setting_once_and_with_values():
    with pytest.raises(InputError, match="gamma twice"):
        read_vary(["gamma=0.9", "gamma=0.97"])
    with pytest.raises(InputError, match=r"like --vary gamma=0\.9\.\.0\.99"):
        read_vary(["gamma"])
