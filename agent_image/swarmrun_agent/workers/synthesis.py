"""The worker that does one step of the synthesis tree."""

from typing import Any

from swarmrun.spec import Synthesis, Worker
from swarmrun.spec.prompts import fence
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.calls.question import Question
from swarmrun_agent.calls.tier import Tier
from swarmrun_agent.synthesis import final_instructions, notes_instructions

SYNTHESIS_POLICY = Worker.model_validate({"name": "synthesis", "prompt": "{{ text }}", "timeout": "10m"})


class SynthesisWorker:
    """A step's payload has the text to read, the output limit and, in the last step, the totals."""

    def __init__(self, synthesis: Synthesis, tier: Tier) -> None:
        self._synthesis, self._tier = synthesis, tier

    async def __call__(self, claim: Claim) -> Any:
        step, synthesis = claim.task.payload, self._synthesis
        limit = step["limit"]
        if "totals" in step:
            question = Question(self._tier, final_instructions(synthesis), synthesis.output_schema, limit)
            return await question.ask(
                claim, f"Totals: {fence(step['totals'])}\nResults: {fence(step['text'])}"
            )
        question = Question(self._tier, notes_instructions(synthesis, limit), None, limit)
        return await question.ask(claim, fence(step["text"]))
