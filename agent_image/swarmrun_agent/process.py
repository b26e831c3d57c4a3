"""What the agent's and the monitor's entry points share."""

import gc
import logging
import os
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop

from swarmrun.blackboard import Blackboard
from swarmrun.launch import RunConfig
from swarmrun.logs import log_as_json
from swarmrun_agent.telemetry import ids, span_exporter


def run_process(main: Callable[[RunConfig, Blackboard], Coroutine[Any, Any, None]]) -> None:
    log_as_json(logging.WARNING, ids.current)
    config = RunConfig.read(sys.argv[1])
    ids.of_process["run"] = config.name
    exporter = span_exporter()
    # What the imports made lives for good, and tasks make little cyclic garbage.
    gc.freeze()
    gc.set_threshold(20_000)

    async def connected() -> None:
        async with Blackboard.from_environment(config.name) as board:
            await main(config, board)

    try:
        uvloop.run(connected())
    finally:
        if exporter:
            exporter.close()
    sys.stdout.flush()
    # A handler's thread that outlived its timeout would keep the interpreter from exiting.
    os._exit(0)
