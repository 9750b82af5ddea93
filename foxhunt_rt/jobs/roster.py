"""Which of a scheduler's workers may be given jobs, as they come, go and are replaced."""

from typing import Any

from foxhunt_rt.jobs import remote
from foxhunt_rt.jobs.faults import is_sticky
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.remote import Survey


class Roster:
    def __init__(self, client: Any, device: str, observer: Observer) -> None:
        self.workers: dict[str, Survey] = {}  # by address
        self.hardware: set[str] = set()  # that of the first workers, which later ones must match
        self._client, self._device, self._observer = client, device, observer
        self._met: set[str] = set()
        self._is_waiting = False

    def update(self) -> list[str]:
        """Forget the workers that have gone, and survey new ones. Returns why any are unfit."""
        present = set(self._client.nthreads())
        self.workers = {key: each for key, each in self.workers.items() if key in present}
        new, self._met = sorted(present - self._met), present
        asked = remote.survey, remote.release(), self._device
        surveys = self._client.run(*asked, workers=new, on_error="return") if new else {}
        refusals = [
            f"The worker {address} cannot run these jobs of {remote.release()}: {flaw}"
            for address, survey in surveys.items()
            if (flaw := self._admit(address, survey))
        ]
        self.hardware = self.hardware or {each.hardware for each in self.workers.values()}
        was_waiting, self._is_waiting = self._is_waiting, not (self.workers or refusals)
        if self._is_waiting and not was_waiting:
            self._observer.warned("The scheduler has no worker to use. The work waits for one.")
        return refusals

    def replace(self, address: str) -> None:
        """Its nanny starts a new process. One without is ended, for whatever started it to renew.

        The client's own method refuses the latter, and waits for the former while cards are idle.
        """
        self.workers.pop(address, None)
        self._met.discard(address)  # which the new process may have too
        self._client.sync(
            self._client.scheduler.restart_workers,
            workers=[address],
            wait_for_workers=False,
            on_error="return",
            stimulus_id="foxhunt_rt-fault",
        )

    def _admit(self, address: str, survey: Survey | Exception) -> str | None:
        """Or return what is wrong with it."""
        if isinstance(survey, Exception):
            if not is_sticky(survey):
                return str(survey) or repr(survey)
            self._observer.warned(f"The worker {address} is lost: {survey}.")
            self.replace(address)  # which the command that met the fault did not live to do
        elif self.hardware and survey.hardware not in self.hardware:
            return f"its device is {survey.hardware}, not {' or '.join(sorted(self.hardware))}"
        else:
            self.workers[address] = survey
            if survey.cards > 1:
                self._observer.warned(
                    f"The worker {address} sees {survey.cards} cards, and uses only the first, "
                    "however many threads it has. Start a worker for each card, with "
                    "CUDA_VISIBLE_DEVICES."
                )
        return None
