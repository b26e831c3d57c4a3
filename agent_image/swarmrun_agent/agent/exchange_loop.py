"""The agent's main loop. Each exchange with Redis settles tasks, reserves budget and claims new tasks."""

import asyncio
import faulthandler
import math
import time
from collections.abc import Mapping
from contextlib import suppress

from swarmrun.blackboard import UNAVAILABLE, Blackboard
from swarmrun.blackboard.connection import is_removed
from swarmrun.blackboard.messages import Exchange, Reply, RunIds
from swarmrun.launch.config import RunConfig
from swarmrun.models.client import ModelClient
from swarmrun_agent.agent.call_log_client import CallLogClient
from swarmrun_agent.agent.outbox import Outbox
from swarmrun_agent.agent.spacing import wait_for_turn
from swarmrun_agent.agent.task_runner import TaskRunner
from swarmrun_agent.agent.telemetry.agent_telemetry import AgentTelemetry
from swarmrun_agent.agent.workers import LoadedWorker

# These are the longest waits between exchanges. New work wakes an idle agent, so its wait is a safeguard.
BUSY_SECONDS, IDLE_SECONDS = 5.0, 30.0
ASK_AGAIN_SECONDS = 0.05
RECONNECT_SECONDS = 0.2
TICK_SECONDS = 0.1
STUCK_GRACE_SECONDS = 10
# A stopping agent waits this long for Redis, if Redis is gone for good or nothing would be lost.
# Kubernetes looks into a namespace that is being deleted after 5 and 10 s, and then not for minutes.
LAST_TRY_SECONDS = 5


class ExchangeLoop:
    """Exchanges with the blackboard for as long as one registration, a name and a session id, lasts."""

    def __init__(
        self,
        config: RunConfig,
        board: Blackboard,
        registration: tuple[str, str],
        run: RunIds,
        clients: Mapping[str, ModelClient],
        workers: Mapping[str, LoadedWorker],
        telemetry: AgentTelemetry | None,
    ) -> None:
        self._config, self._board, self._registration, self._clients = config, board, registration, clients
        self._outbox = Outbox(CallLogClient(board, run), telemetry)
        if any(worker.settings.consensus for worker in workers.values()):
            from swarmrun_agent.agent.consensus.task_runner import ConsensusTaskRunner

            self.runner: TaskRunner = ConsensusTaskRunner(config, board, registration, workers, self._outbox)
        else:
            self.runner = TaskRunner(config.spec, workers, self._outbox)
        self._stuck_seconds = STUCK_GRACE_SECONDS + max(
            each.settings.timeout_seconds for each in workers.values()
        )
        self._sequence = 0
        self._followed_up = False
        self._cancel_at: float | None = None
        self._surplus = self.dismissed = False

    def drain(self) -> None:
        """Finishes the tasks that are under way, and hands back the rest. A second call gives up on all."""
        again = self._cancel_at is not None
        self._cancel_at = time.monotonic() + (0 if again else self._config.drain_seconds)
        self._outbox.close()
        self._outbox.changed.set()

    async def work(self) -> None:
        """Returns once drained. Raises Evicted if the blackboard drops this agent."""
        jobs = self._listen(), self._tick(), *self.runner.background_jobs(lambda: self._leaving)
        background = [asyncio.create_task(job) for job in jobs]
        try:
            while self.runner.busy or self._outbox.has_updates or not self._leaving:
                for job in background:
                    if job.done():
                        job.result()  # It raised, and the loop cannot go on without it.
                reply = await self._exchange()
                self._outbox.apply(reply)
                for batch in reply.batches:
                    self.runner.start(batch, reply)
                await self._outbox.let_tasks_start(reply.batches)
                self._surplus, self.dismissed = reply.surplus, reply.dismissed
                if reply.halted and any(client.is_down for client in self._clients.values()):
                    self.runner.cancel_attempts(waiting_only=True, spared_worker=reply.spared_worker)
                await self._wait_for_next_exchange(reply)
        finally:
            self.runner.cancel_attempts()
            self._outbox.calls.close()
            for job in background:
                job.cancel()
            faulthandler.cancel_dump_traceback_later()

    @property
    def _leaving(self) -> bool:
        return self._cancel_at is not None or self._surplus or self.runner.has_stuck_thread

    async def _exchange(self) -> Reply:
        self._sequence += 1
        request = Exchange(*self._registration, self._sequence)
        self._outbox.pack(request)
        request.notice = next(filter(None, (client.outage for client in self._clients.values())), None)
        if not self._leaving:
            request.room, request.room_by_worker = self.runner.room(), self.runner.room_by_worker()
        give_up_at = time.monotonic() + LAST_TRY_SECONDS
        while True:
            try:
                return await self._board.exchange(request)
            except UNAVAILABLE as error:
                if self._cancel_at is not None:
                    # A drain may have taken Redis too. It will be back, and paid replies must reach it.
                    worth_waiting = self._has_paid_work(request) and not is_removed(error)
                    if time.monotonic() > min(self._cancel_at, math.inf if worth_waiting else give_up_at):
                        raise
                await asyncio.sleep(RECONNECT_SECONDS)

    def _has_paid_work(self, unsent: Exchange) -> bool:
        under_way = any(
            each.calls_in_flight or each.tools_running or each.has_reply for each in self.runner.attempts
        )
        return bool(
            under_way or unsent.calls or unsent.releases or unsent.settlements or self._outbox.has_updates
        )

    async def _wait_for_next_exchange(self, reply: Reply) -> None:
        # New tasks without an advance reservation get one extra exchange at once, but never two in a row.
        self._followed_up = (
            bool(reply.batches) and self._outbox.has_reservation_requests and not self._followed_up
        )
        if self._followed_up:
            return
        changed = self._outbox.changed
        more_to_claim = reply.batches and self.runner.room() and not self._leaving
        if not changed.is_set() and not more_to_claim and (self.runner.busy or not self._leaving):
            longest = BUSY_SECONDS if self.runner.busy or reply.has_notice else IDLE_SECONDS
            if self._outbox.has_reservation_requests:
                longest = ASK_AGAIN_SECONDS
            if reply.retry_in is not None:
                longest = min(longest, reply.retry_in / 1000)
            alarm = asyncio.get_running_loop().call_later(longest, changed.set)
            await changed.wait()
            alarm.cancel()
        await wait_for_turn(len(self.runner.attempts), self._outbox.latency)

    async def _listen(self) -> None:
        seen = b"0"
        while True:
            try:
                seen, before = await self._board.wait_for_wake(seen), seen
                if seen != before:
                    self._outbox.changed.set()
            except UNAVAILABLE:
                self._outbox.changed.set()  # The last try starts now, and not at the next idle exchange.
                await asyncio.sleep(RECONNECT_SECONDS)
                seen = b"0"  # A restarted Redis may have forgotten this agent, and will wake it again.

    async def _tick(self) -> None:
        last = armed = 0.0
        while True:
            now = time.monotonic()
            if now - armed > 1:
                # Heartbeats come from a thread, so a handler that never lets go of the loop, or of the
                # interpreter, would hold its tasks for good. This shows where it is, and ends the process.
                with suppress(RuntimeError, OSError):
                    faulthandler.dump_traceback_later(self._stuck_seconds, exit=True)
                armed = now
            # A long gap means that the machine slept or the loop was blocked, which is no fault of the tasks.
            self.runner.pass_time(min(now - last, 1.0) if last else 0)
            last = now
            if self._cancel_at is not None:
                self.runner.cancel_attempts(waiting_only=now < self._cancel_at, spare_paid=True)
            await asyncio.sleep(TICK_SECONDS)
