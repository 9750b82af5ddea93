"""The end of a job whose numbers stopped being finite, and the agent that is saved from it."""

from pathlib import Path

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.files import make_folder
from foxhunt_rt.results.outputs import RESCUED


class DivergenceError(FloatingPointError):
    """Carries the agent to whoever has the folder, which a cluster's worker has not."""

    def __init__(self, message: str, agent: Checkpoint | None = None) -> None:
        super().__init__(message)
        self.cause, self.agent = message, agent

    def rescue(self, folder: Path, shown_as: Path) -> None:
        """Save the agent, if an epoch ended well, and add to the message where it is."""
        kept = "No epoch ended well, so there is no agent to keep."
        if self.agent is not None:
            make_folder(folder)
            self.agent.save(folder / RESCUED)
            kept = f"The best agent of the epochs before, untested, is {shown_as / RESCUED}."
        self.args = (f"{self.cause} {kept}",)
