"""Takes one worker's rows through its cascade: the tests, the cheap answers, and the strong model's."""

import asyncio
import zlib
from array import array
from base64 import b64decode, b64encode
from collections.abc import Callable
from itertools import compress
from math import floor, inf

import msgspec

from swarmrun.cascades.search import CutoffSearch, NotWorthIt, allowed_wrong
from swarmrun.cascades.statistics import Cutoff, SampleTest
from swarmrun.cascades.with_model import ShortBudget
from swarmrun.common.hashing import digest
from swarmrun.spec import Worker
from swarmrun.spec.cascades import CascadeStatus, ClassAgreement
from swarmrun.workers.synthesis.result_lines import ResultLines
from swarmrun_agent.monitor.plugins.cascades.cheap_answers import CheapAnswers, CheapModel, LearnedClassifier
from swarmrun_agent.monitor.plugins.cascades.rows import CHUNK, CascadeRows
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.interface import Record, result_changes


class _Search(msgspec.Struct):
    """What the journal keeps of a search for a cutoff. A worker that gains rows gets a further search."""

    rows: str = ""
    """A digest of the rows that it is about."""
    seed: str = ""
    open_rows: str = ""
    risk: float = 0
    risk_for_later: float = 0
    cheap_before: int = 0
    wrong_before: int = 0
    test: str = ""
    """A digest of the test whose cheap answers are used."""
    wrong: int = 0
    """The most that its cheap answers can have wrong."""
    classes: list[Record] = []
    omitted: tuple[int, str] = (0, "")
    is_over: bool = False
    cheap_after: int = 0
    given_up: str = ""


