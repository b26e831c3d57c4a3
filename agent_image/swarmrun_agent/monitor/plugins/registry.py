"""Creates the plug-ins that a run's manifest needs, and passes the run's records and ticks to them."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

from swarmrun.blackboard.messages import BoardEvent, Cause
from swarmrun.spec.status import SwarmStatus
from swarmrun_agent.monitor.plugins.cascades.plugin import Cascades
from swarmrun_agent.monitor.plugins.child_swarms import ChildSwarms
from swarmrun_agent.monitor.plugins.condenser import Condenser
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.goals import Goals
from swarmrun_agent.monitor.plugins.interface import MonitorPlugin, Record
from swarmrun_agent.monitor.plugins.memory_server import MemoryServer
from swarmrun_agent.monitor.plugins.pipeline.flow import Pipelines
from swarmrun_agent.monitor.plugins.planner import Planner
from swarmrun_agent.monitor.plugins.queen import QueenPlugin
from swarmrun_agent.monitor.plugins.referee import Reviews
from swarmrun_agent.monitor.plugins.spawning import Spawner
from swarmrun_agent.monitor.plugins.stages import Stages
from swarmrun_agent.monitor.session.session import Session
from swarmrun_agent.monitor.synthesis.synthesizer import records_may_change
from swarmrun_agent.monitor.synthesis.tree import SynthesisTree


class Plugins:
    """The plug-ins of one run."""

    def __init__(self, session: Session, tree: SynthesisTree | None) -> None:
        spec, rules = session.config.spec, session.config.spec.termination
        self._session, run = session, PluginContext(session)
        self._spawner = Spawner(run) if any(worker.spawn for worker in spec.workers) else None
        self._child_swarms = ChildSwarms(run) if spec.swarms else None
        self._reviews = reviews = Reviews(run) if spec.reviewed else None
        self._queen = QueenPlugin(run, reviews) if session.rules.crowned else None
        self._planner = Planner(run, reviews) if spec.objective and not spec.has_input_tasks else None
        has_goals = rules.unclaimed_below or rules.quality or rules.convergence
        self._goals = Goals(run, reviews) if has_goals else None
        is_pipeline = any(worker.is_stage for worker in spec.workers)
        is_staged = any(worker.after or worker.schedule for worker in spec.workers)
        self._pipelines = pipelines = Pipelines(run, self._others_are_busy) if is_pipeline else None
        self._stages = stages = Stages(run, pipelines.expecting if pipelines else set) if is_staged else None
        has_cascade = any(each.cascade for each in spec.workers)
        self._cascades = Cascades(run, pipelines.expecting if pipelines else set) if has_cascade else None
        memory = MemoryServer(run) if MemoryServer.is_needed(spec) else None
        condenser = Condenser(run, tree) if tree and not records_may_change(spec) else None
        # In this order, a record's spawns exist by the time the others see it.
        parts = (
            self._spawner,
            self._child_swarms,
            reviews,
            self._queen,
            self._planner,
            self._goals,
            memory,
            self._cascades,
            pipelines,
            stages,
            condenser,
        )
        self._plugins: list[MonitorPlugin] = [each for each in parts if each]

    @contextmanager
    def attached(self) -> Iterator[None]:
        session, ledger = self._session, self._session.ledger
        if any(each.reads_records for each in self._plugins) or session.config.spec.open:
            ledger.records.start_indexing()
            for record in session.index.records():
                self._observe(record, None)
            ledger.records.listener, session.reporter.swarm = self._observe, self._status
        if self._pipelines:
            self._replay(self._pipelines)
        session.poller.listeners.append(self._watch)
        try:
            yield
        finally:
            ledger.records.listener = ledger.records.result_listener = None
            session.poller.listeners.remove(self._watch)
            for plugin in self._plugins:
                plugin.cancel()

    def advance(self) -> Cause | None:
        """Returns the goal that has been reached, if any."""
        for plugin in self._plugins:
            plugin.advance()
            # The later stages must not take a cascade's pause for the end of the work.
            if plugin is self._cascades and plugin.is_working:
                self._session.ledger.window.is_drained = False
        goal = self._goals.reached() if self._goals else None
        return goal if goal and not self._more_to_come else None

    @property
    def busy(self) -> bool:
        return any(plugin.busy for plugin in self._plugins)

    @property
    def may_change(self) -> set[int]:
        """The positions of the records that may yet be superseded."""
        return {position for plugin in self._plugins for position in plugin.may_change}

    async def catch_up(self) -> None:
        """Goes through the reviews that the journal has, even if the work is about to end at once."""
        backlog = math.inf
        while self._reviews and self._reviews.backlog < backlog:
            backlog = self._reviews.backlog
            self._reviews.advance()
            await asyncio.sleep(0)

    def keep_earlier_results(self) -> None:
        if self._reviews:
            self._reviews.keep_earlier_results()

    def admit_scheduled_tasks(self) -> None:
        for plugin in filter(None, (self._pipelines, self._stages)):
            plugin.advance()

    async def conclude_cascades(self) -> None:
        if cascades := self._cascades:
            cascades.end()
            while cascades.is_working and not self._session.out_of_time:
                await self._session.tick()
            self.admit_scheduled_tasks()

    async def conclude_child_swarms(self) -> None:
        if child_swarms := self._child_swarms:
            child_swarms.give_up_waiting()
            while child_swarms.busy and not self._session.out_of_time:
                child_swarms.advance()
                await self._session.tick()

    @property
    def _more_to_come(self) -> bool:
        planning = self._planner and self._planner.busy
        return bool(planning or self._session.is_open or (self._spawner and self._spawner.more_to_come))

    def _others_are_busy(self) -> bool:
        return any(plugin.busy for plugin in self._plugins if plugin is not self._pipelines)

    def _replay(self, pipelines: Pipelines) -> None:
        """After an update a million kept results may each admit a task, so this commits as it goes."""
        session = self._session
        session.poller.commit()
        session.ledger.records.result_listener, session.reporter.stages = pipelines.read, pipelines.statuses
        for line in session.journal.lines("complete"):
            pipelines.read(line)
            if session.ledger.buffer.commit_due:
                session.poller.commit()
        pipelines.close_earlier_stages()

    def _observe(self, record: Record, earlier: Record | None) -> None:
        for plugin in self._plugins:
            plugin.observe(record, earlier)

    def _watch(self, event: BoardEvent) -> None:
        for plugin in self._plugins:
            plugin.watch(event)

    def _status(self) -> SwarmStatus:
        status = SwarmStatus(spawned=self._session.index.total - self._session.index.inputs)
        for plugin in self._plugins:
            plugin.report(status)
        return status
