"""A worker that puts each task to a model."""

from collections.abc import Mapping
from typing import Any

from swarmrun.spec import Spec, Worker
from swarmrun.spec.fetching import PAGE_FIELD
from swarmrun.spec.prompts import fence
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.calls.question import Question, exchange_turns
from swarmrun_agent.calls.tier import Tier
from swarmrun_agent.failures import TaskFailed
from swarmrun_agent.fetching.pages import Pages

_ADJUDICATE = "Others gave these answers, which disagree. Weigh them, and give the right answer yourself."


class PromptWorker:
    def __init__(self, worker: Worker, spec: Spec, tiers: Mapping[str, Tier], pages: Pages) -> None:
        self._worker, self._tiers, self._pages = worker, tiers, pages
        self._prompt = worker.template()
        examples = [turn for example in worker.example_turns() for turn in exchange_turns(*example)]
        self._question = Question(
            tiers[spec.tier(worker.model).name],
            worker.instructions,
            worker.output_schema,
            worker.max_output_tokens,
            worker.repairs,
            examples,
            tiers.get(worker.escalate_to or ""),
        )

    async def __call__(self, claim: Claim) -> Any:
        beside = {}
        if field := self._worker.url_field:
            beside[PAGE_FIELD] = await self._pages.fetch(self._worker, claim, claim.task.payload.get(field))
        try:
            user_turn = self._prompt.render(claim.task.payload, **beside)
        except ValueError as error:
            raise TaskFailed("InvalidInput", str(error)) from None
        if claim.task.correction:
            user_turn += f"\n\nA review found an earlier answer wrong: {fence(claim.task.correction)}"
        if claim.task.dispute:
            user_turn += f"\n\n{_ADJUDICATE}\n" + "\n".join(map(fence, claim.task.dispute))
        claim.tokens_left = claim.task.max_tokens or self._worker.max_tokens_per_execution
        chosen = self._tiers[claim.task.model] if claim.task.model else None
        return await self._question.ask(claim, user_turn, chosen)
