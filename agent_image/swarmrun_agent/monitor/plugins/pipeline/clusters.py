"""A stage with `resolve`, which gives each row the cluster of the rows that name the same thing."""

import asyncio
from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

from swarmrun.common.hashing import digest
from swarmrun.common.numbers import decode_as_written
from swarmrun.common.text import as_text
from swarmrun.inputs.stage_rows import Row, StageExpression
from swarmrun.spec import Worker
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.pipeline.merging import Pair, merge
from swarmrun_agent.monitor.plugins.pipeline.names import NameIndex, normalised
from swarmrun_agent.monitor.plugins.pipeline.stage import Forecast, WaitingStage
from swarmrun_agent.monitor.plugins.pipeline.values import comparable
from swarmrun_agent.monitor.tasks.admission import StageTask
from swarmrun_agent.monitor.tasks.end_reasons import BUDGET
from swarmrun_agent.monitor.tasks.states import COMPLETE
from swarmrun_agent.monitor.tasks.steps import StepFailed, step_key

# After this many rows or names, the monitor gets a turn to poll and to commit.
_PER_TURN = 500
_CALLS_PER_NAME, _PAIR_BYTES = 1.5, 400


class _Name(NamedTuple):
    """Rows with the same block and text are one thing without asking."""

    block: str
    text: str


class ResolvingStage(WaitingStage):
    """Each row is a task that no agent gets. The agents compare pairs of names, as steps."""

    def __init__(self, run: PluginContext, worker: Worker, tasks: int) -> None:
        super().__init__(run, worker, tasks)
        assert worker.resolve
        self._settings = settings = worker.resolve
        self._by, self._within, self._across = (
            StageExpression(f"resolve.{setting}", source or "none", worker, run.spec)
            for setting, source in (
                ("by", settings.by),
                ("within", settings.within),
                ("across", settings.across),
            )
        )
        self._seen: set[int] = set()

    @property
    def had_begun(self) -> bool:
        return self.complete > 0

    def add(self, source_id: str, row_id: str, row: Row, area: str) -> None:
        self._seen.add(hash(self._read(row)[0]))
        self.admit(StageTask(self.name, f"{self.name}:{row_id}", as_text(row), [source_id], is_computed=True))

    def forecast(self) -> Forecast:
        calls = _CALLS_PER_NAME * len(self._seen)
        return Forecast() if self.has_begun else Forecast(calls, calls * _PAIR_BYTES, self.rows)

    def begin(self) -> None:
        self._seen.clear()
        if self.run.unsettled_by_worker()[self.name] and self.may_call:
            self.start(self._resolve())

    def _read(self, row: Row) -> tuple[_Name, str, str]:
        """The row's name, that name as it is spelled, and its side."""
        value = self._by(row)
        parts = value if isinstance(value, list | tuple) else [value]
        comparable(parts)
        spelling = ", ".join(as_text(each) for each in parts if each not in (None, ""))
        block = comparable(self._within(row)) if self._settings.within else ""
        side = comparable(self._across(row)) if self._settings.across else ""
        return _Name(block, normalised(spelling)), spelling, side

    async def _resolve(self) -> None:
        positions, spellings, sides = await self._collect()
        nameless = [position for name in positions if not name.text for position in positions[name]]
        names = sorted(name for name in positions if name.text)
        shown = [_commonest(spellings[name]) for name in names]
        failures: dict[int, StepFailed] = {}

        async def are_same(pair: Pair) -> bool | None:
            block = names[pair[0]].block
            payload = {
                "left": shown[pair[0]],
                "right": shown[pair[1]],
                "within": decode_as_written(block or "null"),
            }
            try:
                key = step_key([self.name, as_text(payload)])
                return _verdict((await self.run.do_step(key, self.name, payload))["result"])
            except StepFailed as failure:
                failures.update(dict.fromkeys(pair, failure))
                if failure.reason == BUDGET or len(failures) > max(200, len(names) // 2):
                    raise
                return None

        try:
            clusters = await merge(await self._candidates(names, sides), are_same)
        except StepFailed as failure:
            # After a budget's refusal the rows stay unfinished. The pairs that were answered are kept.
            for position in (
                () if failure.reason == BUDGET else (at for each in positions.values() for at in each)
            ):
                self.run.fail(position, failure.reason, f"too many comparisons failed: {failure}")
            return
        members = defaultdict[int, list[int]](list)
        for number in range(len(names)):
            members[clusters.of(number)].append(number)
        for first, numbers in members.items():
            votes = Counter[str]()
            for number in numbers:
                votes.update(spellings[names[number]])
            result = {"cluster": digest(names[first])[:12], "name": _commonest(votes), "size": votes.total()}
            for number in numbers:
                await self._settle(positions[names[number]], result, failures.get(number))
        await self._settle(nameless, {"cluster": None, "name": None, "size": 1}, None)

    async def _collect(self) -> tuple[dict[_Name, list[int]], dict[_Name, Counter[str]], dict[_Name, str]]:
        """By name, the positions of its rows, how often it has each spelling, and its side."""
        positions, spellings = defaultdict[_Name, list[int]](list), defaultdict[_Name, Counter[str]](Counter)
        sides: dict[_Name, str] = {}
        for count, position in enumerate([at for at, worker in self.tasks.workers() if worker == self.name]):
            if not (entry := self.tasks.entry(position)).problem:
                try:
                    name, spelling, side = self._read(decode_as_written(entry.json)["payload"])
                except ValueError as error:
                    self.run.fail(position, "InvalidInput", str(error))
                    continue
                positions[name].append(position)
                spellings[name][spelling] += 1
                # A name that several sides have is on a side of its own.
                sides[name] = side if sides.get(name, side) == side else f"{name.text} "
            if count % _PER_TURN == 0:
                await asyncio.sleep(0)
        return positions, spellings, sides

    async def _candidates(self, names: list[_Name], sides: dict[_Name, str]) -> list[list[int]]:
        settings, found = self._settings, list[list[int]]()
        for _, members in groupby(names, key=lambda name: name.block):
            block, start = list(members), len(found)
            index = NameIndex(
                [each.text for each in block], [sides[each] for each in block] if settings.across else None
            )
            for number in range(len(block)):
                similar = index.similar(number, settings.min_similarity, settings.candidates)
                found.append([start + other for _, other in similar])
                if len(found) % _PER_TURN == 0:
                    await asyncio.sleep(0)
        return found

    async def _settle(self, positions: list[int], result: Row, failure: StepFailed | None) -> None:
        for position in positions:
            if self.run.state(position) == COMPLETE:
                continue
            if failure:
                self.run.fail(position, failure.reason, f"its name could not be compared: {failure}")
            else:
                self.run.complete(position, {"status": "complete", "result": result})
            if self.complete % _PER_TURN == 0:
                await asyncio.sleep(0)


def _commonest(spellings: Counter[str]) -> str:
    """A tie goes to the longest spelling, which is the least likely to be an abbreviation."""
    return min(spellings, key=lambda each: (-spellings[each], -len(each), each))


def _verdict(result: object) -> bool:
    same = result.get("same") if isinstance(result, dict) else result
    if not isinstance(same, bool):
        raise StepFailed("InvalidOutput", "a handler with resolve must return True or False")
    return same
