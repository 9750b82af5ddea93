"""How often `study` is right where the answer is known. Every study has a market of its own."""

import argparse
import logging
import time
from collections import Counter
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import foxhunt_rt
from foxhunt_rt.cli.settings import read_settings
from foxhunt_rt.market.synthetic import planted_market

SETTINGS = {"folds": 1, "epochs": 3, "cost_bps": 0.5}


@dataclass(frozen=True)
class Control:
    market: str
    arms: dict[str, dict[str, Any]]
    studies: int


CONTROLS = {
    # Any verdict but "inconclusive" is wrong. Each study gives two.
    "seeds": Control("noise", {"these": {}, "those": {"seed": 1000}}, 20),
    # The net return's verdict should be "helps".
    "flow": Control("drift", {"blind": {"order_flow": "hidden"}, "seeing": {}}, 20),
}


def verdicts(control: Control, options: argparse.Namespace) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for market_seed in range(options.studies or control.studies):
        with TemporaryDirectory() as out:
            summary = foxhunt_rt.study(
                planted_market(control.market, options.bars, market_seed).bars,
                out,
                arms=control.arms,
                seeds=options.seeds,
                device=options.device,
                **SETTINGS | read_settings(None, options.set),
            )
        if summary["failures"]:
            raise RuntimeError(summary["failures"][0]["error"])
        counts.update((each["metric"], each["verdict"]) for each in summary["comparisons"])
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controls", nargs="+", choices=CONTROLS, default=list(CONTROLS))
    parser.add_argument("--studies", type=int, help="of each control")
    parser.add_argument("--bars", type=int, default=270_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    options = parser.parse_args()
    logging.getLogger("foxhunt_rt").setLevel(logging.ERROR)

    for name in options.controls:
        start = time.perf_counter()
        counts = verdicts(CONTROLS[name], options)
        print(f"{name}, in {time.perf_counter() - start:.0f} s")
        for (metric, verdict), count in sorted(counts.items()):
            print(f"  {metric:12}{verdict:14}{count:4}")


if __name__ == "__main__":
    main()
