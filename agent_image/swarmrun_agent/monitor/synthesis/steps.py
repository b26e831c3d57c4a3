"""Single steps of a synthesis, each with the highest output limit that the budget has room for."""

from typing import Any

from swarmrun.blackboard.messages import SYNTHESIS_WORKER
from swarmrun.outputs.fingerprints import model_identity
from swarmrun.spec import Spec
from swarmrun.workers.synthesis.budget import synthesis_output_limit
from swarmrun_agent.monitor.tasks.end_reasons import BUDGET
from swarmrun_agent.monitor.tasks.steps import StepFailed, Steps, step_key


class TurnedAway(StepFailed):
    """The step does not fit the budget, and nothing was paid for it."""


class SynthesisSteps:
    """Has agents do the steps of one synthesis, and remembers which have failed."""

    def __init__(self, spec: Spec, steps: Steps, swarm: str | None) -> None:
        synthesis = spec.syntheses[swarm]
        self._steps, self._swarm = steps, swarm
        self._output_limit = synthesis_output_limit(spec, synthesis)
        self._author = [synthesis.instructions, model_identity(spec, synthesis.model)]
        self._is_top = swarm is None or not spec.synthesis
        # These steps have had their retries, and are left to the next run.
        self._failed: dict[str, StepFailed] = {}

    def answer(self, step: dict[str, Any]) -> Any:
        """Returns the step's result, or None if the step has not been done."""
        record = self._steps.known(self._key(step))
        return record and record["result"]

    async def do(self, step: dict[str, Any], least_output: int, covers: int = 0) -> Any:
        """The step's answer, which takes the place of `covers` bytes in what is still to be read."""
        key, limit = self._key(step), self._output_limit
        # The monitor itself keeps count of what child swarms have to read.
        payload = step | {"swarm": self._swarm, "covers": 0 if self._swarm else covers}
        payload["last"] = self._is_top and "totals" in step
        while key not in self._failed:
            try:
                return (await self._steps.do(key, SYNTHESIS_WORKER, payload | {"limit": limit}))["result"]
            except StepFailed as failure:
                if failure.reason != BUDGET:
                    was_shortened = failure.reason == "Truncated" and limit < self._output_limit
                    self._failed[key] = StepFailed(BUDGET) if was_shortened else failure
                elif limit <= least_output:
                    raise TurnedAway(BUDGET) from None
                limit = max(least_output, limit * 2 // 3)
        raise self._failed[key]

    def _key(self, step: dict[str, Any]) -> str:
        return step_key([self._author, step | {"covers": None}])
