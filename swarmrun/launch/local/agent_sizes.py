"""Chooses a local run's agents when its manifest does not."""

import os

from swarmrun.spec import Spec

# With two, the run goes on while one is replaced.
FEWEST = 2


def fitted_to_machine(spec: Spec) -> Spec:
    """Spreads the default number of tasks in flight over no more agents than there are cores.

    Further processes would only take turns on the cores, and each would send Redis smaller batches.
    """
    agents = spec.agents
    if agents.model_fields_set or not _only_waits_for_models(spec):
        return spec
    count = min(agents.max, max(FEWEST, os.cpu_count() or agents.max))
    return spec.but(agents=agents.but(max=count, concurrency=agents.max * agents.concurrency // count))


def _only_waits_for_models(spec: Spec) -> bool:
    """Code and files can keep a process busy, and the other features give agents roles of their own."""
    return (
        (spec.topology, spec.strategy) == ("mesh", "balanced")
        and not (spec.open or spec.steered or spec.reviewed or any(each.attach for each in spec.inputs))
        and not any(
            each.is_function or each.tools or each.fetch or each.consensus or each.concurrency
            for each in spec.workers
        )
        and not any(each.template().attaches for each in spec.workers)
    )