class WorkerCascade:
    """Starts from the top after a crash, and then makes the same choices."""

    def __init__(self, run: PluginContext, worker: Worker) -> None:
        assert worker.cascade
        self._run, self.worker, self._settings = run, worker, worker.cascade
        self.rows = rows = CascadeRows(run, worker)
        self.source: CheapAnswers = (LearnedClassifier if worker.cascade.learn else CheapModel)(
            run, worker, rows
        )
        self._search = msgspec.convert(run.note(["cascade", worker.name]) or {}, _Search)
        self.cheap = self.strong = 0
        self.has_started = self._is_done = False
        self._doing = "Waiting for its rows."

    @property
    def busy(self) -> bool:
        """Whether the run must go on for its sake. Tasks that it waits for see to that themselves."""
        if self.source.is_calling:
            return not self.rows.has_ended
        return self.has_started and not (self._is_done or self.rows.is_waiting or self.rows.is_stuck)

    @property
    def omitted(self) -> tuple[int, str]:
        return max(self._search.omitted, self.source.omitted)

    def observe(self, record: Record, earlier: Record | None) -> None:
        for result, sign in result_changes(record, earlier):
            self.cheap += sign * ("cascadeScore" in result)
            self.strong += sign * ("cascadeScore" not in result)
        if not (earlier and earlier["status"] == "complete"):
            if record["status"] == "complete" and "cascadeScore" not in record:
                self.rows.strong.add(record["usage"])
            self.rows.settled(record["position"])

    async def run(self, *, may_gain_rows: bool) -> None:
        are_open = await self.rows.load()
        rows = digest([len(are_open), self.rows.checksum])
        # A pipeline withdraws the records of a stage that has to be done again.
        if rows != self._search.rows or self.cheap < self._search.cheap_after:
            self._begin_search(rows, are_open, may_gain_rows=may_gain_rows)
        if not self._search.is_over:
            await self._search_and_answer()
        self._run.gate(self.worker.name, None)
        self._is_done = True

    def _begin_search(self, rows: str, are_open: bytearray, *, may_gain_rows: bool) -> None:
        last, risk = self._search, 1 - self._settings.confidence
        wrong_before = self._most_wrong()
        if self.cheap:
            risk = last.risk_for_later + (last.risk if self.cheap == last.cheap_before else 0)
        # The promise is about earlier and later rows together, so half the risk is kept for the later ones.
        for_later = risk / 2 if may_gain_rows else 0
        # A draw that an earlier search has seen would not be uniform over the rows that it left.
        seed = digest(
            [self.worker.name, rows, b64encode(packed := zlib.compress(are_open)).decode(), last.seed]
        )
        self._search = _Search(
            rows, seed, b64encode(packed).decode(), risk - for_later, for_later, self.cheap, wrong_before
        )
        self._search.is_over = risk <= 0 or 1 not in are_open
        self._search.classes = last.classes
        if not self.cheap and 1 not in are_open:
            self._search.given_up = "each row has a result already, or a model or limit of its own"
        self._save()

    async def _search_and_answer(self) -> None:
        state, self.rows.seed = self._search, self._search.seed
        is_open = bytearray(zlib.decompress(b64decode(state.open_rows)))
        search = CutoffSearch(
            self.rows, is_open, self._settings.agreement, state.risk, state.seed, state.wrong_before
        )
        self._doing = "Comparing cheap answers with those of the worker's own model."
        try:
            test = await self.source.find_cutoff(search)
        except NotWorthIt as reason:
            state.given_up = str(reason)
            if search.tests and (field := self.rows.form.free_text_that_differs(search.tests[-1])):
                state.given_up += (
                    f". They differed in {field!r}; name the fields that matter in cascade.fields"
                )
            if isinstance(reason, ShortBudget):
                state.rows = ""
        else:
            # Another machine's arithmetic could train another classifier, whose answers must not be added.
            if state.test in ("", outcome := digest(test.sample)) or self.cheap == state.cheap_before:
                state.test, state.classes = (
                    outcome,
                    [each.as_json() for each in self.rows.form.by_class(test)],
                )
                if not await self._answer(test, array("q", compress(range(len(is_open)), is_open))):
                    return
        state.is_over, state.cheap_after, state.omitted = True, self.cheap, self.source.omitted
        self._save()

    async def _answer(self, test: SampleTest, left: "array[int]") -> bool:
        """Cheap answers become records last, so that a run which is cut short keeps its promise too.

        Returns False if a resumed run may yet use more of them.
        """
        self._doing = f"Getting the answers of {self.source.name}."
        scores = array("d", [-inf]) * len(self.rows.positions)
        await self.source.score(left, scores)
        accepted = await self._above(test.cutoff, left, scores)
        self._reserve_for_synthesis(accepted)
        self._doing = f"Asking the worker's own model about the rows that {self.source.name} is unsure of."
        unsettled = self._run.unsettled_by_worker()[self.worker.name] - len(accepted)
        await self.rows.release(await self._all_but(accepted), unsettled)
        for cutoff in (test.cutoff, *await asyncio.to_thread(list, test.stricter_cutoffs())):
            accepted = await self._above(cutoff, accepted, scores)
            wrong = min(cutoff.wrong, self.cheap - self._search.cheap_before + len(accepted))
            allowed = allowed_wrong(self.cheap + self.strong + len(accepted), self._settings.agreement)
            # Answers from before a resume may rank below a stricter cutoff, which says nothing of them.
            covers_all = cutoff == test.cutoff or self.cheap == self._search.cheap_before
            if covers_all and self._search.wrong_before + wrong <= allowed:
                self._search.wrong = wrong
                self._save()
                await self._write(accepted, scores)
                return cutoff == test.cutoff or not self.rows.has_ended
        return not self.rows.has_ended

    def _reserve_for_synthesis(self, rows: "array[int]") -> None:
        """The rows are in no particular order, so the first ones show how much all will give it to read."""
        if self._run.spec.synthesis and (first := rows[:CHUNK]):
            growth = ResultLines(self._run.spec).growth
            size = sum(
                growth(self.rows.task(row), msgspec.json.encode(self.source.outcome(row)["result"]))
                for row in first
            )
            self._run.add_unread(size * len(rows) // len(first))

    async def _above(self, cutoff: Cutoff, rows: "array[int]", scores: "array[float]") -> "array[int]":
        found = array("q")
        for start in range(0, len(rows), 10 * CHUNK):
            chunk = rows[start : start + 10 * CHUNK]
            found.extend(row for row in chunk if (scores[row], row) > cutoff.rank and self.rows.is_open(row))
            await asyncio.sleep(0)
        return found

    async def _all_but(self, rows: "array[int]") -> Callable[[int], bool]:
        slot, are_out = self._run.tasks.slot, bytearray(self._run.tasks.total)
        for number, row in enumerate(rows):
            are_out[slot(self.rows.positions[row])] = 1
            if number % (10 * CHUNK) == 0:
                await asyncio.sleep(0)
        return lambda position: slot(position) >= len(are_out) or not are_out[slot(position)]

    async def _write(self, rows: "array[int]", scores: "array[float]") -> None:
        for number, row in enumerate(rows):
            fields = {"answeredBy": self.source.name, "cascadeScore": round(scores[row], 6)}
            self._run.complete(self.rows.positions[row], self.source.outcome(row) | fields)
            if number % (CHUNK // 10) == 0:
                await asyncio.sleep(0)

    def _save(self) -> None:
        self._run.keep_note(["cascade", self.worker.name], msgspec.to_builtins(self._search))

    def _most_wrong(self) -> int:
        if not self._search.seed:  # Any cheap answers were kept from a run that had the same rows.
            return min(self.cheap, allowed_wrong(self.cheap + self.strong, self._settings.agreement))
        return min(self.cheap, self._search.wrong_before + self._search.wrong)

    def status(self) -> CascadeStatus:
        state, results = self._search, self.cheap + self.strong
        status = CascadeStatus(
            worker=self.worker.name, message=self._doing, cheap=self.cheap, strong=self.strong
        )
        if self.cheap:
            status.agreement = floor(round(10_000 * (1 - self._most_wrong() / results), 6)) / 10_000
            status.classes = list(map(ClassAgreement.model_validate, state.classes))
            status.message = (
                f"{self.source.name} gave {self.cheap:,} of {results:,} results. With "
                f"{100 * self._settings.confidence:g}% confidence, at least {100 * status.agreement:g}% "
                f"of all are what {self._run.spec.tier(self.worker.model).name} would have given."
            )
        elif state.given_up:
            status.message = f"No cheap answers are used, since {state.given_up}."
        elif self.rows.has_ended:
            status.message = "No cheap answers are used, since the work ended before any was safe."
        elif state.is_over:
            status.message = "No cheap answers are used, since none was shown to be safe."
        return status
