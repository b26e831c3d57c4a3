"""Each fault strikes a trial that is under way, and tells it how many repeated calls that excuses."""

import json
import resource
import shutil
import socket
import time
from contextlib import suppress
from itertools import cycle

import psutil

from swarmrun.outputs.layout import COMMITS, WORK
from tests.chaos.model import ChaosModel
from tests.chaos.raw_board import corrupt_waiting_tasks

ALL = []


def fault(strike):
    ALL.append(strike)
    return strike


# Agents


@fault
def kill_half_the_agents(trial):
    agents = trial.swarm.children("agent")
    for agent in trial.dice.sample(agents, (len(agents) + 1) // 2):
        agent.kill()
        trial.excuse_agents(1)


@fault
def freeze_an_agent_past_its_lease(trial):
    agent = trial.dice.choice(trial.swarm.children("agent"))
    agent.suspend()
    trial.excuse_agents(1)
    trial.wait_for(lambda: len(trial.registrations()) < trial.scenario.agents)
    trial.let_calls_through()  # It wakes to answers for tasks that others are doing, or have done.
    agent.resume()


@fault
def poison_a_task(trial):
    trial.model.wants_poison = True


@fault
def kill_the_launcher(trial):
    trial.start_again()


@fault
def press_ctrl_c(trial):
    """It excuses no repeated call."""
    trial.interrupt_and_resume()


# Redis


@fault
def kill_redis(trial):
    trial.process("redis-server").kill()


@fault
def restart_redis(trial):
    trial.process("redis-server").terminate()


@fault
def wipe_redis(trial):
    """It loses what the monitor has not read. Should the monitor die too, all since its last commit."""
    monitor_dies = {
        kill_the_monitor,
        kill_the_monitor_before_it_acknowledges,
        kill_the_launcher,
        fill_the_disk,
    }
    safe = 0 if monitor_dies & {*trial.scenario.faults} else trial.swarm.summary["tasks"]["complete"]
    redis = trial.process("redis-server")
    redis.suspend()
    shutil.rmtree(trial.swarm.output / WORK / "appendonlydir")
    redis.kill()
    trial.excused += trial.model.asked.total() - safe
    trial.excuse_agents(trial.scenario.agents)
    trial.board_was_wiped = True


@fault
def run_redis_out_of_memory(trial):
    trial.on_board(lambda board: board.redis.config_set("maxmemory", 1))
    time.sleep(trial.dice.uniform(0.5, 3))
    trial.on_board(lambda board: board.redis.config_set("maxmemory", 0))


@fault
def cut_connections_to_redis(trial):
    for _ in range(10):
        trial.on_board(lambda board: board.redis.client_kill_filter(_type="normal", skipme=True))
        time.sleep(trial.dice.uniform(0, 0.1))


@fault
def corrupt_a_tenth_of_the_tasks(trial):
    tenth = len(trial.scenario.tasks) // 10
    trial.corrupted = trial.wait_for(
        lambda: trial.on_board(lambda board: corrupt_waiting_tasks(board, tenth))
    )


# The monitor and the output


@fault
def kill_the_monitor(trial):
    trial.process("monitor").kill()


@fault
def kill_the_monitor_before_it_acknowledges(trial):
    """With Redis held still, the monitor is asked to commit, so it cannot tell Redis that it has."""

    def has_committed():
        redis, monitor = trial.process("redis-server"), trial.process("monitor")
        commits = len(list((trial.swarm.output / COMMITS).iterdir()))
        address = trial.swarm.socket_of("monitor")
        redis.suspend()
        try:
            time.sleep(0.1)  # The monitor's next poll is then on its way, without the acknowledgement.
            with socket.socket(socket.AF_UNIX) as control:
                control.connect(address)
                control.sendall(b'{"op": "commit"}\n')
                if "value" not in json.loads(control.makefile().readline()):
                    return False
            monitor.kill()
        finally:
            redis.resume()
        return len(list((trial.swarm.output / COMMITS).iterdir())) > commits

    trial.wait_for(has_committed)


@fault
def fill_the_disk(trial):
    """No file can grow: for the monitor alone, as on a cluster, or for Redis too, as on a laptop."""

    def limit(processes, size):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(trial.swarm.family() if trial.dice.random() < 0.7 else [trial.process("monitor")], 0)
    time.sleep(trial.dice.uniform(1, 4))
    for _ in range(2):  # A process that started meanwhile has inherited the limit.
        limit(trial.swarm.family(), resource.RLIM_INFINITY)


# The model


@fault
def cut_connections_to_the_model(trial):
    trial.model.cut_connections()


@fault
def take_the_model_away(trial):
    trial.model.server.refuse_connections()
    trial.model.cut_connections()
    time.sleep(trial.dice.uniform(0.5, 3))
    trial.model.server.accept_connections()


def from_the_start(strike):
    """Marks a fault that befalls certain tasks whenever their turn comes."""
    strike.from_the_start = True
    return fault(strike)


@from_the_start
def hang_calls(trial):
    for task in trial.scenario.brisk_tasks[::2]:
        trial.model.fates[task].append(ChaosModel.hang)


@from_the_start
def drip_replies(trial):
    for task in trial.scenario.brisk_tasks[1::2]:
        trial.model.fates[task].append(ChaosModel.drip)


@from_the_start
def refuse_some_tasks_for_ever(trial):
    statuses = cycle((502, 503))
    trial.model.refused = {task: next(statuses) for task in trial.scenario.tasks[27::25]}


@from_the_start
def return_garbage(trial):
    tasks = [task for task in trial.scenario.tasks if task not in trial.scenario.brisk_tasks]
    for task in trial.dice.sample(tasks, len(tasks) // 8):
        trial.model.fates[task].append(
            trial.dice.choice([ChaosModel.garble_the_body, ChaosModel.garble_the_answer])
        )
