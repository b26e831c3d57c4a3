"""A worker that puts each task to a model."""

from collections.abc import Awaitable
from typing import Any

from swarmrun.spec import Worker
from swarmrun.spec.prompts import Prompt, fence
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.calls.question import Question, exchange_turns
from swarmrun_agent.calls.tier import Tier
from swarmrun_agent.failures import TaskFailed

_ADJUDICATE = "Others gave these answers, which disagree. Weigh them, and give the right answer yourself."


class PromptWorker:
    def __init__(self, worker: Worker, tier: Tier) -> None:
        self._prompt = Prompt(worker.prompt)
        examples = [turn for example in worker.example_turns() for turn in exchange_turns(*example)]
        self._question = Question(
            tier,
            worker.instructions,
            worker.output_schema,
            worker.max_output_tokens,
            worker.repairs,
            examples,
        )

    def __call__(self, claim: Claim) -> Awaitable[Any]:
        try:
            user_turn = self._prompt.render(claim.task.payload)
        except ValueError as error:
            raise TaskFailed("InvalidInput", str(error)) from None
        if claim.task.correction:
            user_turn += f"\n\nA review found an earlier answer wrong: {fence(claim.task.correction)}"
        if claim.task.dispute:
            user_turn += f"\n\n{_ADJUDICATE}\n" + "\n".join(map(fence, claim.task.dispute))
        return self._question.ask(claim, user_turn)
