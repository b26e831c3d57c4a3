"""The ways of doing a task. Each is an async function from a claim to a result."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from swarmrun.blackboard.messages import SYNTHESIS_WORKER
from swarmrun.launch import RunConfig
from swarmrun.spec import Worker
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.calls.tier import Tier
from swarmrun_agent.workers.handler import HandlerWorker
from swarmrun_agent.workers.prompt import PromptWorker
from swarmrun_agent.workers.synthesis import SYNTHESIS_POLICY, SynthesisWorker


class Skill(NamedTuple):
    policy: Worker
    perform: Callable[[Claim], Awaitable[Any]]


def build_skills(config: RunConfig, tiers: Mapping[str, Tier]) -> dict[str, Skill]:
    spec, skills = config.spec, {}
    for worker in spec.workers:
        if worker.handler:
            skills[worker.name] = Skill(worker, HandlerWorker(worker, worker.handler, config, tiers))
        else:
            skills[worker.name] = Skill(worker, PromptWorker(worker, tiers[spec.tier(worker.model).name]))
    if spec.synthesis:
        tier = tiers[spec.tier(spec.synthesis.model).name]
        skills[SYNTHESIS_WORKER] = Skill(SYNTHESIS_POLICY, SynthesisWorker(spec.synthesis, tier))
    return skills
