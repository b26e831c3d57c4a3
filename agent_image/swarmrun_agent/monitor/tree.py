"""The synthesis tree: results are read in parts, and the notes on those parts in turn, up to one text.

A step's key is the hash of all that decides its answer, so a step that is in the journal is never paid
for again, whether the monitor restarts or the run is resumed.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import msgspec

from swarmrun.blackboard.messages import SYNTHESIS_WORKER, Cause
from swarmrun.outputs.records import decode_record, task_json
from swarmrun.spec import Spec, Synthesis
from swarmrun.spec.prompts import as_text
from swarmrun_agent.monitor import budget
from swarmrun_agent.monitor.identity import digest, model_identity
from swarmrun_agent.monitor.ledger import STEP_PREFIX
from swarmrun_agent.monitor.session import Session
from swarmrun_agent.monitor.termination import BUDGET, DEADLINE
from swarmrun_agent.synthesis import TOTALS_BYTES, Reading

GRACE_AFTER_DEADLINE_MS = 5 * 60 * 1000
_STEPS_ON_BOARD = 512


class SynthesisFailed(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause


def parts(lines: Iterable[str], limit: int) -> Iterator[str]:
    """The lines in texts of at most `limit` bytes. A line is divided only if it is longer than that."""
    part = bytearray()
    for line in map(str.encode, lines):
        if part and len(part) + len(line) > limit:
            yield part.decode()
            part.clear()
        part += line
        while len(part) > limit:
            piece = part[:limit].decode(errors="ignore")  # Leaves a divided character for the next part.
            yield piece
            del part[: len(piece.encode())]
    if part:
        yield part.decode()


class Tree:
    def __init__(self, spec: Spec, synthesis: Synthesis, session: Session) -> None:
        self._spec, self._synthesis, self._session, self._ledger = spec, synthesis, session, session.ledger
        self._output_limit = budget.synthesis_output_limit(spec, synthesis)
        self._author = [synthesis.instructions, model_identity(spec.tier(synthesis.model))]
        deadline = session.rules.deadline
        self._give_up_at = deadline and max(deadline, session.snapshot.clock) + GRACE_AFTER_DEADLINE_MS

    async def condense(self) -> bool:
        """Summarise each full part now. That frees most of the share held back for it, which is a worst
        case. Returns whether there was any."""
        known = len(self._ledger.steps)
        await self._run(_covering(part) for part, _ in pairwise(self._result_parts()))
        return len(self._ledger.steps) > known

    async def reduce(self, totals: str) -> str:
        results = self._result_parts()
        text = next(results)
        if second := next(results, None):
            pairs = pairwise(chain([text, second], results, [""]))
            notes = await self._run(_covering(part) if more else {"text": part} for part, more in pairs)
            while len(merged := self._merge(notes)) > 1:
                notes = await self._run({"text": part} for part in merged)
            text = merged[0]
        shown = totals.encode()[:TOTALS_BYTES].decode(errors="ignore").rpartition("\n")[0]
        (answer,) = await self._run(
            [{"text": text, "totals": shown, "schema": self._synthesis.output_schema}]
        )
        if isinstance(answer, str):
            return answer
        return f"```json\n{msgspec.json.format(as_text(answer))}\n```"

    def _result_parts(self) -> Iterator[str]:
        reading = Reading(self._spec, self._synthesis)
        lines = (
            reading.line(
                each.task_id, each.task_type, msgspec.json.decode(each.payload), bytes(each.result).decode()
            )
            for each in map(decode_record, self._session.journal.lines("complete"))
        )
        return parts(lines, self._synthesis.max_input_bytes)

    def _merge(self, notes: list[str]) -> list[str]:
        notes = [note + "\n\n" for note in notes]
        # Room for any two notes, so that each level is smaller than the one below.
        longest = max(len(note.encode()) for note in notes)
        return list(parts(notes, max(self._synthesis.max_input_bytes, 2 * longest)))

    async def _run(self, steps: Iterable[dict[str, Any]]) -> list[Any]:
        """Have the agents do these steps. Returns their answers, in order."""
        ledger, keys = self._ledger, []
        for step in steps:
            key = STEP_PREFIX + digest([self._author, step | {"covers": None}])[:32]
            keys.append(key)
            if key not in ledger.steps and key not in ledger.steps_on_board:
                await self._wait_until_at_most(_STEPS_ON_BOARD)
                task = task_json(
                    f'"{key}"', SYNTHESIS_WORKER, -1, as_text(step | {"limit": self._output_limit})
                )
                ledger.steps_on_board.add(key)
                await self._session.board.post(SYNTHESIS_WORKER, "critical", [key], [task])
        await self._wait_until_at_most(0)
        if not all(key in ledger.steps for key in keys):
            raise SynthesisFailed(
                Cause(BUDGET, budget.describe(self._session.snapshot.shortfall, self._spec))
            )
        return [msgspec.json.decode(ledger.steps[key]) for key in keys]

    async def _wait_until_at_most(self, steps: int) -> None:
        ledger, session = self._ledger, self._session
        while True:
            if session.snapshot.halt and session.snapshot.halt.fatal:
                raise SynthesisFailed(session.snapshot.halt)
            if error := ledger.step_error:
                raise SynthesisFailed(Cause(error.reason, error.message))
            if len(ledger.steps_on_board) <= steps:
                return
            if self._give_up_at and session.snapshot.clock > self._give_up_at:
                raise SynthesisFailed(Cause(DEADLINE, "it was not done five minutes after the deadline."))
            await session.tick()


def _covering(part: str) -> dict[str, Any]:
    return {"text": part, "covers": len(part.encode())}
