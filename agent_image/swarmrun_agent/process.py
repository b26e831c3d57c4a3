"""What the agent's and the monitor's entry points share."""

import gc
import logging
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop

from swarmrun.blackboard import Blackboard
from swarmrun.launch import RunConfig


def run_process(main: Callable[[RunConfig, Blackboard], Coroutine[Any, Any, None]]) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    config = RunConfig.read(sys.argv[1])
    # What the imports made lives for good, and tasks make little cyclic garbage.
    gc.freeze()
    gc.set_threshold(20_000)

    async def connected() -> None:
        async with Blackboard.from_environment(config.name) as board:
            await main(config, board)

    uvloop.run(connected())
