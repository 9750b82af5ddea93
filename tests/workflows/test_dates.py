"""Folds that are cut by the calendar, through each command."""

import json

import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import InputError
from report.pages import Page
from support.runs import TINY, TINY_OPTIONS, market, with_another_future

DATES = {"test_start": "2020-01-03T12:00", "test_end": "2020-01-03", "refit": "6h"}
DATES |= {"train_span": "1d"}
SETTINGS = TINY | DATES | {"epochs": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dated")
    return folder, foxhunt_rt.train(market(), folder, **SETTINGS)


def test_a_run_has_the_windows_that_were_asked_for(dated):
    found = [
        (fold["train"]["start"][5:16], fold["test"]["start"][5:16], fold["test"]["end"][5:16])
        for fold in dated[1]["folds"]
    ]
    assert found == [
        ("01-02T12:00", "01-03T12:00", "01-03T17:55"),
        ("01-02T18:00", "01-03T18:00", "01-03T23:55"),
    ]


def test_bars_after_the_tests_end_change_no_figure(dated, tmp_path):
    changed = foxhunt_rt.train(with_another_future(market(), 864), tmp_path, **SETTINGS)
    assert (changed["test"], changed["folds"]) == (dated[1]["test"], dated[1]["folds"])


def test_a_backtest_repeats_a_rolling_fold_and_knows_when_it_has_less_history(dated):
    agent, test = dated[0] / "fold-1/agent.safetensors", dated[1]["folds"][1]["test"]
    window = {"start": test["start"], "end": test["end"], "device": "cpu"}
    whole, less = (foxhunt_rt.backtest(agent, market()[first:], **window) for first in (0, 1))
    assert {key: whole[key] for key in test} == test
    assert ["starts later" in " ".join(each["warnings"]) for each in (whole, less)] == [False, True]
    with pytest.raises(InputError, match="dates are --start and --end"):
        foxhunt_rt.backtest(agent, market(), test_start="2020-01-04")


def test_arms_may_refit_apart_but_are_tested_on_the_same_bars(tmp_path):
    arms = {"often": {"refit": "4h"}, "once": {"refit": "1y"}}
    study = foxhunt_rt.study(market(), tmp_path / "study", arms=arms, seeds=1, **SETTINGS)
    assert [arm["replicates"][0]["folds"] for arm in study["arms"]] == [3, 1]
    assert study["arms"][0]["buy_and_hold"] == pytest.approx(study["arms"][1]["buy_and_hold"])
    assert Page.of(tmp_path / "study").text.count("fold border") == 3  # the first arm's charts

    arms["once"] = {"test_end": "2020-01-04"}
    with pytest.raises(InputError, match="'once' is tested on other bars than 'often'"):
        foxhunt_rt.study(market(), tmp_path / "other", arms=arms, seeds=1, **SETTINGS)


def test_no_result_tells_of_the_bars_after_the_last_test(dated, tmp_path):
    bars, targets = market(), dated[0] / "fold-0/bars.parquet"
    arms = {"a": {}, "b": {"refit": "1y"}}
    study = foxhunt_rt.study(bars, tmp_path, arms=arms, seeds=1, **SETTINGS)
    simulated = foxhunt_rt.simulate(targets, bars, test_end=DATES["test_end"])
    for result in (dated[1], study, simulated):
        assert (result["data"]["bars"], result["data"]["last_close"]) == (864, bars.close[863])


def test_inspect_judges_the_dates_and_takes_them_from_toml(tmp_path):
    market().to_frame().to_parquet(data := tmp_path / "bars.parquet")
    (toml := tmp_path / "dates.toml").write_text('test_start = 2020-01-04\nrefit = "6h"')
    line = ("inspect", data, "--config", toml, *TINY_OPTIONS)
    assert "these settings make 2 folds" in foxhunt(*line).stdout
    assert not json.loads(foxhunt(*line, "--json", "--set=test_start=2020-01-02").stdout)[
        "enough_to_train"
    ]
