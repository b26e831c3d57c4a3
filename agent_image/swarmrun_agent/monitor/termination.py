"""When a run ends, and in which phase."""

from swarmrun.blackboard.messages import Cause
from swarmrun.spec import Phase
from swarmrun.spec.status import TaskCounts

COMPLETE, BUDGET, DEADLINE = "Complete", "BudgetExhausted", "DeadlineReached"
_HOPELESS_FROM, _HOPELESS_SHARE = 100, 0.95


def hopeless(complete: int, failed: int) -> Cause | None:
    """Stops a run whose tasks nearly all fail before it burns its budget."""
    if failed >= _HOPELESS_FROM and failed >= _HOPELESS_SHARE * (complete + failed):
        return Cause(
            "TooManyFailures", f"Stopped early, since {failed:,} of {complete + failed:,} tasks failed."
        )
    return None


def ending(halt: Cause | None, *, unsettled: int, drained: bool, in_progress: int) -> Cause | None:
    """Why the work is over, if it is. `drained` means that no task is on the board or still to be posted."""
    if in_progress:
        return None
    if halt and halt.fatal:
        return halt
    if not unsettled:
        return Cause(COMPLETE)
    # Only the budget turns tasks away without halting the board.
    return halt or (Cause(BUDGET) if drained else None)


def verdict(end: Cause, tasks: TaskCounts, synthesis_fault: Cause | None) -> tuple[Phase, Cause]:
    if end.fatal:
        return Phase.FAILED, end
    if synthesis_fault and synthesis_fault.fatal:
        return Phase.FAILED, synthesis_fault
    if end.reason == COMPLETE and tasks.failed:
        end = Cause("TasksFailed", f"{tasks.failed:,} of {tasks.total:,} tasks failed.")
    if not tasks.complete:
        return Phase.FAILED, end
    if synthesis_fault:
        reason = "SynthesisFailed" if end.reason == COMPLETE else end.reason
        return Phase.PARTIAL, Cause(reason, f"{end.message} No synthesis: {synthesis_fault.message}".strip())
    if end.reason == COMPLETE:
        return Phase.SUCCEEDED, Cause(COMPLETE, "Every task is complete.")
    return Phase.PARTIAL, end
