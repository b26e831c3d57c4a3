"""One seed's run: real processes, struck by its faults one after another while calls are in flight."""

import asyncio
import math
import signal
import time
from contextlib import suppress
from random import Random

import psutil

from swarmrun.blackboard import UNAVAILABLE, Blackboard
from tests.chaos.model import ChaosModel
from tests.chaos.scenario import CONCURRENCY
from tests.chaos.shop import ChaosShop
from tests.support.local_run import LocalRun
from tests.support.processes import is_alive, kill_each
from tests.support.waiting import wait_for

# What counts as a hang: one wait that lasts this long.
PATIENCE = 100
CALLS_PER_FAULT = 24


class EndedEarly(Exception):
    pass


class Trial:
    def __init__(self, scenario, folder):
        self.scenario, self.folder, self.dice = scenario, folder, Random(scenario.seed)
        self.model = ChaosModel(scenario)
        self.struck, self.corrupted = [], []
        self.board_was_wiped = self.had_encore = False
        # How many calls may have been made again, because what held their answers died.
        self.excused = 0
        self.exit_code = self.hung_in = self.shop = self._redis_socket = None

    def run(self):
        self.model.server.start()
        self.swarm = LocalRun(self.folder, self.model.server.url)
        self.scenario.set_up(self.swarm)
        self.shop = ChaosShop(self.swarm) if self.scenario.tools else None
        step = "the start"
        try:
            for fault in self.scenario.faults:
                if hasattr(fault, "from_the_start"):
                    self._strike(fault)
            self.swarm.start()
            with suppress(EndedEarly):
                for fault in [each for each in self.scenario.faults if each not in self.struck]:
                    step = fault.__name__
                    self.wait_for(lambda: len(self.registrations()) == self.scenario.agents)
                    self.let_calls_through()
                    self._strike(fault)
            step, self.model.quota = "the end", math.inf
            if self.scenario.encore:
                with suppress(EndedEarly, psutil.NoSuchProcess):
                    self._await_the_ending()
                    self.scenario.encore(self)
                    self.had_encore = True
            self.model.holds_synthesis = False
            wait_for(lambda: self.swarm.process.poll() is not None, PATIENCE)
            self.exit_code = self.swarm.wait()
        except TimeoutError:
            self.hung_in = step
        finally:
            self._kill_all()
            self.model.server.stop()
            if self.shop:
                self.shop.close()
        # Poison kills an agent each time that it is served.
        self.excuse_agents(self.model.poison_served)
        return self

    def _await_the_ending(self):
        if self.scenario.synthesis:
            self.wait_for(lambda: self.model.is_synthesizing)
        else:
            self.wait_for(
                lambda: {*self.scenario.tasks} <= {*self.model.answers, *self.corrupted, *self.model.refused}
            )
            time.sleep(self.dice.uniform(0, 0.3))

    def _strike(self, fault):
        fault(self)
        self.struck.append(fault)

    def _kill_all(self):
        family = self.swarm.family()
        self.swarm.kill()
        kill_each(family)  # One that is frozen would not notice.

    # For the faults

    def wait_for(self, condition):
        def holds():
            if self.swarm.process.poll() is not None:
                raise EndedEarly
            return condition()

        return wait_for(holds, PATIENCE)

    def let_calls_through(self):
        """Returns while they are still flowing."""
        model = self.model
        moment = model.let_through + self.dice.randint(1, CALLS_PER_FAULT * 2 // 3)
        model.quota = model.let_through + CALLS_PER_FAULT
        self.wait_for(lambda: model.let_through >= moment)

    def excuse_agents(self, count):
        self.excused += count * CONCURRENCY

    def start_again(self):
        family = self.swarm.family()
        self.swarm.kill()
        wait_for(lambda: not any(is_alive(each.pid) for each in family), PATIENCE)
        self.excuse_agents(self.scenario.agents)
        self.swarm.start()

    def interrupt_and_resume(self):
        self.swarm.process.send_signal(signal.SIGINT)

        def has_exited():
            self.model.quota = self.model.let_through + 1  # The calls that it waits for go one by one.
            return self.swarm.process.poll() is not None

        wait_for(has_exited, PATIENCE)
        if self.swarm.process.returncode != 130:
            raise EndedEarly
        self.swarm.wait()
        self.swarm.start()

    def process(self, role):
        """The monitor or Redis, once it serves."""
        return self.wait_for(lambda: self.swarm.socket_of(role) and self.swarm.children(role))[0]

    def on_board(self, act):
        """Tries until Redis answers."""

        async def attempt():
            if self._redis_socket:
                with suppress(*UNAVAILABLE):
                    async with Blackboard(f"unix://{self._redis_socket}", "test") as board:
                        return [await act(board)]
            self._redis_socket = self.swarm.socket_of("redis-server")
            return None

        return self.wait_for(lambda: asyncio.run(attempt()))[0]

    def registrations(self):
        return self.on_board(Blackboard.registrations)
