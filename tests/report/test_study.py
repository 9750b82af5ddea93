import json
import shutil
import weakref

from foxhunt_rt.evaluation.study.summary import in_words
from foxhunt_rt.report.page import MOST_ARMS_DRAWN
from foxhunt_rt.results import reading
from foxhunt_rt.results.summary import verdicts
from report.pages import HOSTILE, Page, path_of, rewrite, rows_of, text_of


def test_a_study_leads_with_its_verdicts_and_shows_each_arms_own_figures(copy):
    folder = copy("study")
    page, study = Page.of(folder), json.loads((folder / "study.json").read_text())
    assert page.headline == (
        "Against plain, the total return is higher in 0 arms, lower in 1, and cannot be told apart "
        "in 1."
    )
    verdict = text_of(page.root.find(".//*[@id='verdict']"))
    assert all(in_words(comparison) in verdict for comparison in verdicts(study))

    (_, *columns), sections = (
        zip(*rows_of(page.panel("The arms")), strict=True),
        page.root.findall(".//details[@class='arm']"),
    )
    for arm, column, section in zip(study["arms"][:2], columns, sections, strict=False):
        assert (column[0], column[2]) == ("5", f"{arm['total_return']:+.2%}")
        assert f"mean of 5 seeds {arm['total_return']:+.2%}" in text_of(section)
        assert f"ridge {arm['ridge']['total_return']:+.2%}" in text_of(section)
        assert f"charged: {arm['config']['cost_bps']:.2f} bps" in text_of(section)
        assert ("fold border" in text_of(section)) == (arm["config"]["folds"] == 2)

    low, high = study["total_return_comparisons"][0]["interval"]
    name, _, shown = rows_of(page.panel("Total return: the difference from plain"))[0]
    assert name == HOSTILE
    assert shown == f"hurts {(low + high) / 2:+.2%} {low:+.2%} to {high:+.2%}"
    nets = [each["total_return"] for each in study["arms"][0]["replicates"]]
    spread = page.panel("Total return: the spread over seeds")
    assert rows_of(spread)[0][2] == f"{min(nets):.2%} to {max(nets):.2%}"
    assert path_of(spread, "points agent faint")


def test_an_arm_whose_jobs_all_failed_is_shown_as_such(copy):
    page = Page.of(copy("study"))
    assert [row[3] for row in rows_of(page.panel("The arms"))[:3]] == ["0", "n/a", "n/a"]
    assert "broken seed=100" in text_of(page.panel("The arms"))
    assert "No seed of this arm finished." in page.text
    assert any(warning.startswith("Jobs that failed: 5") for warning in page.warnings)


def test_of_many_arms_all_are_listed_and_those_with_a_verdict_are_drawn(copy):
    def add_arms(study):
        for index in range(3, 20):
            shutil.copytree(folder / "arm-0", folder / f"arm-{index}")
            study["arms"].append(study["arms"][0] | {"name": f"arm {index}"})
            verdict = {"arm": f"arm {index}", "verdict": "helps" if index == 19 else "inconclusive"}
            study["comparisons"] += [each | verdict for each in study["comparisons"][:2]]
            study["total_return_comparisons"].append(study["total_return_comparisons"][0] | verdict)

    rewrite((folder := copy("study")) / "study.json", add_arms)
    page = Page.of(folder)
    drawn = [text_of(each) for each in page.root.findall(".//details[@class='arm']/summary")]
    assert (len(drawn), drawn[-1]) == (MOST_ARMS_DRAWN, "arm 19")
    assert len(page.panel("The arms").findall(".//thead//small")) == 20
    assert f"Only {MOST_ARMS_DRAWN} of the 20 arms are drawn" in page.text


def test_the_tables_of_all_seeds_are_never_held_at_once(copy, monkeypatch):
    alive, counts, join = weakref.WeakSet(), [], reading.end_to_end

    def counted(parts, data):
        alive.add(tables := join(parts, data))
        counts.append(len(alive))
        return tables

    monkeypatch.setattr(reading, "end_to_end", counted)
    Page.of(copy("study"))
    assert len(counts) == 10 and max(counts) <= 3  # the first, the last and the next
