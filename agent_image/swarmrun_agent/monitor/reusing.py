"""Before any task is posted, those that an earlier output answers go straight into the journal."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from swarmrun.answers import digest
from swarmrun.blackboard.messages import Checkpoint
from swarmrun.launch import RunConfig
from swarmrun.outputs.journal import SEGMENT_BYTES, Identity, Journal, Reused, by_size
from swarmrun.outputs.records import Outcome, decode_record, decode_task, record_line, stamp
from swarmrun.remote.access import without_secrets
from swarmrun.reuse import Answer, EarlierAnswers, earlier_answers
from swarmrun.spec.status import timestamp
from swarmrun.synthesis import Reading
from swarmrun_agent.monitor.index import TaskIndex

_encode = msgspec.json.Encoder().encode


def begin(
    config: RunConfig, index: TaskIndex, journal: Journal, identity: Identity, checkpoint: Checkpoint
) -> Checkpoint:
    """Commits the run's identity, which fences out earlier monitors, and then what it can reuse."""
    reuse = config.spec.reuse
    # Once a pass is done the earlier output is not needed again, and may go.
    this_pass = digest([reuse.as_json(), identity.fingerprint, identity.tasks]) if reuse else None
    if not reuse or this_pass in journal.reuse_passes:
        journal.commit(checkpoint, identity=identity)
        return checkpoint
    with earlier_answers(config) as answers:
        journal.commit(checkpoint, identity=identity)
        reading = Reading(config.spec) if config.spec.syntheses else None
        for lines in by_size(_records(index, journal, answers, without_secrets(reuse.uri)), SEGMENT_BYTES):
            if reading:  # The budget must hold back the synthesis's share of these too.
                growth = (
                    reading.growth(decode_task(each), bytes(decode_record(each).result)) for each in lines
                )
                checkpoint = replace(checkpoint, unread=checkpoint.unread + sum(growth))
            journal.commit(checkpoint, {"complete": lines}, reused=Reused(len(lines)))
    journal.commit(checkpoint, reused=Reused(0, this_pass))
    return checkpoint


def _records(index: TaskIndex, journal: Journal, answers: EarlierAnswers, source: str) -> Iterator[str]:
    done, nobody = bytearray(index.inputs), stamp(None, timestamp())
    for record in map(decode_record, journal.lines("complete")):
        if record.position < index.inputs:
            done[record.position] = True
    for entry in index.entries():
        if entry.problem or entry.position >= index.inputs or done[entry.position]:
            continue
        task = decode_record(entry.json)
        if answer := answers.find(task.task_id, task.task_type, task.model, task.payload):
            ending = f"{nobody[:-1]},{_encode(_provenance(answer, source)).decode()[1:]}"
            yield record_line(entry.json, Outcome("complete", Raw(answer.result)).json(), ending)


def _provenance(answer: Answer, source: str) -> dict[str, object]:
    fields: dict[str, object] = {"reusedFrom": {"output": source, "taskId": answer.task_id}}
    if answer.consensus:
        fields["consensus"] = proceedings = msgspec.json.decode(answer.consensus, type=dict[str, Raw])
        proceedings.pop("certificate", None)  # Only the earlier output has the keys that signed it.
    if answer.corrections:
        fields["corrections"] = answer.corrections
    return fields
