import shutil

import numpy as np
import pandas as pd
import pytest

from cli.shell import foxhunt
from foxhunt_rt.report import write_report
from report.pages import HOSTILE, Page, rewrite, text_of

KINDS = ["run", "backtest", "study"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_command_rebuilds_the_same_bytes_in_another_folder(results, copy, kind):
    report = copy(kind) / "report.html"
    report.unlink()
    assert foxhunt("report", report.parent) == (0, f"Report: {report}\n", "")
    assert report.read_bytes() == (results / kind / "report.html").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_and_nothing_is_loaded(copy, kind):
    def name_things(summary):
        summary["warnings"].append(HOSTILE)
        summary["data"]["symbols"] = [HOSTILE, "\udcff"]

    folder = copy(kind)
    rewrite(folder / ("study.json" if kind == "study" else "summary.json"), name_things)
    page = Page.of(folder)
    assert page.warnings[-1] == HOSTILE
    assert f"Source {HOSTILE}" in page.text and f"Symbols {HOSTILE}" in page.text
    assert text_of(page.root.find("head/title")).endswith(HOSTILE)
    for element in page.root.iter():
        assert element.tag not in ("script", "img", "link")
        assert not {"src", "href"} & set(element.attrib)
        assert "nan" not in element.get("d", "")


def test_a_million_bars_make_a_small_page_that_keeps_their_extremes(backtest):
    random = np.random.default_rng(0)
    returns, held, ridge = random.normal(0, 1e-3, (3, 1_000_000))
    close = random.uniform(100, 101, len(returns))
    close[123_457] = 200
    folder = backtest(returns, trades=100_000, close=close, buy_and_hold=held, ridge=ridge)
    assert write_report(folder).stat().st_size < 500_000
    price = Page((folder / "report.html").read_text()).panel("Price and trades")
    assert "Only 150 of the 100,000 trades are marked" in text_of(price)
    top = next(label for label in price.iter("text") if label.text == "200")
    heights = price.find(".//path[@class='line price']").get("d").split()[1::2]
    assert min(map(float, heights)) == pytest.approx(float(top.get("y")) - 4, abs=0.6)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def drop_a_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    ("kind", "file", "damage", "words"),
    [
        ("run", "summary.json", lambda path: path.unlink(), "unfinished"),
        ("backtest", "summary.json", lambda path: path.unlink(), "holds no finished results"),
        ("run", "summary.json", halve, "damaged"),
        ("run", "summary.json", lambda path: rewrite(path, lambda s: s.pop("test")), "damaged"),
        ("run", "fold-1/bars.parquet", halve, "damaged"),
        ("backtest", "trades.csv", drop_a_line, "trades.csv is changed or damaged"),
        ("backtest", "hindsight.parquet", lambda path: path.unlink(), "missing"),
        ("study", "study.json", lambda path: path.unlink(), "unfinished"),
        ("study", "arm-1/seed-5/fold-1/job.json", halve, "damaged"),
    ],
)
def test_damage_exits_2_with_one_message_and_keeps_the_old_report(copy, kind, file, damage, words):
    folder = copy(kind)
    before = (folder / "report.html").read_bytes()
    damage(folder / file)
    status, stdout, stderr = foxhunt("report", folder)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert words in stderr
    assert (folder / "report.html").read_bytes() == before


def double_the_cash(path):
    """It still parses, and has as many rows."""
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    frame.loc[:, frame.columns.str.contains("cash|equity")] *= 2
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)


def change_a_figure(path):
    path.write_text(path.read_text().replace('"trades": ', '"trades": 1', 1))


def take_another_seeds(path):
    shutil.copytree(path.parents[2] / "seed-4/fold-0", path.parent, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("kind", "file", "change"),
    [
        ("run", "fold-1/bars.parquet", double_the_cash),
        ("run", "fold-0/agent.safetensors", halve),
        ("run", "fold-0/job.json", change_a_figure),
        ("run", "equity.parquet", double_the_cash),
        ("run", "summary.json", change_a_figure),
        ("backtest", "hindsight.parquet", double_the_cash),
        ("backtest", "summary.json", change_a_figure),
        ("study", "arm-1/seed-5/fold-1/trades.csv", double_the_cash),
        ("study", "arm-0/seed-3/fold-0/job.json", take_another_seeds),
        ("study", "study.json", change_a_figure),
    ],
)
def test_a_changed_file_is_named(copy, kind, file, change):
    change(path := copy(kind) / file)
    status, _, stderr = foxhunt("report", str(path).removesuffix(file))
    assert (status, f": {path} is changed or damaged. " in stderr) == (2, True)


def test_of_many_changed_files_the_first_are_named_and_the_rest_counted(copy):
    for path in (folder := copy("study")).glob("arm-1/*/*/bars.parquet"):
        halve(path)
    stderr = foxhunt("report", folder).stderr
    assert (stderr.count("bars.parquet"), "and 5 more" in stderr) == (5, True)


def test_files_that_the_report_does_not_read_may_be_moved_away(copy):
    folder = copy("run")
    for name in ("fold-0/agent.safetensors", "equity.parquet"):
        (folder / name).unlink()
    assert foxhunt("report", folder).status == 0


def test_without_checksums_a_table_that_lacks_a_row_is_still_found(copy):
    rewrite((folder := copy("backtest")) / "summary.json", lambda summary: None)
    drop_a_line(folder / "trades.csv")
    assert "should have" in foxhunt("report", folder).stderr


def test_a_folder_that_does_not_exist_is_refused_and_not_made(tmp_path):
    assert foxhunt("report", tmp_path / "absent").status == 2
    assert not list(tmp_path.iterdir())
