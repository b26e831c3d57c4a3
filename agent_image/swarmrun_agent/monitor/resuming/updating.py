"""Starts a revision: a journal and a budget of its own, within the same output."""

import uuid

from swarmrun.blackboard.messages import BatchLedger, Checkpoint
from swarmrun.common.times import timestamp
from swarmrun.launch.config import RunConfig
from swarmrun.outputs import seals
from swarmrun.outputs.journal import Identity, Journal
from swarmrun.outputs.layout import BATCHES
from swarmrun.outputs.published import read_summary
from swarmrun.outputs.revisions import earlier_folders


def leave_revision(config: RunConfig, journal: Journal, identity: Identity) -> Checkpoint:
    """Makes `identity` that of a run with no past, and returns its first checkpoint."""
    if journal.digest:
        summary = read_summary(journal.store)
        # The next revision knows only the files of the last seal, so those must be the ones in place.
        if not (summary and summary.audit and summary.audit.digest == journal.digest):
            seals.conclude(journal, config.generation)
    identity.started_at, identity.withdrawn = timestamp(), {}
    last = journal.checkpoint
    first_run_id = last.first_run_id or last.run_id if last and not config.fresh else ""
    return Checkpoint(uuid.uuid4().hex, first_run_id=first_run_id, batches=_open_batches(config, journal))


def _open_batches(config: RunConfig, journal: Journal) -> BatchLedger | None:
    """Open batches are paid for, so a new revision takes them and their reservations, from any folder."""
    folders = earlier_folders(config.output_location, config.spec.output.credentials_secret_ref)
    before = journal if journal.checkpoint else next(folders, None)
    if not (before and before.checkpoint and (batches := before.checkpoint.batches) and batches.open):
        return None
    for name in before.store.list(BATCHES) if before is not journal else ():
        journal.store.put(name, [before.store.read(name)])
    return BatchLedger(batches.open)
