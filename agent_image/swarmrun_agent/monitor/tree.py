"""The synthesis tree: results are read in parts, and the notes on those parts in turn, up to one text."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import msgspec

from swarmrun import budget
from swarmrun.answers import model_identity
from swarmrun.blackboard.messages import SYNTHESIS_WORKER
from swarmrun.outputs.records import decode_record
from swarmrun.spec import Spec
from swarmrun.spec.prompts import as_text
from swarmrun.synthesis import TOTALS_BYTES, Reading
from swarmrun_agent.monitor.session import Session
from swarmrun_agent.monitor.steps import step_key

_STEPS_AT_ONCE = 512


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


def may_condense(spec: Spec) -> bool:
    """Parts that were summarised early would be paid for again if a later record changed them."""
    return bool(spec.synthesis) and not (spec.swarms or spec.reviewed)


class Tree:
    """For the run itself, or for one of its child swarms."""

    def __init__(self, session: Session, swarm: str | None = None) -> None:
        spec = session.config.spec
        self._steps, self._swarm, self._synthesis = session.ledger.steps, swarm, spec.syntheses[swarm]
        self._output_limit = budget.synthesis_output_limit(spec, self._synthesis)
        self._author = [self._synthesis.instructions, model_identity(spec, self._synthesis.model)]
        self._reading = Reading(spec)
        # A child swarm's results reach the level above through their parents' records.
        self._workers = {each.name for each in spec.workers if each.swarm == swarm and each.is_summarised}

    def lines(self, records: Iterable[bytes]) -> Iterator[str]:
        """What the synthesis reads of these records."""
        decoded = map(decode_record, records)
        return (self._reading.of_record(each) for each in decoded if each.task_type in self._workers)

    async def condense(self, lines: Iterable[str]) -> str:
        """Summarise each full part now, which frees most of the share that is held back for it. Returns the
        last part, which later lines may add to."""
        last = ""

        def full_parts() -> Iterator[dict[str, Any]]:
            nonlocal last
            for part in parts(lines, self._synthesis.max_input_bytes):
                if last:
                    yield _covering(last)
                last = part

        await self._run(full_parts())
        return last

    async def reduce(self, records: Iterable[bytes], totals: str) -> str:
        results = parts(self.lines(records), self._synthesis.max_input_bytes)
        text = next(results, "")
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

    def _merge(self, notes: list[str]) -> list[str]:
        notes = [note + "\n\n" for note in notes]
        # Room for any two notes, so that each level is smaller than the one below.
        longest = max(len(note.encode()) for note in notes)
        return list(parts(notes, max(self._synthesis.max_input_bytes, 2 * longest)))

    async def _run(self, steps: Iterable[dict[str, Any]]) -> list[Any]:
        """Have the agents do these steps. Returns their answers, in order, or raises StepFailed."""
        answers: list[Any] = []
        running: deque[asyncio.Task[dict[str, Any]]] = deque()
        try:
            for step in steps:
                key = step_key([self._author, step | {"covers": None}])
                step |= {"limit": self._output_limit, "swarm": self._swarm}
                running.append(asyncio.create_task(self._steps.do(key, SYNTHESIS_WORKER, step)))
                if len(running) >= _STEPS_AT_ONCE:
                    answers.append((await running.popleft())["result"])
            while running:
                answers.append((await running.popleft())["result"])
        finally:
            for each in running:
                each.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        return answers


def _covering(part: str) -> dict[str, Any]:
    return {"text": part, "covers": len(part.encode())}
