"""Finds the stages of a pipeline whose tasks were made of rows that are about to change.

A group that was answered while rows were missing must be answered again once they come. Such stages are
withdrawn whole and made again, and the call log answers every group that turns out the same.
"""

from collections import Counter

from swarmrun.outputs.journal import Journal, Kind
from swarmrun.outputs.records import decode_record
from swarmrun.spec import Spec
from swarmrun.spec.pipelines import upstream
from swarmrun_agent.monitor.tasks.index import TaskIndex


def with_stale_stages(
    outdated: dict[Kind, list[str]], spec: Spec, index: TaskIndex, journal: Journal, *, retry_failed: bool
) -> dict[Kind, list[str]]:
    """Adds the stale stages to the workers whose records no longer count."""
    stale = set(outdated.get("complete", ()))
    remade: set[str] = set()
    if waiting := [each for each in spec.workers if each.waits]:
        tasks = index.count_by_worker() + _by_worker(journal, "spawned")
        complete = _by_worker(journal, "complete")
        failed = Counter(record.task_type for record, _ in journal.failures())
        for name in list(failed):
            if retry_failed or name in outdated.get("failed", ()):
                del failed[name]
        unsettled = (tasks - complete - failed).keys() | stale
        for worker in waiting:
            # One more name can change any cluster, so `resolve` depends on its own rows too.
            earlier = spec.feeding(worker) | ({worker.name} if worker.resolve else set())
            if earlier & unsettled and (complete if worker.resolve else tasks)[worker.name]:
                remade.add(worker.name)
    remade |= {
        each.name for each in spec.workers if any(one.name in stale | remade for one in upstream(spec, each))
    }
    kinds: tuple[Kind, ...] = ("spawned", "complete", "superseding", "failed")
    return outdated | {kind: sorted({*outdated.get(kind, ()), *remade}) for kind in kinds if remade}


def _by_worker(journal: Journal, kind: Kind) -> Counter[str]:
    return Counter(decode_record(line).task_type for line in journal.lines(kind))
