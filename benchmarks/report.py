"""A run's figures, as JSON and as a table."""

from typing import Any

from workloads import OURS, Entry, Workload


class Report:
    """`results` is the JSON, in microseconds. A figure that was not measured has no key."""

    def __init__(self, card: str, workloads: list[Workload]) -> None:
        self._card = card
        self.results: dict[str, dict[str, Any]] = {
            workload.name: {
                "peers": {},
                "context": {"h100_floor": round(workload.floor, 2)} if workload.floor else {},
                "card": card,
            }
            for workload in workloads
        }

    def add(self, workload: Workload, entry: Entry, microseconds: float) -> None:
        result = self.results[workload.name]
        if entry.context:
            result["context"][entry.context] = round(microseconds, 2)
        elif entry.side == OURS:
            result[OURS] = round(microseconds, 2)
        else:
            fastest = min(microseconds, result["peers"].get(entry.side, microseconds))
            result["peers"][entry.side] = round(fastest, 2)

    def table(self) -> str:
        lines = [f"{self._card}. A ratio is that row's time over ours."]
        for name, result in self.results.items():
            ours = result.get(OURS)
            lines += ["", name]
            if ours:
                lines.append(f"  {OURS:<16}{duration(ours):>12}")
            context = {f"({label})": time for label, time in result["context"].items()}
            for label, time in (result["peers"] | context).items():
                ratio = f"{time / ours:9.2f}x" if ours else ""
                lines.append(f"  {label:<16}{duration(time):>12}{ratio}")
        return "\n".join(lines)


def duration(microseconds: float) -> str:
    return f"{microseconds / 1e6:.2f} s " if microseconds >= 1e5 else f"{microseconds:,.2f} us"
